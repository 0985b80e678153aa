"""A period as one page to print and sign: no script, and a lane for each pool."""

import base64
import hashlib
import re
from pathlib import Path

from markupsafe import Markup

from auditor.history.formats import _caveats, _lanes, wording
from auditor.history.model import Period
from auditor.report.formats._controls import CONTROLS
from auditor.report.formats._page import assets
from auditor.report.model import REVIEW, VERDICTS
from auditor.util import yamlout
from auditor.util.words import printable

_ASSETS = Path(__file__).with_name("assets")
ROWS = 1000  # of each table
_MARGIN_CHARACTERS = 160  # what fits in two lines of a printed page's margin


def render(period: Period) -> str:
    episodes = _lanes.episode_rows(period)
    page = assets.templates(_ASSETS).get_template("history.html")
    return page.render(
        period=period,
        fleet=len(period.clusters) > 1,
        say=wording,
        caveats=_caveats,
        tone=min((pool.verdict for pool in period.pools), key=VERDICTS.index, default="unknown"),
        lanes=list(_lanes.lanes(period, episodes)),
        ticks=_lanes.ticks(period),
        episodes=episodes,
        exempt=[episode for episode in period.episodes if episode.status == "exempt"],
        changes=[change for change in period.changes if change.kind != "membership"],
        moves=[change for change in period.changes if change.kind == "membership"],
        rows=ROWS,
        REVIEW=REVIEW,
        controls=CONTROLS,
        as_yaml=yamlout.block,
        style=_style(period),
    )


def _style(period: Period) -> assets.Inline:
    """The style sheets, and what each printed page says in its margins, under one hash."""
    sheets = assets.style(("base", "tables", "print"), _ASSETS / "css/history.css")
    margins = {
        "top-left": wording.subject(period),
        "top-right": wording.dates(period),
        "bottom-left": wording.headline(period),
    }
    boxes = (f"@{box} {{ content: {_css_string(words)}; }}" for box, words in margins.items())
    text = f"{sheets.text}@page {{ {' '.join(boxes)} }}\n"
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return assets.Inline(Markup(text), f"sha256-{digest}")


def _css_string(text: str) -> str:
    """Escaped so that a name can end neither the string nor the style element."""
    text = printable(text)
    if len(text) > _MARGIN_CHARACTERS:
        text = f"{text[:_MARGIN_CHARACTERS]}…"
    # The space ends the escape, and is not shown.
    escaped = re.sub(r"[^A-Za-z0-9 ,.:-]", lambda found: f"\\{ord(found[0]):x} ", text)
    return f'"{escaped}"'
