"""What a cloud, a distribution or a webhook adds to pods and nodes, and what makes neither."""

import json

import pytest
import yaml

from tests.support.drafts import node_pool
from tests.support.objects import AUTHORIZED, BLANKET, GUARD, POOL, guarded, node, pod, workload
from tests.support.proven import from_server, namespace, running
from tests.support.run import codes, found, only, result, scan
from tests.support.wrappers import custom

CLUSTER = [guarded(), node("g1"), pod("ledger", "r1", [GUARD], AUTHORIZED)]
CLASS = "cloud.google.com/compute-class"


def selecting(key, value, taint="reserved=a:NoSchedule"):
    pool = {"name": "a", "nodeSelector": {"matchLabels": {key: value}}, "taints": [taint]}
    return {"pools": [pool | {"namespaces": ["pay"]}]}


SECURE = selecting(CLASS, "secure", f"{CLASS}=secure:NoSchedule")


@pytest.mark.parametrize("spell", [str.title, str.upper, lambda key: key.replace("k", "\u212a")])
def test_a_namespaces_default_tolerations_are_read_in_any_case(spell):
    text = json.dumps([{spell(key): value for key, value in GUARD.items()}])
    shop = namespace("shop", {"scheduler.alpha.kubernetes.io/defaultTolerations": text})
    report = scan(*CLUSTER, shop, workload("Deployment", "cart"))
    assert (found(report), report.complete) == ({"unauthorized-toleration high shop/cart"}, True)


@pytest.mark.parametrize("domain", ["scheduler.alpha.kubernetes.io", "openshift.io"])
def test_a_namespaces_node_selector_confines_unless_its_pods_lack_it(domain):
    pay = namespace("pay", {f"{domain}/node-selector": "node-type = restricted"})
    objects = [
        guarded(),
        node("g1"),
        pay,
        workload("Job", "a", [GUARD], AUTHORIZED, namespace="pay"),
    ]
    config = {"pools": [POOL | {"confine": True}]}
    assert result(scan(*objects, config=config), "pod-not-confined") == "passed"
    without = pod("b", "g1", namespace="pay")
    assert result(scan(*objects, without, config=config), "pod-not-confined") == "failed"


def test_a_workload_that_selects_a_compute_class_tolerates_its_taint():
    by_selector = workload("Deployment", "cart", nodeSelector={CLASS: "secure"})
    by_default = workload("Deployment", "search", namespace="web")
    other = workload("Deployment", "other", namespace="web", nodeSelector={CLASS: "cheap"})
    web = namespace("web", labels={"cloud.google.com/default-compute-class": "secure"})
    report = scan(by_selector, by_default, other, web, config=SECURE)
    assert {(f.name, f.route, f.blocked_by_enforcement) for f in report.findings} == {
        ("cart", "injected", True),
        ("search", "injected", True),
    }
    assert report.complete


def test_a_namespaces_default_class_can_leave_out_daemon_sets():
    shop = namespace(
        "shop", labels={"cloud.google.com/default-compute-class-non-daemonset": "secure"}
    )
    report = scan(shop, workload("Deployment", "cart"), workload("DaemonSet", "log"), config=SECURE)
    assert found(report) == {"unauthorized-toleration high shop/cart"}


def compute_class(name, **spec):
    spec = {"priorities": [{"machineFamily": "n2"}, {"nodepools": ["old"]}]} | spec
    return custom("ComputeClass", spec, "cloud.google.com/v1") | {"metadata": {"name": name}}


def test_a_compute_class_is_a_node_template():
    both = compute_class("secure"), compute_class("cheap")
    assert result(scan(*both, config=SECURE), "template-missing-taint") == "passed"
    labelled = compute_class("pay", nodePoolConfig={"nodeLabels": {"team": "pay"}})
    finding = only(scan(labelled, config=selecting("team", "pay")), "template-missing-taint")
    assert finding.evidence[0].path == "spec.nodePoolConfig.taints"


def mutating(expression):
    mutation = {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingAdmissionPolicy",
        "metadata": {"name": "place"},
        "spec": {"mutations": [mutation]},
    }


def test_a_mutating_policy_that_writes_tolerations_is_named_until_it_is_exempt():
    policy = mutating("[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: params.any}]")
    report = scan(*CLUSTER, policy)
    assert (result(report, "unauthorized-toleration"), codes(report)) == (
        "notEvaluated",
        ["mutating-policy"],
    )
    assert "MutatingAdmissionPolicy place" in report.pools[0].reasons[0]
    entry = {"rules": ["unauthorized-toleration"], "kind": policy["kind"], "name": "place"}
    exempt = scan(*CLUSTER, policy, config={"exemptions": [entry | {"reason": "Only spot"}]})
    assert exempt.pools[0].verdict == "clean"
    pinning = mutating("Object{spec: Object.spec{nodeName: 'r1'}}")
    assert codes(scan(*CLUSTER, pinning)) == ["mutating-policy"]
    assert not codes(scan(*CLUSTER, mutating("[JSONPatch{op: 'add', path: '/metadata/labels/a'}]")))


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "CronJob"])
@pytest.mark.parametrize("updated", [0, 1])
def test_the_next_pod_gets_what_the_running_ones_got(kind, updated):
    *templates, own = running(kind, "web", "g1")
    templates[0]["status"] = {"replicas": 1, "updatedReplicas": updated}
    own["spec"]["tolerations"] = [GUARD]
    report = scan(*CLUSTER, *map(from_server, [*templates, own]))
    finding = only(report, "unauthorized-toleration")
    # Only without a ReplicaSet or Job in between can a pod be of an older template.
    assert finding.blocked_by_enforcement == bool(updated or len(templates) > 1)
    assert ("delete pod" in finding.fix, report.complete) == (True, True)


def requiring(key, *values):
    return node_pool("general", requirements=[{"key": key, "operator": "In", "values": values}])


def outcome(config, *objects):
    report = scan(*objects, config=config)
    unknown = "template-unknown" in codes(report)
    return "unknown" if unknown else "failed" if found(report, "template-missing-taint") else "out"


CATEGORY, FAMILY, GPU = (
    f"karpenter.k8s.aws/instance-{n}" for n in ("category", "family", "gpu-name")
)
TYPE = "node.kubernetes.io/instance-type"


@pytest.mark.parametrize(
    ("allowed", "label", "expected"),
    [
        ((CATEGORY, "c", "m", "r"), (GPU, "t4"), "out"),
        ((CATEGORY, "c", "g"), (GPU, "t4"), "unknown"),
        ((CATEGORY, "c", "m"), (FAMILY, "g5"), "out"),
        ((CATEGORY, "c", "m"), (FAMILY, "m7g"), "unknown"),
        ((CATEGORY, "i"), (TYPE, "inf2.xlarge"), "out"),
        ((FAMILY, "m5", "c6i"), (CATEGORY, "g"), "out"),
        ((TYPE, "m5.large"), (GPU, "t4"), "out"),
        ((TYPE, "g5.xlarge"), (CATEGORY, "g"), "unknown"),
        ((TYPE, "Standard_NC6"), ("karpenter.azure.com/sku-gpu-name", "k80"), "unknown"),
        (("karpenter.azure.com/sku-family", "D"), ("karpenter.azure.com/sku-gpu-name", "a"), "out"),
        ((CATEGORY, "c"), ("kubernetes.azure.com/never-heard-of", "true"), "unknown"),
    ],
)
def test_what_a_node_pools_instances_imply(allowed, label, expected):
    assert outcome(selecting(*label), requiring(*allowed)) == expected


@pytest.mark.parametrize(
    ("specs", "expected"), [([{"fipsMode": "FIPS"}], "failed"), ([{}], "out"), ([], "unknown")]
)
def test_what_a_node_class_implies(specs, expected):
    ref = {"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "a"}
    classes = [
        custom("AKSNodeClass", spec, "karpenter.azure.com/v1beta1") | {"metadata": {"name": "a"}}
        for spec in specs
    ]
    config = selecting("kubernetes.azure.com/fips_enabled", "true")
    assert outcome(config, node_pool("a", nodeClassRef=ref), *classes) == expected


def test_a_node_that_runs_only_etcd_is_part_of_the_control_plane():
    report = scan(node("etcd-1", {"node-role.kubernetes.io/etcd": "true"}), node("g1"))
    assert only(report, "control-plane-untainted").name == "etcd-1"


def holding_a_pod(space, spell):
    data = {"pod.yaml": spell(pod("etcd", None, [BLANKET], phase=None, namespace=space))}
    metadata = {"name": "etcd-pod-2", "namespace": space}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


@pytest.mark.parametrize(
    "obj",
    [
        holding_a_pod("openshift-etcd", yaml.safe_dump),
        holding_a_pod("openshift-kube-apiserver", json.dumps),
        custom("ResourceFlavor", {"nodeTaints": [GUARD]}, "kueue.x-k8s.io/v1beta1"),
        custom(
            "MachineConfig",
            {"unit": "kubelet --register-with-taints=a=b:NoSchedule"},
            "machineconfiguration.openshift.io/v1",
        ),
    ],
    ids=lambda obj: obj["kind"],
)
def test_what_makes_no_pods_or_nodes_changes_nothing(obj):
    report = scan(*CLUSTER, obj)
    assert (report.pools[0].verdict, found(report), codes(report)) == ("clean", set(), [])


def test_another_configmaps_pod_is_still_judged():
    assert found(scan(holding_a_pod("airflow", yaml.safe_dump)))
