"""Phones, paper and accessibility."""

import os
from pathlib import Path

import pytest

from auditor.history.formats.html import render
from tests.browser.page import DESKTOP, PHONE, each_kind, shown, start_printing, text, texts
from tests.browser.reports import KINDS
from tests.support.history import CLEAN, history, log, record, visit
from tests.support.run import write
from tools.install import AXE

CUT_SELECTS = """() => [...document.querySelectorAll("select")].filter(select => {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = getComputedStyle(select).font;
  return select.checkVisibility() &&
    [...select.options].some(each => pen.measureText(each.text).width > select.clientWidth - 30);
}).map(select => select.name)"""
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const range = new Range(), broken = [];
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/(?<![^\\s-])[^\\s-]{2,30}(?![^\\s-])/g)) {
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      const lines = new Set([...range.getClientRects()].map(box => box.top));
      if (lines.size > 1 && !/[{"]/.test(word[0])) broken.push(word[0]);
    }
  }
  return broken;
}"""
# axe-core takes long, and learns nothing from a row with the same markup as an earlier one.
ONE_OF_EACH = """() => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  const seen = new Set();
  for (const row of document.querySelectorAll(".outcome, .reach li, .finding, tbody tr, .pool")) {
    const parts = [row, ...row.querySelectorAll("*")].map(e => e.tagName + e.classList.value);
    const shape = String([...new Set(parts)].sort());
    if (seen.has(shape)) row.remove();
    seen.add(shape);
  }
}"""
WIDTHS = ("screen", DESKTOP), ("screen", PHONE), ("print", DESKTOP | {"width": 688})
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@each_kind
def test_nothing_is_cut_or_broken_at_any_width(show, kind):
    page, _ = show(kind)
    page.evaluate(OPEN_ALL)
    for media, size in WIDTHS:
        page.emulate_media(media=media)
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        assert page.evaluate(CUT_SELECTS) == []
        assert page.evaluate(BROKEN_WORDS) == []


@each_kind
def test_a_print_is_light_opens_everything_and_names_its_filter(show, kind):
    page, _ = show(kind, "#findings?severity=low&search=pool")
    page.emulate_media(color_scheme="dark")
    colour = "getComputedStyle(document.body).color"
    on_screen = page.evaluate(colour)
    start_printing(page)
    assert page.evaluate(colour) != on_screen
    assert page.locator("details:not([open])").count() == 0
    assert len(texts(page, ".body")) == len(shown(page))
    assert "filtered: findings by severity: low, search: pool" in text(page, "#filtered")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".finding[open]").count() == 0
    page.evaluate("location.hash = 'findings'")
    assert texts(page, "#filtered") == []


@pytest.mark.parametrize("kind", [*KINDS, "access", "escapes"])
def test_axe_finds_nothing_serious(show, kind):
    hold_to_axe(show(kind, "#findings?search=o")[0])


def test_a_visit_of_two_seconds_shows_on_the_timeline_at_any_width(tab):
    for at in (0, 60):
        record(at, *CLEAN)
    period = history(log(*visit(30, 30 + 2 / 60, user="<b>joe</b>")))
    (page, events), file = tab(True), Path(write("history.html", render(period))).resolve()
    page.goto(file.as_uri())
    for media, size in WIDTHS:
        page.emulate_media(media=media)
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
        assert page.locator(".lane rect.breached").bounding_box()["width"] >= 1
        assert "2 seconds: unauthorized-pod, Pod shop/visitor, by <b>joe</b>" in text(page, ".lane")
    page.emulate_media(media="screen")
    hold_to_axe(page)
    assert events == [file.as_uri()]
    events.clear()


def hold_to_axe(page):
    if not AXE.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("axe-core is installed only where there is npm: run `python -m tools.install`")
    page.evaluate(AXE.read_text(encoding="utf-8") + ";0")
    page.evaluate(ONE_OF_EACH)
    # The scheme changes only colours.
    for scheme, only in (
        ("light", {}),
        ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}),
    ):
        page.emulate_media(color_scheme=scheme)
        options = {"resultTypes": ["violations"], "preload": False} | only
        found = page.evaluate("async options => (await axe.run(options)).violations", options)
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(violation["id"], violation["nodes"][0]["html"]) for violation in serious] == []
