"""Node templates of every kind."""

import pytest

from tests.support.objects import GUARD, POOL, RESTRICTED, term
from tests.support.run import codes, result, scan
from tests.support.templates import FLAG, LABEL, karpenter, made

CONFIG = {
    "pools": [POOL, POOL | {"name": "vault", "nodeSelector": {"matchLabels": {LABEL: "vault"}}}]
}
DEFAULT = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
ARGS = {"node-labels": "a=b,node-type=restricted"}


def join(**registration):
    return made("kubeadm.k8s.io/v1beta4", "JoinConfiguration", nodeRegistration=registration)


def bootstrap(**registration):
    spec = {"template": {"spec": {"joinConfiguration": {"nodeRegistration": registration}}}}
    return made("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfigTemplate", spec=spec)


def machines(labels):
    template = {"metadata": {"labels": labels}, "spec": {"bootstrap": {"configRef": {"name": "x"}}}}
    return made("cluster.x-k8s.io/v1beta2", "MachineDeployment", "md", spec={"template": template})


def topology(control_plane, shared=None, override=None):
    group = {"name": "md-0", "metadata": {"labels": {LABEL: "vault"} if shared is not None else {}}}
    group["variables"] = {
        "overrides": [{"name": "workerConfig", "value": override}] if override else None
    }
    variables = [
        {"name": "clusterConfig", "value": {"controlPlane": control_plane}},
        {"name": "workerConfig", "value": shared},
    ]
    return made(
        "cluster.x-k8s.io/v1beta2",
        "Cluster",
        spec={"topology": {"variables": variables, "workers": {"machineDeployments": [group]}}},
    )


def control_plane(registration, template=False):
    spec = {"kubeadmConfigSpec": {"joinConfiguration": {"nodeRegistration": registration}}}
    kind = "KubeadmControlPlane" + "Template" * template
    return made(
        "controlplane.cluster.x-k8s.io/v1beta1",
        kind,
        spec={"template": {"spec": spec}} if template else spec,
    )


def eksctl(taints):
    return made(
        "eksctl.io/v1alpha5",
        "ClusterConfig",
        managedNodeGroups=[{"name": "ng", "labels": RESTRICTED, "taints": taints}],
    )


def choosing(*requirement):
    return karpenter(requirements=term("node-type", *requirement)["matchExpressions"])


@pytest.mark.parametrize(
    ("objects", "outcome"),
    [
        ([join(kubeletExtraArgs=ARGS)], "failed"),
        ([join(kubeletExtraArgs=ARGS, taints=[GUARD])], "passed"),
        ([join(kubeletExtraArgs=[{"name": k, "value": v} for k, v in ARGS.items()])], "failed"),
        ([join(kubeletExtraArgs=ARGS | {"register-with-taints": f"a:NoExecute,{FLAG}"})], "passed"),
        ([join(kubeletExtraArgs=ARGS | {"register-with-taints": "${TAINTS}"})], "unknown"),
        (
            [join(kubeletExtraArgs=ARGS | {"register-with-taints": "a:NoExecute"}, taints=[GUARD])],
            "failed",
        ),
        ([join(kubeletExtraArgs={"node-labels": "${LABELS}"})], "unknown"),
        ([bootstrap(), machines({LABEL: "vault"})], "failed"),
        ([bootstrap(taints=[GUARD]), machines({LABEL: "vault"})], "passed"),
        ([bootstrap(), machines(RESTRICTED)], "notEvaluated"),  # that label never reaches the Node
        ([machines({LABEL: "vault"})], "unknown"),
        ([topology({}, {})], "failed"),
        ([topology({}, {"taints": [GUARD]})], "passed"),
        ([topology({}, {"taints": [GUARD]}, {"taints": []})], "failed"),
        ([topology({}, {}, {"taints": [GUARD]})], "passed"),
        ([topology({}, {"taints": "${TAINTS}"})], "unknown"),
        ([karpenter(RESTRICTED, taints=[GUARD])], "passed"),
        ([karpenter(RESTRICTED, startupTaints=[GUARD])], "failed"),
        ([karpenter({"node-type": "${TYPE}"})], "unknown"),
        ([choosing("In", "general", "restricted")], "failed"),
        ([choosing("Exists")], "failed"),
        ([choosing("NotIn", "restricted")], "notEvaluated"),
        ([eksctl([GUARD])], "passed"),
        ([eksctl({GUARD["key"]: "only:NoSchedule"})], "passed"),
        ([eksctl({GUARD["key"]: ":NoSchedule"})], "failed"),
        ([eksctl(None)], "failed"),
    ],
)
def test_whether_the_next_node_is_born_protected(objects, outcome):
    report = scan(*objects, config=CONFIG)
    assert result(report, "template-missing-taint") == outcome.replace("unknown", "notEvaluated")
    assert ("template-unknown" in codes(report)) == (outcome == "unknown")


@pytest.mark.parametrize(
    "make",
    [
        topology,
        control_plane,
        lambda registration: control_plane(registration, template=True),
        lambda registration: join(**registration) | {"kind": "InitConfiguration"},
        lambda registration: join(**registration) | {"controlPlane": {}},
    ],
)
@pytest.mark.parametrize(
    ("declared", "rules"),
    [
        ({}, []),
        ({"taints": None}, []),
        ({"taints": []}, ["control-plane-untainted"]),
        ({"taints": [GUARD]}, ["default-taint-dropped"]),
        ({"taints": [GUARD, DEFAULT]}, []),
        (
            {"taints": [GUARD | {"effect": "PreferNoSchedule"}]},
            ["control-plane-untainted", "default-taint-dropped"],
        ),
    ],
)
def test_absent_empty_and_custom_control_plane_taints_differ(make, declared, rules):
    assert [finding.rule for finding in scan(make(declared)).findings] == rules


def test_a_finding_names_the_object_and_its_evidence_the_group():
    (finding,) = scan(eksctl([])).findings
    assert (finding.kind, finding.name) == ("ClusterConfig", "x")
    assert (finding.evidence[0].path, finding.evidence[0].value) == (
        "managedNodeGroups[0].taints",
        "ng: none",
    )


def test_a_namesake_from_another_group_is_no_template():
    report = scan(karpenter(RESTRICTED) | {"apiVersion": "hypershift.openshift.io/v1"})
    assert (report.findings, codes(report)) == ([], ["node-group-not-judged"])
