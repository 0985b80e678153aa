"""Each cluster of a fleet stands on its own."""

import re

from playwright.sync_api import expect

from tests.browser.page import row_of, shown, text, texts


def test_the_first_screen_has_each_clusters_findings_worst_first(show):
    page, report = show("fleet")
    assert texts(page, ".fleet > li")[1:] == [
        "us breached restricted 2 critical 1 low",
        "locked incomplete exposed restricted at least 1 high 1 low",
        "old old report unknown restricted at least 1 low",
        "absent no report unknown No pool is known. Findings unknown",
        "eu clean restricted 1 low",
    ]
    page.click(".fleet [data-cluster=us] .critical")
    wanted = [f.id for f in report.open if (f.cluster, f.severity) == ("us", "critical")]
    assert shown(page) == wanted


def test_the_cluster_filter_narrows_the_whole_page(show):
    page, _ = show("fleet")
    page.select_option("#filter-cluster", "eu")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    offered = page.locator("main option:not([hidden])").all_text_contents()
    seen = text(page, "main > section > :not(.filters)") + " ".join(offered)
    assert "r10" in seen
    for other in ("shop-prod", "payments", "locked", "absent", "shop/spy", "us/", "old/"):
        assert not re.search(rf"\b{other}", seen)
    assert text(page, "#one-cluster").startswith("Only cluster eu is shown.")
    assert texts(page, ".pool h3 .name:not(.soft)") == ["eu/restricted"]
    page.click("#one-cluster a")
    assert len(texts(page, ".fleet > li")) == 6


def test_pools_of_one_name_have_their_own_results_and_reasons(show):
    page, _ = show("fleet")
    for cluster, result in {
        "eu": "passed with 2 exceptions 2 exempt for restricted",
        "us": "failed 2 open 2 exempt for restricted",
        "locked": "not evaluated for restricted (the scan is incomplete)",
        "old": "not evaluated 2 exempt for restricted (its report is not current)",
        "absent": "not evaluated it has no report",
    }.items():
        page.select_option("#filter-cluster", cluster)
        assert row_of(page, "rules", "unauthorized-pod").endswith(f"By cluster {cluster} {result}")


def test_a_copied_fix_names_its_cluster(show):
    page, report = show("fleet")
    finding = next(f for f in report.open if f.name == "spy")
    page.click(f"#f-{finding.id} summary")
    page.click(f"#f-{finding.id} .copy")
    expect(page.locator(f"#f-{finding.id} .copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"# For cluster us\n{finding.fix}"
