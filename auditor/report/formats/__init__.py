"""Views of a report. Each public module here is a `--format`, with a `render(report) -> str`."""

from importlib import import_module
from pkgutil import iter_modules

from auditor.report.model import Report

FORMATS = tuple(module.name for module in iter_modules(__path__) if not module.name.startswith("_"))


def render(name: str, report: Report) -> str:
    text: str = import_module(f"{__name__}.{name}").render(report)
    return text
