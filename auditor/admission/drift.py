"""How the installed mirror differs from what the config renders today."""

from datetime import date
from typing import Any

from auditor.admission.render import PREFIX, Json, validating
from auditor.config.model import Config


def drift(installed: list[Json], config: Config, today: date) -> Json:
    """The facts for `admission-not-enforced`. Specs are compared whole, so any edit shows."""
    have = _specs([each for each in installed if each["metadata"]["name"].startswith(PREFIX)])
    denying = _specs(validating(config, today, enforce=True))
    warning = _specs(validating(config, today, enforce=False))
    differing = [name for name in denying if name in have and have[name] != denying[name]]
    return {
        "installed": len(have),
        "missing": [name for name in denying if name not in have],
        "warning": [name for name in differing if have[name] == warning[name]],
        "changed": [name for name in differing if have[name] != warning[name]],
        "extra": [name for name in have if name not in denying],
    }


def _specs(objects: list[Json]) -> Json:
    return {f"{o['kind']}/{o['metadata']['name']}": _without_defaults(o["spec"]) for o in objects}


def _without_defaults(value: Any) -> Any:
    """The API server fills in absent selectors as empty ones."""
    if isinstance(value, dict):
        return {key: _without_defaults(item) for key, item in value.items() if item != {}}
    return value
