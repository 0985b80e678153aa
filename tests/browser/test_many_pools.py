"""Findings that differ only in their pool are one row."""

import pytest
from playwright.sync_api import expect

from tests.browser.page import PHONE, each_packing, shown, start_printing, text, texts


@pytest.mark.parametrize(("name", "packed"), [("family", False), ("plain_pools", True)])
def test_an_agent_that_is_exempt_in_26_pools_is_one_row(show, name, packed):
    page, report = show(name, size=PHONE, packed=packed)
    findings = [f for f in report.findings if (f.rule, f.name) == ("unauthorized-pod", "logs")]
    row = page.locator(".several.exempt")
    names = ", ".join(f.pool for f in findings[:3])
    whole = f"unauthorized-pod 26 pools: {names} and 23 more exempt 26 pods"
    expect(row.locator("summary")).to_contain_text(whole)
    row.locator("summary").click()
    expect(row.locator("h3")).to_have_text([f"pool {f.pool} exempt 1 pod" for f in findings])
    expect(row.locator(".pods")).to_contain_text([f.objects[0].name for f in findings])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    last = findings[-1]
    page.select_option("#filter-status", "exempt")
    for narrow, control, value in (
        (page.select_option, "#filter-pool", last.pool),
        (page.fill, "#search", f"daemonset unauthorized-pod {last.objects[0].name} {last.pool}"),
    ):
        narrow(control, value)
        assert shown(page) == [last.id]
        expect(row.locator("summary")).to_contain_text(f"pool {last.pool} exempt 1 pod")
        assert text(page, "#shown") == f"1 of {len(report.findings)} findings"
        narrow(control, "")
        expect(row.locator("summary")).to_contain_text(whole)
        expect(row.locator(".part")).to_have_count(26)
    page.fill("#search", f"{findings[1].pool} {last.id}")  # the summary names that other pool
    assert shown(page) == []


@each_packing
def test_printing_shows_every_pool_of_a_row(show, packed):
    page, report = show("family", packed=packed)
    start_printing(page)
    assert texts(page, ".fix pre") == [" ".join(f.fix.split()) for f in report.open]


@each_packing
def test_a_row_counts_each_pod_once_and_what_is_new(show, packed):
    page, _ = show("tenants_since", "#findings?rule=unauthorized-toleration", packed=packed)
    assert text(page, "summary .marks") == "new in 1 pool 2 pods"
    page.select_option("#filter-status", "new")
    assert text(page, "summary :is(.pools, .marks)") == "pool pool-02 new 2 pods"
    page.select_option("#filter-status", "")
    page.select_option("#filter-pool", "pool-00")
    assert text(page, "summary .marks") == "2 pods"


def test_the_pool_filter_joins_a_family_and_its_members_within_a_cluster(show):
    page, report = show("families")
    for cluster, pool in (("eu", "tenant-a"), ("eu", "tenant-A"), ("us", "tenant-b")):
        page.select_option("#filter-pool", pool)
        related = {(cluster, pool), (cluster, "tenant-{value}")}
        found = sorted(f.id for f in report.findings if (f.cluster, f.pool) in related)
        assert sorted(shown(page)) == found
        assert len(found) == 3
    page.select_option("#filter-pool", "tenant-{value}")
    assert sorted(shown(page)) == sorted(f.id for f in report.findings if f.pool)
