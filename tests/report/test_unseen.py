"""A finding that is gone is resolved only where the scan looked again."""

import gzip
import json
import re
from pathlib import Path

import pytest
import yaml

from auditor.report import formats
from auditor.report.baseline import compare
from auditor.report.formats import sarif
from auditor.report.load import parse_report
from auditor.report.merge import merge
from tests.support.injectors import namespace, runtime_class
from tests.support.objects import BLANKET, GUARD, POOL, guarded, listed, node, pod, stored, workload
from tests.support.run import CORE, cli, scan, scan_paths, write

RELEASED = Path(__file__).with_name("released")
BAD, GOOD = workload("Deployment", "bad", [BLANKET]), workload("Deployment", "good")
NODES = [stored(guarded()), stored(node("g1"))]
INTRUDER, BYSTANDER = pod("intruder", "r1"), pod("bystander", "g1")
FOR_PEOPLE = ("table", "markdown", "html")


def since(earlier, report):
    compare(report, parse_report(formats.render("json", earlier).encode(), "baseline"))
    return report


def gone(report, rules=CORE):
    """By name: 'resolved', or why it is unverified."""
    findings = (*report.baseline.resolved, *report.baseline.unverified)
    return {f.name: f.unseen or f.change for f in findings if f.rule in rules}


def moves(report):
    return [(change.pool, change.change, change.nodes) for change in report.baseline.pool_changes]


def shown(name, report):
    return " ".join(re.sub(r"</?a\b[^>]*>", "", formats.render(name, report)).split())


@pytest.fixture
def repository():
    write("k8s/a/bad.yaml", BAD)
    write("k8s/b/good.yaml", GOOD)
    return scan_paths("k8s")


def test_tolerations_that_became_a_variable_are_unverified(repository):
    write("k8s/a/bad.yaml", json.dumps(BAD).replace(json.dumps([BLANKET]), '"${TOLERATIONS}"'))
    report = since(repository, scan_paths("k8s"))
    assert gone(report)["bad"].endswith("some workloads were not judged")
    assert report.findings == []


@pytest.mark.parametrize(
    ("path", "exclude"),
    [("k8s/b", ()), ("k8s/b/good.yaml", ()), ("k8s", ["bad.yaml"]), ("k8s", ["a"])],
)
def test_a_file_that_was_left_out_stays_unverified_until_it_is_read(repository, path, exclude):
    report = repository
    for _ in range(2):
        report = since(report, scan_paths(path, exclude=exclude))
        assert gone(report) == {"bad": "k8s/a/bad.yaml was not read"}
    for name in FOR_PEOPLE:
        assert "0 resolved, 1 unverified" in shown(name, report)
        assert "1 unverified: k8s/a/bad.yaml was not read." in shown(name, report)
    write("k8s/a/bad.yaml", workload("Deployment", "bad"))
    assert gone(since(report, scan_paths("k8s"))) == {"bad": "resolved"}


@pytest.mark.parametrize("name", ["bad.yaml", "bad.yaml.gz"])
@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        (b"", "no Kubernetes objects"),
        (b"# nothing\n", "no Kubernetes objects"),
        (b"{apiVersion: v1, kind: List, items: []}", "no nodes, pods or workloads"),
        (b"{apiVersion: v1, kind: Service, metadata: {name: s}}", "no nodes, pods or workloads"),
    ],
)
def test_a_file_that_is_skipped_resolves_nothing_until_it_is_deleted(name, rest, reason):
    def put(data):
        return write(f"k8s/{name}", gzip.compress(data) if "gz" in name else data)

    write("k8s/good.yaml", GOOD)
    put(json.dumps(BAD).encode())
    earlier = scan_paths("k8s")
    file = put(rest)
    report = since(earlier, scan_paths("k8s"))
    assert gone(report) == {"bad": f"k8s/bad.yaml was skipped ({reason})"}
    Path(file).unlink()
    assert gone(since(report, scan_paths("k8s"))) == {"bad": "resolved"}


@pytest.mark.parametrize(
    ("name", "text", "complete"),
    [
        ("deployments.yaml", "", False),
        ("daemonsets.json", "", False),
        ("prod-cronjobs.yml", "\n", False),
        ("kustomization.yaml", "", True),
        ("jobs.yaml", "- build: {{ steps }", True),
    ],
)
def test_an_empty_dump_of_workloads_is_partial(repository, name, text, complete):
    write(f"k8s/{name}", text)
    report = scan_paths("k8s")
    assert report.complete == complete
    assert complete or report.coverage.notes[0].message == f"k8s/{name}: it is empty"


def test_what_is_deleted_from_a_scanned_folder_is_resolved(repository, tmp_path):
    write("k8s/b/good.yaml", workload("Deployment", "good", namespace="other"))
    Path("k8s/a/bad.yaml").unlink()
    for spelling in ("k8s", ".", tmp_path / "k8s"):
        assert gone(since(repository, scan_paths(spelling))) == {"bad": "resolved"}


def test_rendered_manifests_of_another_namespace_resolve_nothing():
    report = since(scan(BAD), scan(workload("Deployment", "bad", namespace="staging")))
    assert gone(report) == {"bad": "the input has nothing of namespace shop"}
    assert gone(since(report, scan(GOOD))) == {"bad": "resolved"}


@pytest.mark.parametrize("path", ["-", "rendered.yaml"])
@pytest.mark.parametrize(
    ("chart", "expected"), [("web", "resolved"), ("db", "the input has nothing of chart db")]
)
def test_only_the_same_chart_resolves_a_rendered_finding(path, chart, expected):
    def run(name, obj, code):
        text = f"---\n# Source: {name}/templates/{obj['metadata']['name']}.yaml\n{json.dumps(obj)}"
        write("rendered.yaml", text)
        cli("scan", path, "--history=1", stdin=text, code=code)
        return parse_report(Path("reports/report.json").read_bytes(), "report")

    assert run(chart, BAD, code=1).findings[0].evidence[0].file == f"{chart}/templates/bad.yaml"
    assert gone(run("web", GOOD, code=0)) == {"bad": expected}


@pytest.mark.parametrize("dumps", [json.dumps, yaml.safe_dump], ids=["json", "yaml"])
@pytest.mark.parametrize("name", ["monday", "tuesday"])
@pytest.mark.parametrize(
    ("rest", "intruder", "bad"),
    [
        ([BYSTANDER, stored(GOOD)], "resolved", "resolved"),
        ([BYSTANDER], "resolved", "the input has no Deployment from a cluster"),
        ([BYSTANDER, GOOD], "resolved", "the input has no Deployment from a cluster"),
        (
            [pod("b", "g1", namespace="x"), stored(workload("Deployment", "d", namespace="x"))],
            "the input has no Pod of namespace shop from a cluster",
            "the input has no Deployment of namespace shop from a cluster",
        ),
    ],
)
def test_a_dump_of_any_name_resolves_the_kinds_and_namespaces_it_holds(
    dumps, name, rest, intruder, bad
):
    earlier = scan_paths(write("monday", dumps(listed([*NODES, INTRUDER, stored(BAD)]))))
    report = since(earlier, scan_paths(write(name, dumps(listed([*NODES, *rest])))))
    assert gone(report) == {"intruder": intruder, "bad": bad}


def test_one_dump_of_several_is_left_out():
    first, second = write("1.json", listed([*NODES, BYSTANDER])), write("2.json", INTRUDER)
    report = since(scan_paths(first, second), scan_paths(first))
    assert gone(report) == {"intruder": "2.json was not read"}


@pytest.mark.parametrize("toleration", [GUARD, BLANKET])
@pytest.mark.parametrize("form", [dict, stored])
def test_an_injected_finding_is_resolved_only_beside_its_namespace(toleration, form):
    earlier = scan(form(GOOD), form(namespace("shop", [toleration])))
    report = earlier
    for _ in range(2):
        report = since(report, scan(form(GOOD), form(namespace("other", []))))
        assert gone(report) == {
            "good": "the input lacks Namespace shop, which gave it a toleration"
        }
    assert gone(since(report, scan(form(GOOD), namespace("shop", [])))) == {"good": "resolved"}


def test_another_copy_of_the_namespace_does_not_stand_in_for_the_annotated_one():
    write("k8s/plain.yaml", listed([GOOD, namespace("shop", [])]))
    write("k8s/ns.yaml", namespace("shop", [GUARD]))
    report = since(scan_paths("k8s"), scan_paths("k8s", exclude=["ns.yaml"]))
    assert gone(report) == {"good": "k8s/ns.yaml was not read"}


def test_a_namespace_that_is_deleted_with_its_workloads_resolves_them():
    write("k8s/other.yaml", workload("Deployment", "other", namespace="other"))
    file = write("k8s/shop.yaml", listed([GOOD, namespace("shop", [GUARD])]))
    earlier = scan_paths("k8s")
    Path(file).unlink()
    assert gone(since(earlier, scan_paths("k8s"))) == {"good": "resolved"}


def test_a_workloads_own_toleration_needs_no_namespace_to_be_resolved():
    earlier = scan(BAD, namespace("shop", [{"key": "spot", "operator": "Exists"}]))
    assert gone(since(earlier, scan(GOOD))) == {"bad": "resolved"}


def test_an_injected_finding_is_not_resolved_without_its_runtime_class():
    app = workload("Deployment", "app", runtimeClassName="gvisor")
    report = since(scan(app, runtime_class([GUARD])), scan(app))
    assert gone(report)["app"].endswith("some workloads were not judged")
    assert gone(since(report, scan(app, runtime_class([])))) == {"app": "resolved"}


def test_a_pool_that_left_the_config_resolves_nothing():
    other = POOL | {"name": "other", "nodeSelector": {"matchLabels": {"a": "b"}}}
    objects = [*NODES, node("o1", {"a": "b"}, [GUARD]), INTRUDER]
    earlier = scan(*objects, config={"pools": [POOL, other]})
    report = since(earlier, scan(*objects, config={"pools": [other]}))
    assert gone(report) == {"intruder": "pool restricted is not in the config"}
    assert moves(report) == [("restricted", "dropped", ["r1"])]


def test_a_rule_that_fails_elsewhere_may_still_have_missed_it():
    def groups(*taints):
        return {
            "apiVersion": "eksctl.io/v1alpha5",
            "kind": "ClusterConfig",
            "metadata": {"name": "c"},
            "nodeGroups": [
                {"name": "g", "labels": POOL["nodeSelector"]["matchLabels"], "taints": list(taints)}
            ],
        }

    other = groups() | {"metadata": {"name": "other"}}
    earlier, rule = scan(groups(), other), ["template-missing-taint"]
    assert gone(since(earlier, scan(groups(GUARD), other)), rule) == {"c": "resolved"}
    hidden = since(earlier, scan(groups(GUARD | {"key": "${KEY}"}), other))
    assert gone(hidden, rule) == {
        "c": "template-missing-taint was not fully evaluated: some node templates are unknown"
    }


def test_a_released_baseline_knows_what_was_left_out():
    earlier = parse_report((RELEASED / "report.json").read_bytes(), "released")
    items = json.loads((RELEASED / "cluster.json").read_text())["items"]
    config = yaml.safe_load((RELEASED / "config.yaml").read_text())
    rest = [item for item in items if item["metadata"].get("namespace") != "shop"]
    report = scan_paths(write("cluster.json", listed(rest)), config=config)
    compare(report, earlier)
    in_shop = {f.id for f in earlier.findings if f.namespace == "shop"}
    assert in_shop
    assert in_shop <= {f.id for f in report.baseline.unverified}


def test_nodes_that_leave_or_join_a_pool_are_shown():
    earlier = scan(*NODES, guarded("r2"), guarded("r3"), pod("a", "r2"), pod("b", "r3"))
    report = since(earlier, scan(*NODES, node("r2"), guarded("r4"), pod("a", "r2")))
    assert moves(report) == [
        ("restricted", "left", ["r2"]),
        ("restricted", "removed", ["r3"]),
        ("restricted", "joined", ["r4"]),
    ]
    assert gone(report) == {"a": "pool restricted no longer selects r2", "b": "resolved"}
    for name in FOR_PEOPLE:
        assert "1 node left pool restricted: r2." in shown(name, report)
        assert "1 node joined pool restricted: r4." in shown(name, report)
    assert moves(since(report, scan(*NODES, node("r2"), guarded("r4")))) == []


@pytest.mark.parametrize("objects", [[GOOD], [guarded(), pod("x", "unknown")]])
def test_a_node_that_leaves_while_scans_cannot_see_it_is_shown_later(objects):
    blind = since(scan(guarded(), guarded("r2")), scan(*objects, allow_partial=True))
    assert [change for _, change, _ in moves(blind)] == ["unverified"]
    assert moves(since(blind, scan(guarded(), node("r2")))) == [("restricted", "left", ["r2"])]


def test_no_node_joins_only_because_the_baseline_saw_none():
    assert moves(since(scan(GOOD), scan(guarded()))) == []


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_a_nodes_name_stays_text(name):
    hostile = "<img src=x>\x1b[2J"
    text = formats.render(name, since(scan(guarded(), guarded(hostile)), scan(guarded())))
    assert "\x1b" not in text
    assert name == "table" or "<img" not in text


def test_sarif_keeps_the_alerts_of_unverified_findings_open(monkeypatch):
    def results(report):
        return json.loads(formats.render("sarif", report))["runs"][0]["results"]

    config = {"exemptions": [{"rules": list(CORE), "namespace": "agents", "reason": "Agreed"}]}
    write("k8s/a.yaml", listed([BAD, workload("Job", "exempt", [BLANKET], namespace="agents")]))
    write("k8s/b.yaml", workload("Deployment", "good", [BLANKET]))
    earlier = scan_paths("k8s", config=config)
    write("k8s/b.yaml", GOOD)
    report = since(earlier, scan_paths("k8s", config=config, exclude=["a.yaml"]))
    (then,), (now,) = (
        [
            result
            for result in results(one)
            if result["ruleId"] in CORE and "good" not in str(result)
        ]
        for one in (earlier, report)
    )
    assert gone(report)["good"] == "resolved"
    assert "shop/good" not in str(results(report))
    assert now == then | {
        "message": {
            "text": f"{then['message']['text']} Unverified: an earlier scan found this, and "
            "k8s/a.yaml was not read."
        },
        "baselineState": "unchanged",
        "properties": then["properties"] | {"unverified": True},
    }
    monkeypatch.setattr(sarif, "MOST_RESULTS", len(results(report)) - 1)
    assert sarif.overflow(report)


def test_a_fleet_calls_nothing_unchanged_where_there_was_no_baseline():
    compared = since(scan(BAD, cluster="eu"), scan(BAD, cluster="eu"))
    fleet = merge([merge([compared, scan(BAD, cluster="us")]), scan(GOOD, cluster="asia")])
    for name in FOR_PEOPLE:
        assert "0 new, 1 unchanged, 0 resolved, 1 without a baseline" in shown(name, fleet)
        assert "No baseline for asia, us." in shown(name, fleet)


@pytest.mark.parametrize("flags", [["--history", "5"], ["--baseline", "reports/report.json"]])
def test_what_an_incomplete_scan_found_first_fails_the_next_complete_one(flags):
    def run(hour, *objects, code, flags=flags):
        write("dump.json", listed([*NODES, pod("old", "r1"), *objects]))
        env = {"SOURCE_DATE_EPOCH": str(3600 * hour)}
        cli("scan", "dump.json", "--only-new", *flags, env=env, code=code)
        findings = json.loads(Path("reports/report.json").read_text())["findings"]
        return {f["name"]: (f["change"], f["firstSeen"][11:16]) for f in findings if f["namespace"]}

    run(1, code=1, flags=["--history", "5"])
    for hour in (2, 3):
        run(hour, INTRUDER, pod("lost", "unknown"), code=3)
    assert run(4, INTRUDER, code=1) == {"old": ("unchanged", "01:00"), "intruder": ("new", "02:00")}
    assert run(5, INTRUDER, code=0)["intruder"] == ("unchanged", "02:00")


def test_a_history_that_starts_with_an_incomplete_scan_has_no_baseline():
    flags = ["--history", "5", "--only-new"]
    cli("scan", write("d.json", listed([*NODES, INTRUDER, pod("x", "unknown")])), *flags, code=3)
    cli("scan", write("d.json", listed([*NODES, INTRUDER])), *flags, code=1)
