"""Filtering, searching and fixing."""

from itertools import chain

import pytest
from playwright.sync_api import expect

from auditor.report.formats._rows import rows_of
from tests.browser import reports
from tests.browser.page import PHONE, each_packing, shown, text, texts
from tests.support.hostile import TEXTS


def test_each_filter_and_each_order(show):
    page, report = show("fleet")
    findings = [finding for row in rows_of(report.findings) for finding in row]
    wanted = {
        "severity": "high",
        "rule": "unauthorized-pod",
        "pool": "gpu",
        "namespace": "shop",
        "cluster": "us",
        "status": "exempt",
        "owner": "red",
    }
    for facet, value in wanted.items():
        page.select_option(f"#filter-{facet}", value)
        behind = [p.findings for p in report.pools if (facet, p.name) == ("pool", value)]
        own = [f.id for f in findings if getattr(f, facet) == value or f.id in chain(*behind)]
        assert shown(page) == own != []
        page.select_option(f"#filter-{facet}", "")
    assert "us · Pod shop/spy owner red" in texts(page, ".who")
    for key, order in (
        ("name", lambda row: row[0].name),
        ("rule", lambda row: row[0].rule),
        ("pods", lambda row: -len({o.name for f in row for o in f.objects if o.kind == "Pod"})),
    ):
        page.select_option("#sort", key)
        rows = sorted(rows_of(report.findings), key=order)
        assert shown(page) == [finding.id for row in rows for finding in row]


@each_packing
def test_the_search_reads_no_boilerplate_and_shows_its_match(show, packed):
    page, report = show("single", packed=packed)
    for boilerplate in ("fix", "evidence", "link", "kubectl", "copy", "data-s", "enforcing"):
        page.fill("#search", boilerplate)
        assert shown(page) == [], boilerplate
    cart = [f for f in report.findings if f.name == "cart"]
    pod = f"shop/{cart[0].objects[0].name}"
    page.fill("#search", pod.upper())
    assert shown(page) == [f.id for f in cart]
    assert texts(page, ".match") == [f"Pod: {pod} on gpu-1"] * len(cart)
    assert texts(page, "#list mark") == [pod] * len(cart)
    page.fill("#search", "cart")
    assert (texts(page, ".who mark"), texts(page, ".match")) == (["cart"] * len(cart), [])
    page.fill("#search", "")
    assert page.locator("mark, .match").count() == 0


def test_a_finding_opens_by_keyboard_and_its_fix_is_copied(show):
    page, report = show("single")
    page.focus("#sort")
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".copy").first).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == report.findings[0].fix


@pytest.mark.parametrize("kind", ["single", "baseline", "forbidden"])
def test_only_an_open_finding_offers_a_command(show, kind):
    page, report = show(kind)
    offered = page.locator(".fix").evaluate_all("all => all.map(e => e.closest('[id]').id)")
    assert sorted(offered) == sorted(f"f-{f.id}" for f in report.open)


def test_an_exempt_finding_has_a_fix_if_nothing_else_gets_it_past_enforcement(show):
    page, report = show("blocked")
    (finding,) = (f for f in report.findings if f.status == "exempt")
    page.click(f"#f-{finding.id} summary")
    assert "Before enforcing" in texts(page, f"#f-{finding.id} dt")
    assert page.text_content(f"#f-{finding.id} .fix pre") == finding.fix


def test_a_large_report_drops_no_finding(show):
    findings = reports.get("large").findings
    page, _ = show("large", f"#f-{findings[-1].id}")
    expect(page.locator(f"#f-{findings[-1].id} .fix")).to_be_in_viewport()
    assert text(page, "#shown").endswith("showing the first 100 and the linked one")
    for _ in range(2):
        page.click("#more")
    assert shown(page) == [finding.id for finding in findings]
    expect(page.locator("#more")).to_be_hidden()


@each_packing
def test_hostile_text_stays_text(show, packed):
    page, report = show("hostile", size=PHONE, packed=packed)
    assert len(shown(page)) == len(report.findings)
    for control in ("#search", "#pods-search"):
        page.fill(control, TEXTS[0])
    assert TEXTS[0] in page.locator(".finding .who").first.inner_text()
    assert TEXTS[0] in text(page, "#pods th")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    for tile in page.locator(".tile").all():
        tile.dispatch_event("click")
        assert text(page, "#pods-shown").startswith("1 of ")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 3)
    assert "\u202e" not in page.content()


def test_without_a_script_the_first_findings_and_pods_are_there(show):
    page, report = show("large", script=False)
    assert shown(page) == [finding.id for finding in report.findings[:500]]
    assert text(page, "#shown").endswith("those after the first 500 need JavaScript")
    assert text(page, "#pods-shown") == "120 pods; those after the first 50 need JavaScript"
    last = [f for f in reports.get("family").open if f.rule == "unauthorized-pod"][-1]
    page, _ = show("family", f"#f-{last.id}", script=False)
    expect(page.locator(f"#f-{last.id} .fix")).to_be_visible()
