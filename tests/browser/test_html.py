"""The HTML report, in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from auditor import formats
from auditor.formats._rows import rows_of
from auditor.report.baseline import compare
from auditor.report.load import parse_report
from auditor.report.merge import merge
from tests.support.hostile import TEXTS, hostile_report
from tests.support.objects import BLANKET, guarded, pod
from tests.support.run import ROOT, scan, write
from tests.support.tenants import AGENT, EVERY_TENANT, FAMILY, VALUES, daemon, nodes, plain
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
    return page.locator("#list [id]").evaluate_all("found => found.map(each => each.id.slice(2))")


def test_each_filter_and_the_search(show):
    sample = parse_report(SAMPLE.read_bytes(), "sample")
    page, report = show(merge([sample, scan(guarded(), pod("a", "r1"), cluster="edge")]))
    findings = [finding for row in rows_of(report.findings) for finding in row]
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
        assert shown(page) == [f.id for f in findings if getattr(f, facet) == value] != []
        page.select_option(f"#filter-{facet}", "")
    page.fill("#search", "GPU-1 cart")
    assert shown(page) == [f.id for f in report.findings if f.name == "cart"]
    page.click("[data-severity=critical]")
    assert shown(page) == [f.id for f in report.open if f.severity == "critical"]


def test_sorting(show):
    page, report = show()
    for key, order in (
        ("name", lambda row: row[0].name),
        ("rule", lambda row: row[0].rule),
        ("pods", lambda row: -len({o.name for f in row for o in f.objects if o.kind == "Pod"})),
    ):
        page.select_option("#sort", key)
        rows = sorted(rows_of(report.findings), key=order)
        assert shown(page) == [finding.id for row in rows for finding in row]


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
    assert page.locator(".finding[open] .body").count() == len(report.findings)
    bare, _ = show(java_script_enabled=False)
    assert sorted(shown(bare)) == sorted(finding.id for finding in report.findings)


@pytest.fixture(params=[500, 0], ids=["inline", "packed"])
def packing(request, monkeypatch):
    monkeypatch.setattr("auditor.formats.html.INLINE_FINDINGS", request.param)


def agents(*objects, values=VALUES, pools=(FAMILY,), **options):
    config = {"pools": pools, "exemptions": [AGENT]}
    logs = daemon("logs", "ops", values)
    return scan(*nodes(values), *logs, *objects, config=config, **options)


def inside(report):
    return [f for f in report.findings if f.rule == "unauthorized-pod"]


@pytest.mark.usefixtures("packing")
@pytest.mark.parametrize("pools", [[FAMILY], list(map(plain, VALUES))], ids=["family", "plain"])
def test_an_agent_that_is_exempt_in_26_pools_is_one_row(show, pools):
    page, report = show(agents(pools=pools), viewport={"width": 375, "height": 700})
    findings, total = inside(report), len(report.findings)
    row = page.locator(".several")
    names = ", ".join(f.pool for f in findings[:3])
    whole = f"unauthorized-pod 26 pools: {names} and 23 more exempt 26 pods"
    expect(row.locator("summary")).to_contain_text(whole)
    expect(page.locator("#shown")).to_have_text(f"{total} of {total} findings")
    row.locator("summary").click()
    expect(row.locator("h4")).to_have_text([f"pool {f.pool} exempt 1 pod" for f in findings])
    expect(row.locator(".pods")).to_contain_text([f.objects[0].name for f in findings])
    assert row.locator(".fix pre").all_text_contents() == [f.fix for f in findings]
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    last = findings[-1]
    page.select_option("#filter-status", "exempt")
    for narrow, control, value in (
        (page.select_option, "#filter-pool", last.pool),
        (page.fill, "#search", f"daemonset unauthorized-pod {last.objects[0].name} {last.pool}"),
    ):
        narrow(control, value)
        assert shown(page) == [last.id]
        expect(row.locator("summary")).to_contain_text(f"pool {last.pool} exempt 1 pod")
        expect(page.locator("#shown")).to_have_text(f"1 of {total} findings")
        narrow(control, "")
        expect(row.locator("summary")).to_contain_text(whole)
        expect(row.locator(".part")).to_have_count(26)
    page.fill("#search", f"{findings[1].pool} {last.id}")  # the summary names that other pool
    assert shown(page) == []


@pytest.mark.usefixtures("packing")
def test_a_link_leads_to_one_pool_of_a_row_even_if_a_filter_hides_it(show):
    report = agents()
    first, *_, last = inside(report)
    page, _ = show(report, f"#f-{last.id}")
    expect(page.locator(f"#f-{last.id} .fix")).to_be_in_viewport()
    page.select_option("#filter-pool", last.pool)
    page.evaluate("id => location.hash = id", f"f-{first.id}")
    expect(page.locator(f"#f-{first.id} h4")).to_be_focused()
    page.click(f"#f-{first.id} .copy")
    expect(page.locator(f"#f-{first.id} .copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == first.fix


@pytest.mark.usefixtures("packing")
def test_printing_shows_every_pool_of_a_row(show):
    page, report = show(agents())
    page.emulate_media(media="print")
    fixes = page.evaluate(
        """() => {
          dispatchEvent(new Event("beforeprint"));
          return [...document.querySelectorAll(".fix pre")].filter(each => each.checkVisibility())
            .map(each => each.textContent);
        }"""
    )
    assert fixes == [finding.fix for finding in report.findings]


def test_a_row_of_many_pools_needs_no_script(show, monkeypatch):
    monkeypatch.setattr("auditor.formats.html.INLINE_FINDINGS", 2)
    report = agents(*daemon("spy", "shop"))
    last = [f for f in inside(report) if f.name == "spy"][-1]
    page, _ = show(report, f"#f-{last.id}", java_script_enabled=False)
    expect(page.locator(".finding > summary")).to_contain_text(["and 23 more 26 pods"])
    expect(page.locator(f"#f-{last.id} .fix")).to_be_visible()
    expect(page.locator("#shown")).to_have_text(
        "55 findings; those after the first 26 need JavaScript"
    )


@pytest.mark.usefixtures("packing")
def test_a_row_counts_each_pod_once_and_what_is_new(show):
    def spied(values):
        spy = daemon("spy", "shop", "ab", EVERY_TENANT)
        return agents(*spy, values="abc", pools=list(map(plain, values)))

    report = spied("abc")
    compare(report, spied("ab"))
    page, _ = show(report)
    page.select_option("#filter-rule", "unauthorized-toleration")
    marks = page.locator("summary .marks")
    expect(marks).to_have_text("new in 1 pool 2 pods", use_inner_text=True)
    page.select_option("#filter-status", "new")
    expect(page.locator("summary .pools")).to_have_text("pool pool-02")
    expect(marks).to_have_text("new 2 pods", use_inner_text=True)
    page.select_option("#filter-status", "")
    page.select_option("#filter-pool", "pool-00")
    expect(marks).to_have_text("2 pods", use_inner_text=True)


def test_the_pool_filter_joins_a_family_and_its_members_within_a_cluster(show):
    wide = pod("wide", None, [EVERY_TENANT])
    eu, us = agents(wide, cluster="eu"), agents(wide, values="b", cluster="us")
    page, report = show(merge([eu, us]))

    def ids(report, *pools):
        return sorted(f.id for f in report.findings if f.pool in pools)

    for value in ("A", "a", "a.b", "A_b", ""):
        page.select_option("#filter-pool", f"tenant-{value}")
        assert sorted(shown(page)) == ids(eu, f"tenant-{value}", "tenant-{value}")
        assert len(shown(page)) == 3
    page.select_option("#filter-pool", "tenant-{value}")
    assert sorted(shown(page)) == sorted(f.id for f in report.findings if f.pool)
    for link in page.locator(".verdicts a").all():
        heading = page.locator(f"{link.get_attribute('href')} h3")
        expect(heading).to_contain_text(link.inner_text().replace("/", " · ") + " 1 node")


def test_a_member_can_be_chosen_when_only_its_family_has_a_finding(show):
    page, report = show(scan(*nodes("a"), config={"pools": [FAMILY]}))
    page.select_option("#filter-pool", "tenant-a")
    assert shown(page) == [f.id for f in report.findings if f.pool == "tenant-{value}"] != []
