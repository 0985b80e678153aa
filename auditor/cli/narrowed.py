"""Keeping narrowed reports away from whole ones."""

from collections.abc import Sequence

from auditor.report.delivery.history import LAST_RECORD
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
        raise InputError(f"--output-dir {output_dir} is with whole reports: give a folder apart")


def folder_for_narrowed(
    output_dir: str, signer: Signer | None, *, is_default: bool
) -> OutputFolder:
    """The default folder is a scratch pad, unless somebody keeps a history or a fleet there."""
    store = open_store(output_dir)
    if not is_default or store.read(LAST_RECORD) or store.find(f"*/{LATEST}"):
        check_apart(output_dir)
    return OutputFolder(store, signer=signer)
