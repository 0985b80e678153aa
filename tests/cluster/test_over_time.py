"""Live scans, against their baselines and the clock."""

from auditor.report import formats
from auditor.report.baseline import compare
from tests.support.cluster import path_of
from tests.support.objects import BLANKET, guarded, pod, workload
from tests.support.run import codes, found, only, scan, write


def test_a_set_time_is_marked_and_revives_no_exemption(cluster, monkeypatch):
    cluster.create(guarded(), pod("intruder", "r1"))
    exemption = {"rules": ["unauthorized-pod"], "namespace": "shop", "reason": "Agreed"}
    config = {"exemptions": [exemption | {"expires": "2021-01-01"}]}
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1600000000")
    report = cluster.scan(config=config, code=1)
    assert found(report) == {"unauthorized-pod critical shop/intruder"}
    assert codes(report) == ["clock-overridden"]
    for name in ("table", "markdown", "html", "json", "sarif"):
        assert "dates this live scan 2020-09-13" in formats.render(name, report)


def test_a_cluster_resolves_what_was_deleted_and_not_what_it_cannot_show(cluster):
    deleted, hidden = pod("deleted", "r1"), pod("hidden", "r2")
    cluster.create(guarded(), guarded("r2"), deleted, hidden)
    flags = ["--cluster-name=local", "--history=2", "--output-dir=out"]
    exemption = {"rules": ["unauthorized-pod"], "namespace": "unused", "reason": "Agreed"}
    config = {"exemptions": [exemption]}
    live = cluster.scan(*flags, config=config, code=1)
    cluster.plane.call("DELETE", path_of(deleted))
    cluster.patch(
        guarded("r2"),
        {"metadata": {"labels": {"node-type": None}}, "spec": {"taints": []}},
        "admin",
    )
    changes = cluster.scan(*flags, config=config).baseline
    assert [f.name for f in changes.resolved] == ["deleted"]
    assert [f.name for f in changes.unverified] == ["hidden"]
    assert [(change.change, change.nodes) for change in changes.pool_changes] == [("left", ["r2"])]

    files = scan(guarded(), guarded("r2"), workload("Job", "other"), config=config)
    compare(files, live)
    assert files.baseline.resolved == []
    assert only(live, "stale-exemption").id in {f.id for f in files.baseline.unverified}

    manifest = formats.render("json", scan(workload("Job", "unapplied", [BLANKET])))
    report = cluster.scan("--cluster-name=local", "--baseline", write("old.json", manifest))
    assert {f.unseen for f in report.baseline.unverified} == {"dump.json was not read"}
