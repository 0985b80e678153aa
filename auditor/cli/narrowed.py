"""Keeping narrowed reports away from whole ones."""

from collections.abc import Sequence

from auditor.cli.streams import say
from auditor.report.delivery.output_folder import LATEST, OutputFolder
from auditor.report.delivery.seal import Signer
from auditor.report.delivery.stores import open_store
from auditor.report.load import parse_report
from auditor.report.unseen import absolute
from auditor.util.errors import InputError


def check_apart(output_dir: str, locations: Sequence[str] = ()) -> None:
    """A narrowed report must not replace a whole one, be handed on with it, or pass for one."""
    store, parents = open_store(output_dir), absolute(output_dir).parents
    names = (name for name in store.walk() if name.rpartition("/")[2] == LATEST)
    if any(absolute(location) in parents for location in locations if location != ".") or not all(
        parse_report(store.read(name) or b"", name).narrowed for name in names
    ):
        raise InputError(
            f"--output-dir {output_dir} has whole reports, or is inside their folder. A narrowed "
            "report needs a folder of its own"
        )


def folder_for_narrowed(
    output_dir: str, signer: Signer | None, *, is_default: bool
) -> OutputFolder | None:
    """None if the user named no folder, and the default one has a whole report."""
    try:
        check_apart(output_dir)
    except InputError:
        if not is_default:
            raise
        say(f"note: {output_dir}/ keeps its whole report. To save this part, add --output-dir")
        return None
    return OutputFolder(open_store(output_dir), signer=signer)
