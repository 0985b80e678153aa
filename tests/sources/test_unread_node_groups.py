"""Kinds without a reader that may make nodes are named, and bystanders are not."""

import pytest
import yaml

from tests.support.objects import GUARD, POOL, RESTRICTED, guarded, node, pod, stored, term
from tests.support.run import codes, result, scan, scan_paths, shared, write
from tests.support.templates import FLAG, LABEL, karpenter, made, outcome, selecting

CODE, RULE = "node-group-not-judged", "template-missing-taint"
GOOD = karpenter(RESTRICTED, taints=[GUARD])
EXPRESSIONS = term("node-type", "In", "restricted")["matchExpressions"]


def custom(spec, kind="NodeGroup", version="example.com/v1"):
    return made(version, kind, spec=spec)


def in_config_map(text):
    return made("v1", "ConfigMap", data={"file": text})


def patching(argument, **value):
    patch = {"op": "add", "path": f"/spec/kubeletExtraArgs/{argument}", **value}
    spec = {"patches": [{"definitions": [{"jsonPatches": [patch]}]}]}
    return custom(spec, "ClusterClass", "cluster.x-k8s.io/v1beta1")


@pytest.mark.parametrize(
    "obj",
    [
        custom({"forProvider": {"labels": RESTRICTED}}),
        custom({"workers": [{"nodeLabels": RESTRICTED}]}),
        custom({"agentConfig": {"nodeLabels": ["a=b", "node-type=restricted"]}}),
        custom({"labels": [{"key": "node-type", "value": "restricted"}]}),
        custom({"labels": {"node-type": "${TYPE}"}}),
        custom({"args": {"node-labels": "a=b,node-type=restricted"}}),
        custom({"args": [{"name": "node-labels", "value": "node-type=restricted"}]}),
        custom({"template": {"metadata": {"labels": RESTRICTED}}}),
        custom({"requirements": EXPRESSIONS}, "Provisioner", "karpenter.sh/v1alpha5"),
        custom({"userData": "bootstrap.sh '--node-labels=node-type=restricted'"}),
        custom({"taints": [GUARD]}),
        custom({"taints": []}),
        custom({"nodeConfig": [{"taint": [GUARD]}]}),
        custom({"nodeTaints": [FLAG]}),
        custom({"userData": f"bootstrap.sh --register-with-taints={FLAG}"}),
        custom({"config": "kubelet:\n  registerWithTaints:\n  - {key: a}\n"}),
        custom({"config": "{{ if .gpu }}\ntaints:\n- {key: a}\n{{ end }}"}),
        custom({"patches": [{"op": "add", "path": "/spec/taints/-", "valueFrom": {}}]}),
        stored(custom({"values": {"taints": [GUARD]}}, "HelmRelease", "helm.toolkit.fluxcd.io/v2")),
        custom({"taints": [GUARD]}, "NodeClaim", "karpenter.sh/v1"),
        in_config_map(yaml.safe_dump(karpenter(requirements=EXPRESSIONS))),
        in_config_map(yaml.safe_dump(karpenter(RESTRICTED))),
        in_config_map(yaml.safe_dump(karpenter(RESTRICTED)) + "note: {{ .a }}-b\n"),
        custom({"userData": '[settings.kubernetes.node-labels]\n"node-type" = "restricted"\n'}),
        custom({"userData": "[settings.kubernetes]\nnode-labels.node-type = 'restricted'\n"}),
        custom({"userData": '[settings.kubernetes.node-taints]\na = ["b:NoSchedule"]\n'}),
        patching("node-labels", value="a=b,node-type=restricted"),
        patching("node-labels", valueFrom={"template": "node-type={{ .type }}"}),
        patching("node-labels", valueFrom={"variable": "labels"}),
        patching("nodeLabels/node-type", value="restricted"),
        patching("register-with-taints", valueFrom={"variable": "extra"}),
    ],
)
def test_what_may_make_nodes_is_named(obj):
    report = scan(GOOD, obj)
    assert (codes(report), result(report, RULE)) == ([CODE], "notEvaluated")
    assert f"{obj['kind']} x (dump.json" in report.coverage.notes[0].message


@pytest.mark.parametrize(
    "obj",
    [
        custom({"nodeSelector": RESTRICTED}),
        in_config_map(yaml.safe_dump(karpenter({"node-type": "general"}))),
        in_config_map(yaml.safe_dump({"static_configs": [{"labels": RESTRICTED}]})),
        custom({"userData": '[settings.kubernetes.node-labels]\n"node-type" = "general"\n'}),
        patching("node-labels", valueFrom={"template": "team={{ .team }}"}),
        custom({"selector": {"matchLabels": RESTRICTED}}),
        custom({"nodeSelector": {"labels": RESTRICTED}}),
        custom({"matchLabels": RESTRICTED}),
        custom({"affinity": {"nodeAffinity": {"requirements": EXPRESSIONS}}}),
        custom({"labels": {"node-type": "general"}}),
        custom({"podLabels": RESTRICTED, "service": {"labels": RESTRICTED}}),
        custom({"template": {"metadata": {"labels": RESTRICTED}, "spec": {"containers": []}}}),
        custom({}) | {"metadata": {"name": "x", "labels": RESTRICTED}},
        custom({}) | {"status": {"taints": [GUARD], "labels": RESTRICTED}},
        custom({"nodeTaintsPolicy": "Honor", "excludedTaints": ["a"], "taint": True}),
        custom({"variables": [{"schema": {"properties": {"taints": {"type": "array"}}}}]}),
        custom({"description": "Mind the taints: they keep pods out."}),
        custom(
            {"taints": {"type": "array"}}, "CustomResourceDefinition", "apiextensions.k8s.io/v1"
        ),
        custom({"devices": [{"taints": [GUARD]}]}, "ResourceSlice", "resource.k8s.io/v1"),
        custom({"taints": [GUARD]}, "ManagedCluster", "cluster.open-cluster-management.io/v1"),
        custom({"rules": [{"labels": RESTRICTED}]}, "PrometheusRule", "monitoring.coreos.com/v1"),
        stored(custom({"taints": [GUARD]}, "NodeClaim", "karpenter.sh/v1")),
        stored(custom({"taints": [GUARD]}, "Machine", "machine.openshift.io/v1beta1")),
    ],
)
def test_a_bystander_is_not(obj):
    report = scan(GOOD, obj)
    assert (codes(report), result(report, RULE)) == ([], "passed")


@pytest.mark.parametrize(
    ("settings", "group", "expected"),
    [
        ({"node-labels": RESTRICTED}, {}, "unknown"),
        ({"node-labels": {"team": "a"}}, {}, "outside"),
        ({"node-taints": {"a": "b:NoSchedule"}}, {"labels": RESTRICTED}, "unknown"),
        ({"max-pods": 20}, {"labels": RESTRICTED}, "failed"),
    ],
)
def test_bottlerockets_settings_in_eksctl(settings, group, expected):
    group = group | {"name": "a", "bottlerocket": {"settings": {"kubernetes": settings}}}
    assert outcome(made("eksctl.io/v1alpha5", "ClusterConfig", nodeGroups=[group])) == expected


def test_helm_values_that_have_a_kind_are_no_object():
    values = write("values.yaml", "kind: Agent\ntaints: [a]\n")
    assert CODE not in codes(scan_paths(values, write("pool.json", GOOD)))


def test_deeply_nested_arguments_are_each_read_once():
    value = {"taints": [GUARD]}
    for _ in range(60):
        value = {"name": "inner", "value": value}
    assert codes(scan(custom(value))) == [CODE]


def test_an_objects_own_label_counts_if_only_nodes_have_it():
    host = custom({}) | {"metadata": {"name": "x", "labels": {LABEL: "vault"}}}
    assert codes(scan(host, config=selecting(LABEL, "Exists"))) == [CODE]


@pytest.mark.parametrize(
    ("spec", "unknown"),
    [
        ({}, set()),
        ({"labels": RESTRICTED, "taints": [GUARD]}, {"restricted", "named"}),
        ({"taints": [GUARD]}, {"restricted", "vault", "named"}),
    ],
)
def test_the_pools_that_it_may_concern_are_not_clean(spec, unknown):
    others = {"vault": {LABEL: "vault"}, "named": {"eks.amazonaws.com/nodegroup": "db"}}
    pools = [POOL | {"name": k, "nodeSelector": {"matchLabels": v}} for k, v in others.items()]
    nodes = [node(name, labels, [GUARD]) for name, labels in others.items()]
    cluster = guarded(), node("plain"), *nodes, stored(pod("web", on="plain"))
    report = scan(*cluster, custom(spec), config={"pools": [POOL, *pools]})
    assert {pool.name: pool.verdict for pool in report.pools} == {
        name: "unknown" if name in unknown else "clean" for name in ("restricted", *others)
    }


@pytest.mark.parametrize(
    ("kind", "expected"), [("NodeGroup", "passed"), ("RKE2ControlPlane", "notEvaluated")]
)
def test_only_a_control_plane_bears_on_the_control_planes_rules(kind, expected):
    init = made("kubeadm.k8s.io/v1beta4", "InitConfiguration")
    report = scan(init, custom({"nodeTaints": []}, kind))
    assert result(report, "control-plane-untainted") == expected


def test_the_note_has_its_line():
    text = "# groups\n\napiVersion: a.example/v1\nkind: Group\nmetadata: {name: db}\ntaints: []\n"
    (note,) = scan_paths(write("groups.yaml", text)).coverage.notes
    assert "taints in a kind that is not judged: Group db (groups.yaml:3)." in note.message


@pytest.mark.parametrize("folder", ["dumps/sonobuoy-kind", "dumps/troubleshoot-k3s", "manifests"])
def test_public_files_hold_none(folder):
    config = selecting("kubernetes.io/os", "In", "linux")
    assert CODE not in codes(scan_paths(shared(f"real/{folder}"), config=config))
