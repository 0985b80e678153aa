"""Writing the changed manifests to disk."""

from collections.abc import Sequence

from auditor.advise.rewrite.manifest import Manifest
from auditor.util.atomic import replace_files
from auditor.util.errors import IncompleteError


def save(manifests: Sequence[Manifest]) -> None:
    def refuse_if_changed() -> None:
        for manifest in manifests:
            if not _holds(manifest, manifest.original):
                raise IncompleteError(
                    f"{manifest.name} has changed meanwhile, so nothing was written"
                )

    files = {manifest.path: manifest.data for manifest in manifests}
    try:
        replace_files(files, keep_mode=True, before_replacing=refuse_if_changed)
    except OSError as error:
        failed = next(manifest.name for manifest in manifests if manifest.path == error.filename)
        done = [manifest.name for manifest in manifests if _holds(manifest, manifest.data)]
        written = f"only {', '.join(done)}" if done else "nothing"
        raise IncompleteError(
            f"cannot write {failed}: {error.strerror}; {written} was written"
        ) from None


def _holds(manifest: Manifest, data: bytes | None) -> bool:
    try:
        return manifest.path.read_bytes() == data
    except OSError:
        return False
