"""Baselines, fleets and stored reports."""

import json
from datetime import timedelta
from pathlib import Path

import jsonschema
import pytest

from auditor.report import formats
from auditor.report.baseline import compare
from auditor.report.load import parse_report
from tests.support.objects import BLANKET, GUARD, POOL, guarded, node, pod
from tests.support.run import NOW, ROOT, cli, dump, only, scan, write

STORED = sorted(Path(__file__).parent.glob("version-*.json"))
LATER = NOW + timedelta(days=1)


def after(earlier, *objects, **options):
    report = scan(*objects, now=LATER, **options)
    compare(report, parse_report(formats.render("json", earlier).encode(), "baseline"))
    return report


def test_new_unchanged_and_resolved():
    report = after(
        scan(guarded(), pod("stays", "r1"), pod("goes", "r1")),
        guarded(),
        pod("stays", "r1"),
        pod("comes", "r1"),
    )
    marks = {
        f.name: (f.change, f.first_seen)
        for f in (*report.findings, *report.baseline.resolved)
        if f.kind == "Pod"
    }
    assert marks == {
        "stays": ("unchanged", NOW),
        "comes": ("new", LATER),
        "goes": ("resolved", NOW),
    }


@pytest.mark.parametrize(
    ("objects", "options"),
    [
        ([guarded(), pod("x", "unknown")], {}),
        ([guarded(), pod("x", "unknown")], {"allow_partial": True}),
        ([guarded()], {}),
        (
            [guarded(), pod("a", "r1")],
            {"config": {"rules": {"unauthorized-pod": {"enabled": False}}}},
        ),
    ],
)
def test_what_a_scan_could_not_see_is_not_resolved_and_keeps_its_date(objects, options):
    blind = after(scan(guarded(), pod("a", "r1")), *objects, **options)
    assert (blind.baseline.resolved, [f.name for f in blind.baseline.unverified]) == ([], ["a"])
    again = only(after(blind, guarded(), pod("a", "r1")), "unauthorized-pod")
    assert (again.change, again.first_seen) == ("unchanged", NOW)


def test_a_pool_that_lost_its_nodes_resolves_nothing():
    other = POOL | {"name": "other", "nodeSelector": {"matchLabels": {"a": "b"}}}
    config, rest = {"pools": [POOL, other]}, [node("o1", {"a": "b"}, [GUARD]), pod("a", "r1")]
    report = after(scan(guarded(), *rest, config=config), node("r1"), *rest, config=config)
    assert "a" in [finding.name for finding in report.baseline.unverified]


def test_a_finding_that_got_worse_is_new():
    timed = pod("a", None, [BLANKET | {"effect": "NoExecute", "tolerationSeconds": 1}])
    wide = pod("a", None, [BLANKET])
    exempt = {"exemptions": [{"rules": ["blanket-toleration"], "namespace": "shop", "reason": "x"}]}
    for earlier in (scan(timed), scan(wide, config=exempt)):
        assert after(earlier, wide).exit_code("medium", only_new=True) == 1


def test_failing_only_on_new_findings():
    cli("scan", dump(guarded(), pod("a", "r1")), code=1)
    flags = ["--baseline", "reports/report.json", "--only-new", "--format", "table"]
    assert "0 new, 2 unchanged, 0 resolved" in cli("scan", "dump.json", *flags, code=0).stdout
    cli("scan", dump(guarded(), pod("b", "r1")), *flags, code=1)


def test_a_fleet_shows_failed_old_and_missing_clusters():
    def store(name, *objects, now=NOW):
        write(
            f"fleet/{name}/report.json",
            formats.render("json", scan(*objects, cluster=name, now=now)),
        )

    def merged(*flags, code):
        done = cli(
            "report",
            "fleet",
            "--format",
            "json",
            *flags,
            env={"SOURCE_DATE_EPOCH": str(int(LATER.timestamp()))},
            code=code,
        )
        return parse_report(done.stdout.encode(), "merged")

    store("eu", guarded(), pod("a", "r1"))
    store("us", guarded(), pod("a", "r1"))
    report = merged(code=1)
    assert (report.coverage.pods, len({f.id for f in report.findings})) == (2, 4)
    store("failed", pod("a", "unknown"))
    store("old", guarded(), now=NOW - timedelta(days=9))
    write("fleet/broken/report.json", "{")
    report = merged("--expect", "asia", "--expect", "eu", code=3)
    assert {c.name for c in report.clusters if c.complete and not c.stale} == {"eu", "us"}
    assert {note.cluster for note in report.coverage.notes} == {"failed", "old", "broken", "asia"}
    for name in formats.FORMATS:
        assert "asia" in formats.render(name, report)
    assert "--cluster-name" in cli("report", "fleet/eu", "fleet/eu/report.json", code=2).stderr


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_stored_report_opens_whole(path):
    """Never edit these files: they stand for the reports that users have kept."""
    stored = json.loads(path.read_text())
    jsonschema.validate(stored, json.loads((ROOT / "docs/schemas/report.schema.json").read_text()))

    def contains(new, old):
        if isinstance(old, dict):
            return all(key in new and contains(new[key], old[key]) for key in old)
        return (
            len(new) == len(old) and all(map(contains, new, old))
            if isinstance(old, list)
            else new == old
        )

    assert contains(json.loads(cli("report", path, "--format", "json", code=1).stdout), stored)
    for name in formats.FORMATS:
        others = {"inventory": "Its pods are unknown", "summary": "16 open findings"}
        expected = others.get(name, "unauthorized-pod")
        assert expected in formats.render(name, parse_report(path.read_bytes(), name))


def test_a_report_with_only_the_required_fields_renders():
    finding = dict.fromkeys(
        ("id", "cluster", "rule", "kind", "namespace", "name", "message", "fix"), "x"
    )
    finding |= {
        "severity": "low",
        "status": "open",
        "pool": None,
        "evidence": [{"path": "a"}],
        "objects": [{"name": "a"}],
    }
    bare = {
        "schemaVersion": 1,
        "complete": True,
        "engine": "embedded",
        "clusters": [{"name": "x", "scannedAt": "2026-12-01T06:00:00Z", "complete": True}],
        "coverage": {"nodes": 1, "pods": 1, "notes": []},
        "crossCheck": {"compared": 0, "disagreements": []},
        "rules": [{"name": "x", "result": "failed"}],
        "findings": [finding],
    }
    for name in formats.FORMATS:
        expected = "Pools: none" if name == "inventory" else "low"
        assert expected in formats.render(
            name, parse_report(json.dumps(bare).encode("utf-16"), name)
        )
    assert "upgrade" in cli("report", write("new.json", bare | {"schemaVersion": 2}), code=2).stderr
