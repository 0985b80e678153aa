"""Writing the changed manifests to disk."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from auditor.advise.rewrite.manifest import Manifest
from auditor.inventory.sources.deployed.repository import files_below
from auditor.util.atomic import drafts_of, is_draft, replace_files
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


def clear_drafts(paths: Iterable[Path]) -> None:
    """Those that a killed run left in these folders, or beside these files."""
    for path in paths:
        found = files_below(path) if path.is_dir() else drafts_of(path.resolve())
        for draft in (file for file in found if is_draft(file.name)):
            with suppress(OSError):  # a scan skips it
                draft.unlink()


def _holds(manifest: Manifest, data: bytes | None) -> bool:
    try:
        return manifest.path.read_bytes() == data
    except OSError:
        return False
