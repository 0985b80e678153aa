"""Where each tool's node groups get their labels and taints from."""

import random

import pytest

from auditor.kube.selectors import Requirement, values_to_try
from tests.support.objects import GUARD, POOL, RESTRICTED, listed, owned, stored, term
from tests.support.run import codes, found, only, result, scan, scan_paths, write
from tests.support.templates import FLAG, LABEL, karpenter, made, outcome, outcome_of, selecting

CAPI = "cluster.x-k8s.io/v1beta2"
ARGS = {"node-labels": "node-type=restricted"}
VAULT = selecting(LABEL, "In", "vault")
OTHER = {"key": "other", "effect": "NoSchedule"}
CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
RULE = "template-missing-taint"


def bootstrap(kind="KubeadmConfig", beside=None, **registration):
    spec = {"joinConfiguration": {"nodeRegistration": registration}, **(beside or {})}
    spec = spec if kind == "KubeadmConfig" else {"template": {"spec": spec}}
    return made(f"bootstrap.{CAPI}", kind, spec=spec)


def machines(kind, labels=None, ref=None, **spec):
    spec = {"bootstrap": {"configRef": {"name": "x"} if ref is None else ref}, **spec}
    if kind == "Machine":
        return made(CAPI, kind, spec=spec) | {"metadata": {"name": "m", "labels": labels}}
    return made(CAPI, kind, "m", spec={"template": {"metadata": {"labels": labels}, "spec": spec}})


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("MachinePool", "KubeadmConfig"),
        ("Machine", "KubeadmConfig"),
        ("MachineSet", "KubeadmConfigTemplate"),
        ("MachineDeployment", "KubeadmConfigTemplate"),
    ],
)
@pytest.mark.parametrize(
    ("registered", "own", "expected"),
    [
        ([], [], "failed"),
        ([GUARD], [], "passed"),
        ([], [GUARD], "unknown"),
        ([GUARD], [OTHER], "passed"),
        ([], [OTHER], "failed"),
    ],
)
def test_machines_get_taints_from_their_bootstrap_config(kind, config, registered, own, expected):
    group = machines(kind, {LABEL: "vault"}, taints=own)
    assert outcome(group, bootstrap(config, taints=registered), config=VAULT) == expected


@pytest.mark.parametrize(
    ("ref", "cause"),
    [
        ({"name": "y"}, "the input has no KubeadmConfig 'y'"),
        ({"kind": "EKSConfig", "name": "x"}, "up to EKSConfig 'x'"),
        ({}, "it names no bootstrap config"),
    ],
)
def test_a_machine_pool_without_its_kubeadm_config_is_unknown(ref, cause):
    report = scan(
        machines("MachinePool", ref=ref), bootstrap(kubeletExtraArgs=ARGS, taints=[GUARD])
    )
    assert outcome_of(report) == "unknown"
    assert cause in report.coverage.notes[0].message


def test_a_stored_machines_copy_of_an_old_config_is_no_template():
    current = bootstrap("KubeadmConfigTemplate", kubeletExtraArgs=ARGS, taints=[GUARD])
    old = stored(owned(bootstrap(kubeletExtraArgs=ARGS), "Machine", "m"))
    assert outcome(current, old, stored(owned(machines("Machine"), "MachineSet", "s"))) == "passed"
    pooled = stored(owned(bootstrap(kubeletExtraArgs=ARGS), "MachinePool", "m"))
    assert outcome(current, pooled) == "failed"


def test_files_that_use_one_name_each_mean_their_own_config():
    vault = machines("MachinePool", {LABEL: "vault"}), bootstrap(taints=[GUARD])
    files = write("a.json", listed(vault)), write("b.json", listed([bootstrap()]))
    assert outcome_of(scan_paths(*files, config=VAULT)) == "passed"
    apart = write("c.json", vault[0]), files[1]
    assert outcome_of(scan_paths(*apart, config=VAULT)) == "failed"


def test_a_single_machine_may_be_a_control_plane():
    config = bootstrap() | {"spec": {"initConfiguration": {"nodeRegistration": {"taints": []}}}}
    assert result(scan(machines("Machine"), config), "control-plane-untainted") == "failed"


@pytest.mark.parametrize(
    ("entry", "shared", "expected"),
    [
        ({}, [], "failed"),
        ({}, [GUARD], "passed"),
        ({"variables": {"overrides": [{"name": "workerConfig", "value": {}}]}}, [GUARD], "failed"),
        ({"taints": [GUARD]}, [], "unknown"),
    ],
)
def test_a_topologys_machine_pools(entry, shared, expected):
    variables = [
        {"name": "clusterConfig", "value": {}},
        {"name": "workerConfig", "value": {"taints": shared}},
    ]
    pools = [{"name": "mp", "metadata": {"labels": {LABEL: "vault"}}, **entry}]
    topology = {"variables": variables, "workers": {"machinePools": pools}}
    assert outcome(made(CAPI, "Cluster", spec={"topology": topology}), config=VAULT) == expected


@pytest.mark.parametrize("machine", [{"taints": [CONTROL_PLANE]}, {"spec": {"taints": [OTHER]}}])
@pytest.mark.parametrize(("taints", "expected"), [([], "notEvaluated"), (None, "passed")])
def test_a_control_plane_that_relies_on_its_machines_taints(machine, taints, expected):
    config = {"joinConfiguration": {"nodeRegistration": {"taints": taints}}}
    spec = {"machineTemplate": machine, "kubeadmConfigSpec": config}
    report = scan(made(f"controlplane.{CAPI}", "KubeadmControlPlane", spec=spec))
    assert result(report, "control-plane-untainted") == expected


@pytest.mark.parametrize(
    ("beside", "args", "expected"),
    [
        ({"files": [{"content": '{"registerWithTaints": []}'}]}, ARGS, "unknown"),
        ({"files": [{"content": '{"registerWithTaints": []}'}]}, {}, "outside"),
        ({"files": [{"content": '{"maxPods": 30}'}]}, ARGS, "failed"),
        ({"preKubeadmCommands": ["echo --node-labels=node-type=$TYPE >> env"]}, {}, "unknown"),
        ({"preKubeadmCommands": ["echo --node-labels=rack=$RACK >> env"]}, {}, "outside"),
    ],
)
def test_what_a_script_or_a_file_sets_is_unknown(beside, args, expected):
    assert outcome(bootstrap(beside=beside, kubeletExtraArgs=args)) == expected


def kubeadm(kind="JoinConfiguration", **registration):
    return made("kubeadm.k8s.io/v1beta4", kind, nodeRegistration=registration)


def kubelet_config(*taints):
    return made("kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", registerWithTaints=taints)


INIT, WORKER = kubeadm("InitConfiguration"), kubeadm(kubeletExtraArgs=ARGS)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([INIT, WORKER, kubelet_config(GUARD)], "passed"),
        ([INIT, WORKER, kubelet_config(OTHER)], "failed"),
        ([INIT, kubeadm(kubeletExtraArgs=ARGS, taints=[OTHER]), kubelet_config(GUARD)], "failed"),
        ([kubeadm("InitConfiguration", kubeletExtraArgs=ARGS), kubelet_config(GUARD)], "passed"),
        ([WORKER, kubelet_config(GUARD)], "unknown"),
        ([WORKER, kubelet_config(OTHER)], "failed"),
        ([kubelet_config(OTHER)], "unknown"),
        ([karpenter(RESTRICTED, taints=[GUARD]), kubelet_config()], "passed"),
    ],
)
def test_register_with_taints(objects, expected):
    assert outcome(*objects) == expected


def test_a_fix_names_the_argument_that_overrides_the_list():
    report = scan(kubeadm(kubeletExtraArgs=ARGS | {"register-with-taints": "a:NoSchedule"}))
    assert "to nodeRegistration.kubeletExtraArgs.register-with-taints in" in only(report, RULE).fix


def eksctl(field, **group):
    config = made("eksctl.io/v1alpha5", "ClusterConfig", **{field: [{"name": "ng", **group}]})
    return config | {"metadata": {"name": "prod", "region": "eu-west-1"}}


MANAGED, UNMANAGED = "managedNodeGroups", "nodeGroups"
CAPACITY, TYPE = "eks.amazonaws.com/capacityType", "node.kubernetes.io/instance-type"


@pytest.mark.parametrize(
    ("field", "group", "key", "value", "expected"),
    [
        (MANAGED, {"spot": True}, CAPACITY, "SPOT", "failed"),
        (MANAGED, {"spot": True, "taints": [GUARD]}, CAPACITY, "SPOT", "passed"),
        (MANAGED, {}, CAPACITY, "SPOT", "outside"),
        (MANAGED, {}, CAPACITY, "ON_DEMAND", "failed"),
        (MANAGED, {"spot": "${SPOT}"}, CAPACITY, "ON_DEMAND", "unknown"),
        (UNMANAGED, {}, CAPACITY, "ON_DEMAND", "outside"),
        (UNMANAGED, {}, "node-lifecycle", "on-demand", "failed"),
        (
            UNMANAGED,
            {"instancesDistribution": {"maxPrice": 1}},
            "node-lifecycle",
            "spot",
            "unknown",
        ),
        (MANAGED, {}, "eks.amazonaws.com/nodegroup-image", "ami-1", "unknown"),
        (MANAGED, {}, "alpha.eksctl.io/cluster-name", "prod", "failed"),
        (MANAGED, {}, "topology.kubernetes.io/region", "us-east-1", "outside"),
        (MANAGED, {}, "topology.k8s.aws/zone-id", "euw1-az1", "unknown"),
        (MANAGED, {"availabilityZones": ["a"]}, "topology.kubernetes.io/zone", "a", "failed"),
        (MANAGED, {"instanceTypes": ["m5.large", "g5.xlarge"]}, TYPE, "g5.xlarge", "failed"),
        (UNMANAGED, {"instanceType": "m5.large"}, TYPE, "g5.xlarge", "outside"),
        (UNMANAGED, {"instanceType": "mixed"}, TYPE, "g5.xlarge", "unknown"),
    ],
)
def test_labels_that_eks_implies(field, group, key, value, expected):
    assert outcome(eksctl(field, **group), config=selecting(key, "In", value)) == expected


OWN_SCRIPT = 'bootstrap.sh c --kubelet-extra-args "--node-labels=${NODE_LABELS} %s"'


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ({"kubeletExtraConfig": {"registerWithTaints": [GUARD]}}, "passed"),
        ({"kubeletExtraConfig": {"registerWithTaints": [GUARD]}, "taints": [OTHER]}, "failed"),
        ({"overrideBootstrapCommand": OWN_SCRIPT % f"--register-with-taints={FLAG}"}, "unknown"),
        ({"overrideBootstrapCommand": OWN_SCRIPT % ""}, "failed"),
        ({"overrideBootstrapCommand": OWN_SCRIPT % "", "taints": [GUARD]}, "unknown"),
        (
            {
                "overrideBootstrapCommand": OWN_SCRIPT % "--register-with-taints=${NODE_TAINTS}",
                "taints": [GUARD],
            },
            "passed",
        ),
    ],
)
def test_an_unmanaged_groups_kubelet(group, expected):
    assert outcome(eksctl(UNMANAGED, labels=RESTRICTED, **group)) == expected


def test_a_script_that_passes_on_the_groups_labels_adds_none():
    assert outcome(eksctl(UNMANAGED, overrideBootstrapCommand=OWN_SCRIPT % "")) == "outside"


GPUS = "karpenter.k8s.aws/instance-gpu-count"


@pytest.mark.parametrize(
    ("required", "selected", "expected"),
    [
        (("Gte", "2"), ("In", "2"), "failed"),
        (("Gte", "2"), ("In", "1"), "outside"),
        (("Gt", "2"), ("In", "2"), "outside"),
        (("Lte", "2"), ("In", "2"), "failed"),
        (("Lte", "2"), ("In", "3"), "outside"),
        (("Lt", "2"), ("In", "2"), "outside"),
        (("Gt", "2"), ("Exists",), "failed"),
        (("Lt", "2"), ("Exists",), "failed"),
        (("Gte", "1"), ("NotIn", "1", "2"), "failed"),
        (("Gte", "1"), ("DoesNotExist",), "outside"),
        (("DoesNotExist",), ("Exists",), "outside"),
        (("Gte", "${GPUS}"), ("In", "2"), "unknown"),
        (("Gte", "many"), ("In", "2"), "unknown"),
        (("AtLeast", "1"), ("In", "2"), "unknown"),
    ],
)
def test_karpenters_bounds(required, selected, expected):
    pool = karpenter(requirements=term(GPUS, *required)["matchExpressions"])
    assert outcome(pool, config=selecting(GPUS, *selected)) == expected


def test_the_values_to_try_find_any_that_fits():
    rng, fitted = random.Random(1), 0
    every = [None, "any", "word", *map(str, range(12))]
    for _ in range(2000):
        selector = tuple(
            Requirement("k", operator, tuple(rng.sample(["any", *"0123456"], count)))
            for operator, count in rng.choices(
                [("In", 3), ("NotIn", 3), ("Gt", 1), ("Lt", 1), ("Exists", 0)], k=3
            )
        )
        tried, possible = (
            any(all(requirement.holds(value) for requirement in selector) for value in values)
            for values in (values_to_try(selector), every)
        )
        assert tried == possible, selector
        fitted += possible
    assert 500 < fitted < 1500


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("karpenter.sh/capacity-type", "unknown"),
        ("karpenter.k8s.aws/instance-category", "unknown"),
        ("karpenter.azure.com/sku-family", "unknown"),
        ("eks.amazonaws.com/instance-family", "unknown"),
        ("cloud.example.com/size", "unknown"),
        ("cloud.example.com/nodeclass", "failed"),
        ("eks.amazonaws.com/nodegroup", "outside"),
        ("team", "outside"),
    ],
)
def test_a_well_known_label_that_a_node_pool_leaves_open(key, expected):
    node_class = {"group": "cloud.example.com", "kind": "NodeClass", "name": "g"}
    assert outcome(karpenter(nodeClassRef=node_class), config=selecting(key, "In", "g")) == expected


def machine_set(**spec):
    return made("machine.openshift.io/v1beta1", "MachineSet", spec={"template": spec})


def test_a_machine_set_labels_its_nodes_in_the_machines_spec():
    labelled = {"metadata": {"labels": RESTRICTED}}
    assert found(scan(machine_set(spec=labelled)), RULE) == {f"{RULE} high default/x"}
    assert outcome(machine_set(spec=labelled | {"taints": [GUARD]})) == "passed"
    assert outcome(machine_set(**labelled)) == "outside"


def instance_group(role="Node", **spec):
    group = made("kops.k8s.io/v1alpha2", "InstanceGroup", spec={"role": role, **spec})
    return group | {"metadata": {"name": "ig", "labels": {"kops.k8s.io/cluster": "prod"}}}


def kops_cluster(name="prod", **spec):
    return made("kops.k8s.io/v1alpha2", "Cluster", name, spec=spec)


LABELLED = instance_group(nodeLabels=RESTRICTED)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([LABELLED], "failed"),
        ([instance_group(nodeLabels=RESTRICTED, taints=[FLAG])], "passed"),
        ([instance_group(nodeLabels=RESTRICTED, taints="${TAINTS}")], "unknown"),
        ([instance_group(kubelet={"nodeLabels": RESTRICTED, "taints": [FLAG]})], "passed"),
        ([LABELLED, kops_cluster(kubelet={"taints": [FLAG]})], "passed"),
        ([LABELLED, kops_cluster("test", kubelet={"taints": [FLAG]})], "failed"),
        ([LABELLED, kops_cluster(masterKubelet={"taints": [FLAG]})], "failed"),
        ([instance_group(), kops_cluster(kubelet={"nodeLabels": RESTRICTED})], "failed"),
        ([instance_group("Master"), kops_cluster(kubelet={"nodeLabels": RESTRICTED})], "outside"),
        ([instance_group(), instance_group("Bastion", nodeLabels=RESTRICTED)], "outside"),
    ],
)
def test_instance_groups(objects, expected):
    assert outcome(*objects) == expected


def test_kops_adds_labels_and_taints_of_its_own():
    by_name = selecting("kops.k8s.io/instancegroup", "In", "ig")
    assert outcome(instance_group(), config=by_name) == "failed"
    report = scan(instance_group("Master", taints=[FLAG]))
    assert (report.findings, result(report, "control-plane-untainted")) == ([], "passed")
    gpu = instance_group(nodeLabels=RESTRICTED, containerd={"nvidiaGPU": {"enabled": True}})
    assert outcome(gpu, config={"pools": [POOL | {"taints": ["nvidia.com/gpu:NoSchedule"]}]}) == (
        "unknown"
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda key: kubeadm(kubeletExtraArgs={"node-labels": f"{key}=vault"}, taints=[GUARD]),
        lambda key: bootstrap(kubeletExtraArgs={"node-labels": f"{key}=vault"}, taints=[GUARD]),
        lambda key: eksctl(MANAGED, labels={key: "vault"}, taints=[GUARD]),
    ],
)
def test_a_label_that_the_kubelet_refuses(make):
    report = scan(make(LABEL), config=VAULT)
    (note,) = report.coverage.notes
    assert (note.code, note.pools) == ("template-label-refused", ("restricted",))
    assert f"cannot work: a kubelet refuses to start with {LABEL} in" in note.message
    assert result(report, RULE) == "notEvaluated"

    good = karpenter({LABEL: "vault"}, taints=[GUARD])
    report = scan(good, make("node-role.kubernetes.io/db"), config=VAULT)
    assert (codes(report), result(report, RULE)) == (["template-label-refused"], "passed")
    assert codes(scan(good, make("node.kubernetes.io/role"), config=VAULT)) == []
