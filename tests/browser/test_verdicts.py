"""The first screen, and what is green."""

import pytest

from tests.browser.page import PHONE, each_kind, start_printing, text, texts
from tests.browser.reports import KINDS

GREEN = """() => [...document.querySelectorAll("body *")].filter(each => {
  const style = getComputedStyle(each);
  return each.checkVisibility() && !each.closest(".holds") &&
    ["color", "backgroundColor", "borderTopColor", "borderLeftColor", "fill"]
    .some(name => {
      const scale = style[name].startsWith("color(") ? 255 : 1;
      const [r, g, b] = (style[name].match(/[\\d.]+/g) ?? []).map(part => part * scale);
      return g > r + 4 && g > b + 4;
    });
}).map(each => each.closest(".pool")?.id ?? each.className)"""
DOUBTED = ("unreachable", "forbidden", "partial", "no_pods", "rule_off", "released", "version_1")


@pytest.mark.parametrize("kind", [*KINDS, "narrowed", "family"])
def test_a_phones_first_screen_has_every_verdict(show, kind):
    page, report = show(kind, size=PHONE)
    seen = page.locator("#verdict .verdicts li a:not(.soft)").evaluate_all(
        """links => links.filter(a => a.getBoundingClientRect().bottom <= innerHeight)
          .map(a => [a.hash, a.closest("li").querySelector(".badge").innerText])"""
    )
    assert dict(seen) == {f"#pool-{n}": pool.verdict for n, pool in enumerate(report.pools)} != {}


@pytest.mark.parametrize("kind", [*KINDS, *DOUBTED[2:], "breached", "clean"])
def test_only_a_clean_or_isolated_pool_is_green(show, kind):
    page, report = show(kind)
    good = {f"pool-{n}" for n, pool in enumerate(report.pools) if pool.verdict == "clean"}
    assert bool(good) == (kind in ("fleet", "clean"))
    expected = good | ({"badge clean"} if good else set())
    expected |= {"card verdict clean"} if kind == "clean" else set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert set(page.evaluate(GREEN)) == expected
    assert " protected" not in page.inner_text("main").lower()
    if kind in DOUBTED:
        assert "no unauthorized pod" not in text(page, "#pools")
        assert "None." not in text(page, "#pools")


@pytest.mark.parametrize(
    ("kind", "cause", "step"),
    [
        ("unreachable", "127.0.0.1", "Next: Check the kubeconfig context"),
        ("forbidden", "cannot list pods", "Next: Let the scanning account list"),
        ("fleet", "absent: no report was found", "Next: Scan this cluster"),
        ("partial", "gone", "Next: Add what is missing"),
    ],
)
def test_a_gap_has_a_next_step_and_makes_counts_minimums(show, kind, cause, step):
    page, report = show(kind)
    for words in ("Counts are minimums", cause, step):
        assert words in text(page, "#next")
    counts = [f"≥ {n}" if n else "?" for n in report.open_by_severity().values()]
    assert texts(page, ".count b") == counts
    assert (text(page, "h1") == "Incomplete: this is not a pass") == (kind != "partial")


@each_kind
def test_the_counts_are_those_of_the_report(show, kind):
    page, report = show(kind)
    assert (page.locator("#next").count() == 0) == report.complete
    for severity, number in report.open_by_severity().items():
        page.click(f".count:has-text('{severity}')")
        assert text(page, "#shown").startswith(f"{number} of ")


def test_changes_since_the_baseline(show):
    page, _ = show("baseline")
    assert "1 new, 1 unchanged, 2 resolved" in text(page, "#changes")
    for status, names in (("new", ["comes"]), ("resolved", ["done", "spy"])):
        page.click(f"#changes a:has-text('{status}')")
        assert texts(page, ".who b") == [f"shop/{name}" for name in names]


def test_a_narrowed_report_says_so_and_what_is_left_out(show):
    page, _ = show("narrowed", size=PHONE)
    assert page.locator("#narrowed").bounding_box()["y"] < 300
    start_printing(page)
    assert text(page, "#narrowed").startswith("Narrowed to namespace shop.")
    assert "narrowed to namespace shop" in page.title()
    for section in ("#pools", "#access", "#coverage", "#provenance"):
        assert "left out" in text(page, section).lower()
    assert "RBAC was not read" not in text(page, "#access")
