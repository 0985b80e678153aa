"""Each count, link and key leads where it says."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.page import PHONE, pods, shown, text, texts

# Each link that starts with a number of findings or pods, and leads to one of the two lists.
COUNTS = """links => links
  .map(link => [link.textContent.trim(), link.getAttribute("href")])
  .filter(([words, href]) => /^#(findings|inventory)\\?/.test(href) && /^[\\d,]+ /.test(words))
  .filter(([words]) => !/workload/.test(words))"""


def entries(page):
    return page.evaluate("history.length")


@pytest.mark.parametrize(
    "kind", ["single", "fleet_since", "renamed_agent", "expired", "family", "tenants_since"]
)
def test_every_count_is_that_of_the_list_behind_it(show, kind):
    page, _ = show(kind)
    links = {tuple(link) for link in page.locator("a[href]").evaluate_all(COUNTS)}
    assert len(links) > 5
    for words, href in links:
        status = page.evaluate(
            """href => { history.replaceState(null, "", href);
                dispatchEvent(new PopStateEvent("popstate", { state: {} }));
                const id = href.startsWith("#findings") ? "shown" : "pods-shown";
                return document.getElementById(id).textContent }""",
            href,
        )
        assert status.split()[0] == words.split()[0], (words, href)


def test_what_was_exempt_and_is_gone_is_not_resolved(show):
    page, report = show("renamed_agent")
    assert len(report.baseline.resolved) > 1
    page.click("#changes a:has-text('1 resolved')")
    assert texts(page, "#list [data-s=Name]") == ["shop/spy"]


def test_a_pool_has_every_finding_behind_its_verdict(show):
    page, report = show("exposed_by_blanket")
    page.select_option("#filter-pool", report.pools[0].name)
    assert len(report.pools[0].findings) == 3
    assert set(shown(page)) >= set(report.pools[0].findings)


def test_a_findings_link_has_the_filters_and_adds_no_step(show):
    page, _ = show("single", "#findings?severity=critical")
    first = page.locator(".finding").first
    first.locator("summary").click()
    link = first.locator("a:has-text('Link to')")
    assert link.get_attribute("href") == f"#{first.get_attribute('id')}?severity=critical"
    assert page.get_attribute("nav a:has-text('Rules')", "href") == "#rules?severity=critical"
    before = entries(page)
    link.click()
    assert entries(page) == before


def test_one_cluster_of_a_fleet_has_its_own_counts(show):
    page, report = show("fleet_since")
    assert "Counts are minimums" in text(page, "#verdict")
    page.select_option("#filter-cluster", "us")
    own = [f for f in report.findings if f.cluster == "us"]
    critical = sum(f.severity == "critical" and f.status == "open" for f in own)
    said = text(page, "#verdict")
    assert f"{critical} critical" in texts(page, ".count")
    assert f"{sum(f.status == 'exempt' for f in own)} exempt findings" in said
    assert "1 new" in said
    assert "minimums" not in said
    assert "there may be more" not in text(page, "#findings")
    page.select_option("#filter-cluster", next(c.name for c in report.clusters if not c.complete))
    assert "Counts are minimums" in text(page, "#verdict")


def test_an_untainted_node_counts_as_one_with_an_intruder_too(show):
    page, _ = show("untainted")
    assert texts(page, ".nodes summary") == ["4 with an unauthorized pod", "6 untainted"]
    assert len(texts(page, ".nodes .untainted .tile")) == 6


def test_back_returns_to_the_row_that_was_followed(show):
    page, _ = show("many_intruders", "#inventory")
    page.click("#pods-more")
    listed, link = pods(page), page.locator("#pods tr").nth(100).locator("a")
    link.click()
    page.go_back()
    assert pods(page) == listed
    expect(link).to_be_in_viewport()


@pytest.mark.parametrize(
    ("button", "rows", "first"), [("#more", "#list > *", 100), ("#pods-more", "#pods tr", 50)]
)
def test_the_keyboard_goes_on_in_the_new_rows(show, button, rows, first):
    page, _ = show("many_intruders")
    page.focus(button)
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    place = page.locator(rows).evaluate_all(
        "rows => rows.findIndex(row => row.contains(document.activeElement))"
    )
    assert place in (first, first + 1)


def test_a_run_of_arrow_keys_is_one_step_back(show):
    page, _ = show("single", "#findings")
    page.focus("#filter-severity")
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    assert page.input_value("#filter-severity") == "medium"
    page.go_back()
    assert page.input_value("#filter-severity") == ""


def test_a_finding_leads_to_its_expired_exemption(show):
    page, report = show("expired")
    finding = page.locator(f"#f-{report.exemptions[0].would_cover[0]}")
    finding.locator("summary").click()
    expect(finding).to_contain_text("Its exemption expired after 2020-01-31.")
    finding.get_by_text("See the register").click()
    expect(page.locator("#exemption-0")).to_be_in_viewport()
    assert "expired 2020-01-31" in text(page, "#exemption-0")


def test_a_finding_leads_to_its_node(show):
    page, report = show("breached")
    finding = page.locator(f"#f-{next(f.id for f in report.open if f.name == 'spy')}")
    finding.locator("summary").click()
    finding.get_by_role("link", name="r1", exact=True).click()
    assert {"shop/spy", "shop/ledger-0"} <= set(pods(page))
    assert "shop/done" not in pods(page)


@pytest.mark.parametrize("kind", ["single", "fleet"])
def test_on_a_phone_every_section_is_in_reach_from_anywhere(show, kind):
    page, _ = show(kind, "#provenance", size=PHONE)
    expect(page.locator(".menu")).to_be_in_viewport()
    page.click(".menu")
    for link in page.locator("nav a").all():
        expect(link).to_be_in_viewport(ratio=1)
    page.click("nav a:has-text('Findings')")
    expect(page.locator("#findings h2")).to_be_in_viewport()
    assert texts(page, "nav a") == []


def test_a_family_has_not_passed_while_a_member_fails(show):
    page, _ = show("family")
    rows = [row for row in texts(page, "#rules tbody tr") if "failed" in row]
    assert rows
    assert not any(re.search(r"passed[^:]*:[^:]*\{value\}", row) for row in rows)


def test_a_long_list_is_cut_short_in_a_sentence(show):
    page, _ = show("many_namespaces")
    assert "team-4 or 30 others" in text(page, ".pool > p")


def test_a_narrowed_report_gives_a_cause_in_words(show):
    page, report = show("narrowed_partial")
    said = text(page, "main")
    assert "The details are left out" in said
    assert not any(note.code in said for note in report.coverage.notes if note.level != "info")
