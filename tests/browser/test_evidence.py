"""The inventory, results, register, access and provenance."""

import pytest
import yaml

from tests.browser.page import each_kind, pods, row_of, shown, text, texts
from tests.browser.reports import DIGEST


@each_kind
def test_the_inventory_has_every_pod_or_is_unknown(show, kind):
    page, report = show(kind)
    listed = [f"{p.namespace}/{p.name}" for pool in report.pools for p in pool.inventory or ()]
    assert sorted(pods(page)) == sorted(listed)
    unknown = any(pool.inventory is None for pool in report.pools)
    assert ("Unknown for restricted" in text(page, "#inventory .notice")) == unknown
    assert unknown == (kind not in ("single", "baseline"))


def test_a_pod_shows_what_it_runs_and_can_be_found_by_it(show):
    page, _ = show("breached")
    assert row_of(page, "inventory", "shop/ledger-0") == (
        "shop/ledger-0 r1 authorized in restricted Pod ledger-0 account bookkeeper owner books "
        f"app registry.example/app:1 {DIGEST} ephemeral debugger busybox:1 digest unknown "
        "hostNetwork"
    )
    assert "finished" in row_of(page, "inventory", "shop/done")
    for word in (DIGEST, "busybox", "bookkeeper", "shop/ledger-0", "hostNetwork"):
        page.fill("#pods-search", word)
        assert (pods(page), texts(page, "#pods mark")) == (["shop/ledger-0"], [word])
    page.fill("#pods-search", "")
    for name, value, expected in (("standing", "unauthorized", 2), ("owner", "red", 1)):
        page.select_option(f"#pods-filter-{name}", value)
        assert len(pods(page)) == expected


def test_a_long_inventory_drops_no_pod(show):
    page, _ = show("large")
    page.click("#pods-more")
    assert sorted(pods(page)) == [f"shop/in-{n:03}" for n in range(120)]


def test_a_pass_names_its_exceptions(show):
    page, report = show("passing")
    assert "passed with 2 exceptions" in row_of(page, "rules", "unauthorized-pod")
    assert "passed with 2 exceptions" in row_of(page, "controls", "NIST SP 800-53 SC-2")
    assert "passed with 4 exceptions" in row_of(page, "controls", "SOC 2 CC6.1")
    assert "not evaluated" in row_of(page, "controls", "SOC 2 CC6.3")
    page.click("#controls tr:has-text('SC-2 ') a:has-text('exempt')")
    assert shown(page) == [f.id for f in report.findings if f.rule == "unauthorized-pod"]


def test_nothing_passes_while_a_pool_was_not_evaluated(show):
    page, _ = show("one_pool_unevaluated")
    rule = row_of(page, "rules", "unauthorized-pod")
    assert "partly evaluated not evaluated: pci (needs pods, and a pool with nodes)" in rule
    control = row_of(page, "controls", "NIST SP 800-53 SC-2")
    assert "partly evaluated not evaluated for pci: unauthorized-pod" in control
    assert page.locator("#controls .passed").count() == 0
    assert "nothing to judge" in row_of(page, "rules", "unapproved-access")
    results = row_of(page, "controls", "SOC 2 CC6.1").partition("partly evaluated")[2]
    assert "unauthorized-pod" in results
    assert "unapproved-access" not in results


@each_kind
def test_the_controls_claim_no_more_than_a_scan_shows(show, kind):
    page, report = show(kind)
    controls = text(page, "#controls")
    assert "SOC 2 CC6.1" in controls
    assert "CA-7" not in controls
    assert "no evidence of network segmentation, nor of a period" in controls
    assert report.complete or texts(page, ".result.passed") == []


def test_the_register_has_approvals_and_marks_drafts(show):
    page, report = show("clean")
    approved, draft, _ = texts(page, "#exemptions tbody tr")
    assert "Approved by Security Ticket SEC-412" in approved
    assert ["not reviewed" in row for row in (approved, draft)] == [False, True]
    assert "1 exemption not reviewed" in text(page, "#verdict")
    page.click("#exemptions tbody tr a")
    assert sorted(shown(page)) == sorted(report.exemptions[0].covers) != []


def test_a_holder_of_several_pools_is_one_line_and_a_draft_is_marked(show):
    page, _ = show("access")
    assert "unapproved The fix pci, gpu" in row_of(page, "access", "User root")
    assert "approved not reviewed REVIEW" in row_of(page, "access", "User carl")
    assert "1 approval not reviewed" in text(page, "#verdict")


@pytest.mark.parametrize(
    ("kind", "facts"),
    [
        ("forbidden", ["Cluster UID 5f0c1d1e-", "Server version v1.34.3", "Scanned by carol"]),
        ("unreachable", ["Server http://127.0.0.1:", "Scanned by unknown", "Rules off none"]),
        ("single", ["Server none: a scan of files", "Cluster UID unknown"]),
        ("rule_off", ["Rules off unauthorized-pod"]),
    ],
)
def test_provenance(show, kind, facts):
    page, report = show(kind)
    assert [fact for fact in facts if fact not in text(page, "#provenance")] == []
    config = yaml.safe_load(page.text_content(".config pre"))
    assert config == report.clusters[0].provenance.config


@pytest.mark.parametrize("kind", ["released", "version_1"])
def test_a_released_report_shows_what_it_has_and_the_rest_as_unknown(show, kind):
    page, report = show(kind)
    assert set(shown(page)) >= {f.id for f in report.findings} != set()
    assert set(texts(page, ".pool .badge")) == {"unknown"}
    assert "this report predates the inventory" in text(page, "#inventory")
    for fact in ("Cluster UID", "Server", "Scanned by", "Rules off", "Effective config"):
        assert f"{fact} unknown" in text(page, "#provenance")
    assert "CA-7" not in text(page, "#controls")
    page.click(".intruded .tile")
    assert 0 < len(shown(page)) < len(report.findings)


def test_a_pass_in_partial_input_says_so(show):
    page, _ = show("partial")
    assert "partial input: this holds only" in row_of(page, "rules", "node-missing-taint")
    assert "partial input: this holds only" in row_of(page, "controls", "PCI DSS v4 2.2.3")
