"""The public Python interface. These names keep working in every later release."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from auditor.advise.audit import Options, audit
from auditor.advise.first_run import config_for
from auditor.inventory.sources.files import read_files
from auditor.policy.config.load import config_file, load_config
from auditor.util import clock
from auditor.util.errors import InputError

__all__ = ["InputError", "scan_files"]


def scan_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    config: str | os.PathLike[str] | None = None,
    allow_partial: bool = False,
) -> dict[str, Any]:
    """The JSON report that `taint-auditor scan PATH...` would write. Check its `complete`.

    Raises InputError where the command would exit with 2.
    """
    file = config_file(None if config is None else Path(config))
    loaded, now, options = load_config(file), clock.now(), Options(allow_partial=allow_partial)
    inventory = read_files([os.fspath(path) for path in paths])
    report = audit(inventory, loaded if file else config_for(inventory, now, options), now, options)
    result: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(report))
    return result
