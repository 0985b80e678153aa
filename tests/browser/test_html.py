"""The HTML report, in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from auditor import formats
from auditor.report.baseline import compare
from auditor.report.load import parse_report
from auditor.report.merge import merge
from tests.support.hostile import TEXTS, hostile_report
from tests.support.objects import BLANKET, guarded, pod
from tests.support.run import ROOT, scan, write
from tools.install import chromium

SAMPLE = ROOT / "reports/sample/report.json"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture
def show(browser):
    """Opens a report, and afterwards holds it to no errors and no requests."""
    complaints, contexts = [], []

    def open_report(report=None, fragment="", **options):
        report = report or parse_report(SAMPLE.read_bytes(), "sample")
        url = Path(write("report.html", formats.render("html", report))).resolve().as_uri()
        contexts.append(
            browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        )
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on(
            "request",
            lambda request: (
                request.url.startswith((url, "blob:")) or complaints.append(request.url)
            ),
        )
        page.goto(url + fragment)
        if options.get("java_script_enabled", True):
            expect(page.locator(".filters")).to_be_visible()
        return page, report

    yield open_report
    for context in contexts:
        context.close()
    assert complaints == []


def shown(page):
    return page.locator(".finding").evaluate_all("rows => rows.map(row => row.id.slice(2))")


def test_each_filter_and_the_search(show):
    sample = parse_report(SAMPLE.read_bytes(), "sample")
    page, report = show(merge([sample, scan(guarded(), pod("a", "r1"), cluster="edge")]))
    wanted = {
        "severity": "high",
        "rule": "unauthorized-pod",
        "pool": "gpu",
        "namespace": "shop",
        "cluster": "edge",
        "status": "exempt",
    }
    for facet, value in wanted.items():
        page.select_option(f"#filter-{facet}", value)
        assert shown(page) == [f.id for f in report.findings if getattr(f, facet) == value] != []
        page.select_option(f"#filter-{facet}", "")
    page.fill("#search", "GPU-1 cart")
    assert shown(page) == [f.id for f in report.findings if f.name == "cart"]
    page.click("[data-severity=critical]")
    assert shown(page) == [f.id for f in report.open if f.severity == "critical"]


def test_sorting(show):
    page, report = show()
    for key, order in (
        ("name", lambda f: f.name),
        ("rule", lambda f: f.rule),
        ("pods", lambda f: -f.pods),
    ):
        page.select_option("#sort", key)
        assert shown(page) == [f.id for f in sorted(report.findings, key=order)]


def test_a_finding_opens_by_keyboard_and_its_fix_is_copied(show):
    page, report = show()
    page.focus("#sort")
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".copy").first).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == report.findings[0].fix
    links = page.locator("a").evaluate_all("links => links.map(a => a.getAttribute('href'))")
    assert (
        page.evaluate("links => links.filter(link => !document.querySelector(link))", links) == []
    )


def test_a_large_report_drops_no_finding(show):
    report = scan(*(pod(f"p{n:04}", None, [BLANKET]) for n in range(1200)))
    last = report.findings[-1]
    page, _ = show(report, f"#f-{last.id}")
    expect(page.locator(f"#f-{last.id} .fix")).to_be_visible()
    page.fill("#search", "")
    for _ in range(2):
        page.click("#more")
    assert shown(page) == [finding.id for finding in report.findings]
    expect(page.locator("#more")).to_be_hidden()


def test_changes_since_the_baseline(show):
    report = scan(guarded(), pod("comes", "r1"))
    compare(report, scan(guarded(), pod("goes", "r1")))
    page, _ = show(report)
    expect(page.locator("#verdict")).to_contain_text("1 new, 1 unchanged, 1 resolved")
    for status, name in (("new", "comes"), ("resolved", "goes")):
        page.select_option("#filter-status", status)
        expect(page.locator(".finding .who b")).to_have_text([f"shop/{name}"])


@pytest.mark.parametrize("inline", [500, 0], ids=["inline", "packed"])
def test_hostile_text_stays_text(show, monkeypatch, inline):
    monkeypatch.setattr("auditor.formats.html.INLINE_FINDINGS", inline)
    page, report = show(hostile_report(), viewport={"width": 375, "height": 700})
    assert len(shown(page)) == len(report.findings)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 3
    page.fill("#search", TEXTS[0])
    assert TEXTS[0] in page.locator(".finding .who").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_dark_print_and_no_script(show):
    page, report = show(color_scheme="dark")
    colour = "getComputedStyle(document.body).color"
    on_screen = page.evaluate(colour)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(colour) != on_screen
    assert page.locator(".finding[open]").count() == len(report.findings)
    plain, _ = show(java_script_enabled=False)
    assert plain.locator(".finding").count() == len(report.findings)
