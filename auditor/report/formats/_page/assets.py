"""The page's templates, and its one style and one script with their hashes."""

import base64
import gzip
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from auditor.report.formats import _escapes, _holders, _wording
from auditor.report.formats._page.text import visible
from auditor.util.words import count, some

PLAIN_BYTES = 500_000
_ASSETS = Path(__file__).parents[1] / "assets"
_STYLES = ("base", "summary", "pools", "findings", "tables", "phone", "print")
# They share one scope, and each uses only those before it.
_SCRIPTS = (
    "text",
    "data",
    "address",
    "filters",
    "search",
    "findings",
    "inventory",
    "copy",
    "print",
    "main",
)


class Inline(NamedTuple):
    text: Markup
    digest: str  # for the content policy


def _joined(folder: str, names: tuple[str, ...], *more: Path) -> Inline:
    files = [*(_ASSETS / folder / f"{name}.{folder}" for name in names), *more]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Inline(Markup(text), f"sha256-{digest}")


def style(names: tuple[str, ...] = _STYLES, *more: Path) -> Inline:
    return _joined("css", names, *more)


def script() -> Inline:
    return _joined("js", _SCRIPTS)


def embedded(data: object) -> tuple[Markup, Markup]:
    """The script's data as JSON, or if it is large as gzip in base64. The other is empty."""
    encoded = msgspec.json.encode(data)
    if len(encoded) <= PLAIN_BYTES:
        return Markup(encoded.decode().replace("<", "\\u003c")), Markup()
    packed = gzip.compress(encoded, compresslevel=5, mtime=0)
    return Markup(), Markup(base64.b64encode(packed).decode())


@cache
def templates(folder: Path = _ASSETS) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, _ASSETS]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=visible,
        optimized=False,  # folding constants takes longer than it saves
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(count=count, some=some, wording=_wording)
    environment.globals.update(holders=_holders, escapes=_escapes)
    environment.filters["n"] = "{:,}".format
    environment.filters["time"] = lambda at: f"{at:%Y-%m-%d %H:%M} UTC" if at else "never"
    return environment
