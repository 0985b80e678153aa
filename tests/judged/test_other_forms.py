"""Tolerations, nodes and namespaces that other kinds give in their own ways."""

import pytest

from tests.judged.test_any_kind import BY_NAMESPACE, HEALTHY, custom, template
from tests.support.objects import AUTHORIZED, BLANKET, GUARD, stored, workload
from tests.support.run import codes, found, result, scan

LISTED = {"tolerations": [GUARD]}
PATH = "/spec/template/spec/tolerations"


def running(**container):
    return workload("Deployment", "app", containers=[{"name": "a", **container}])


def thing(**spec):
    return custom("Thing", spec)


@pytest.mark.parametrize(
    "obj",
    [
        thing(CSI_PLUGIN_TOLERATIONS="- operator: Exists"),
        thing(toleration=BLANKET),
        thing(**{"taint-toleration": "a=b:NoSchedule"}),
        thing(**{"+(tolerations)": [BLANKET]}),
        thing(values="csi:\n  PLUGIN_TOLERATIONS: a\n"),
        thing(set=[{"name": "agent.tolerations[0].operator", "value": "Exists"}]),
        thing(config='[[runners]]\n[runners.kubernetes.node_tolerations]\n"a=b" = "NoSchedule"\n'),
        thing(script="""kubectl patch deploy a -p '{"tolerations":[{"operator":"Exists"}]}'"""),
        thing(script="kubectl apply -f - <<END\nspec:\n  tolerations:\n  - operator: Exists\nEND"),
        thing(location="spec.tolerations", parameters={"assign": {"value": [GUARD]}}),
        thing(patches=[{"toFieldPath": "spec.tolerations[0].key"}]),
        thing(patch=f"- op: replace\n  path: {PATH}/0/value\n  value: only\n"),
        thing(patches=[{"op": "remove", "path": f"{PATH}/0/key"}]),
        thing(patches=[{"op": "copy", "from": "/a", "path": PATH}]),
        thing() | {"metadata": {"name": "taint-toleration"}, "value": "a:NoSchedule"},
        running(env=[{"name": "DISCOVER_TOLERATIONS", "value": "- operator: Exists"}]),
        running(env=[{"name": "TOLERATIONS", "valueFrom": {"secretKeyRef": {"name": "a"}}}]),
        running(args=["--agent-tolerations=a:NoSchedule"]),
        custom("Rollout", running(env=[{"name": "A_TOLERATION", "value": "a"}])["spec"]),
    ],
)
def test_another_form_keeps_the_pool_from_clean(obj):
    report = scan(*HEALTHY, obj)
    assert (codes(report), report.pools[0].verdict) == (["tolerations-unreadable"], "unknown")
    assert "(dump.json:1)" in report.coverage.notes[0].message


@pytest.mark.parametrize(
    "obj",
    [
        thing(CSI_PLUGIN_TOLERATIONS="", toleration={}, A_TOLERATIONS="[]", addToleration=True),
        thing(defaultTolerationSeconds="300", matchLabels={"example.com/toleration": "a"}),
        thing(rules=[{"name": "check-tolerations", "message": "No tolerations here"}]),
        thing(openAPIV3Schema={"properties": {"toleration": {"type": "object"}}}),
        thing(location="spec.tolerations", parameters={"operation": "prune"}),
        thing(patches=[{"op": "remove", "path": f"{PATH}/0"}]),
        thing(patches=[{"op": "replace", "path": f"{PATH}/0/tolerationSeconds", "value": 5}]),
        running(env=[{"name": "DISCOVER_TOLERATIONS", "value": ""}]),
        running(args=["--default-not-ready-toleration-seconds=30"]),
        thing(nodeName="g1"),
        stored(thing(nodeName="r1")),
        custom("VolumeAttachment", {"nodeName": "r1"}, version="storage.k8s.io/v1"),
        custom("Endpoints", {"addresses": [{"nodeName": "r1"}]}, version="v1"),
    ],
)
def test_what_gives_a_pod_no_way_in_stays_quiet(obj):
    report = scan(*HEALTHY, obj)
    assert (codes(report), report.pools[0].verdict) == ([], "clean")


@pytest.mark.parametrize(
    "obj",
    [
        thing(nodeName="r1"),
        thing(nodeName="not-in-the-input"),
        workload("Deployment", "app", nodeName="not-in-the-input"),
        stored(thing(podTemplate={"spec": {"nodeName": "r1"}})),
        stored(thing(predictor={"nodeName": "r1", "containers": [{"name": "a"}]})),
        thing(values="agent:\n  nodeName: r1\n"),
        thing(patches=[{"op": "add", "path": "/spec/template/spec/nodeName", "value": "r1"}]),
    ],
)
def test_a_node_name_that_cannot_be_judged_is_named(obj):
    report = scan(*HEALTHY, obj)
    assert (codes(report), report.pools[0].verdict) == (["node-name-not-judged"], "unknown")
    assert result(report, "unauthorized-pod") == "notEvaluated"


def test_an_authorized_manifest_may_name_any_node():
    report = scan(*HEALTHY, workload("Deployment", "app", [], AUTHORIZED, nodeName="elsewhere"))
    assert (codes(report), report.pools[0].verdict) == ([], "clean")


@pytest.mark.parametrize(
    ("version", "kind", "spec"),
    [
        ("helm.crossplane.io", "Release", lambda n: {"forProvider": {"namespace": n, **LISTED}}),
        ("helm.m.crossplane.io", "Release", lambda n: {"forProvider": {"namespace": n, **LISTED}}),
        ("fleet.cattle.io", "HelmOp", lambda n: {"namespace": n, "helm": {"values": LISTED}}),
        ("fleet.cattle.io", "Bundle", lambda n: {"defaultNamespace": n, "helm": LISTED}),
        ("addons.cluster.x-k8s.io", "HelmChartProxy", lambda n: {"namespace": n, "a": LISTED}),
        ("helm.k0sproject.io", "Chart", lambda n: {"namespace": n, "values": LISTED}),
    ],
)
def test_other_releases_are_judged_in_their_target_namespace(version, kind, spec):
    def scanned(own, target):
        release = custom(kind, spec(target), own, f"{version}/v1")
        return scan(release, config={"pools": [BY_NAMESPACE]})

    assert found(scanned("pci-a", "shop")) == {"unauthorized-toleration high pci-a/app"}
    authorized = scanned("shop", "pci-a")
    assert (found(authorized), codes(authorized)) == (set(), ["chart-not-rendered"])


def test_a_bundle_whose_targets_choose_the_namespace_is_not_authorized():
    spec = {"namespace": "pci-a", "helm": LISTED, "targets": [{"namespace": "shop"}]}
    bundle = custom("Bundle", spec, "pci-a", "fleet.cattle.io/v1alpha1")
    assert "authorization-unknown" in codes(scan(bundle, config={"pools": [BY_NAMESPACE]}))


@pytest.mark.parametrize(
    "spec",
    [
        lambda name: {"namespace": name, **LISTED},
        lambda name: {"gateways": [{"targetNamespace": name, "k8s": LISTED}]},
        lambda name: {"namespace": name, "template": template([GUARD])},
    ],
    ids=["beside", "under", "template"],
)
@pytest.mark.parametrize("by", [{}, {"namespaces": [], "serviceAccounts": ["pci-*/*"]}], ids=str)
@pytest.mark.parametrize(
    ("own", "named", "verdict"),
    [
        ("pci-a", "pci-b", "clean"),
        ("pci-a", "shop", "unknown"),
        ("shop", "pci-a", "unknown"),
        ("shop", "ci", "exposed"),
    ],
)
def test_a_namespace_key_counts_as_well_as_the_holders(spec, by, own, named, verdict):
    pool = {key: value for key, value in (BY_NAMESPACE | by).items() if value}
    report = scan(*HEALTHY, custom("Thing", spec(named), own), config={"pools": [pool]})
    assert (report.pools[0].verdict, report.complete) == (verdict, True)
