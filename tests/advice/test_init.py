import pytest
import yaml

from auditor.kube.selectors import describe
from tests.support.drafts import CONTROL, ML, drafted, marks, node_pool, remarks, taint, tenant
from tests.support.objects import BLANKET, affinity, node, pod, term, workload
from tests.support.run import found

GROUP = "eks.amazonaws.com/nodegroup"
CONTROL_NODE = node("cp", {CONTROL["key"]: ""}, [CONTROL])
ML_NODE = node("n", {"dedicated": "ml"}, [ML])
TENANTS = [each for value in "abc" for each in tenant(value)]


def entries(text, key="pools"):
    return yaml.safe_load(text)[key]


def test_a_group_with_an_odd_node_an_agent_and_an_intruder():
    nodes = [
        node(f"gpu-{n}", {GROUP: "gpu", "image": "new" if n else "old"}, [ML] * bool(n))
        for n in range(30)
    ]
    text, (pool,), report = drafted(
        *nodes,
        node(
            "g1",
            {GROUP: "general"},
            [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}],
        ),
        pod("trainer", "gpu-1", [ML], namespace="ml"),
        pod("miner", "gpu-1", [BLANKET]),
        pod("drifter", "gpu-0"),
        pod("logs-a", "gpu-1", [BLANKET], namespace="logging", owner=("DaemonSet", "logs")),
    )
    assert (pool.name, describe(pool.node_selector), pool.namespaces) == (
        "ml",
        f"{GROUP}=gpu",
        ("ml",),
    )
    assert "1 of 30 nodes with this label lack the taint: gpu-0" in text
    assert found(report) == {
        "node-missing-taint high gpu-0",
        "unauthorized-pod critical shop/miner",
        "unauthorized-pod critical shop/drifter",
        "blanket-toleration high shop/miner",
    }
    assert {f.reason[:6] for f in report.findings if f.name == "logs"} == {"REVIEW"}


@pytest.mark.parametrize("account", ["default", "trainer"])
def test_a_blanket_application_is_not_authorized_along_with_its_neighbours(account):
    *_, report = drafted(
        node("n", {"dedicated": "ml"}, [ML]),
        pod("trainer", "n", [ML], serviceAccountName=account),
        pod("miner", "n", [BLANKET, ML]),
    )
    intruders = {f.name for f in report.open if f.rule == "unauthorized-pod"}
    assert intruders == ({"miner"} if account == "trainer" else {"miner", "trainer"})


def test_the_control_plane_catches_tenants():
    _, (pool,), report = drafted(
        node("cp", {CONTROL["key"]: ""}, [CONTROL]),
        node("g1"),
        pod("coredns", "g1", [CONTROL], namespace="kube-system"),
        pod("tenant", "g1", [CONTROL]),
    )
    assert (pool.name, found(report)) == (
        "control-plane",
        {"unauthorized-toleration high shop/tenant"},
    )


def test_several_groups_with_one_taint_are_one_pool():
    _, (pool,), _ = drafted(*(node(n, {GROUP: n}, [ML] * (n != "c")) for n in "abc"))
    assert describe(pool.node_selector) == f"{GROUP} In (a, b)"


def test_a_cluster_without_pools_and_odd_text():
    assert drafted(node("g1"))[1] == ()
    _, (pool,), _ = drafted(
        node("a\n- x: y", {"on": "y"}, [ML | {"value": "y"}]), node("b", {"on": "y"}), node("c")
    )
    assert describe(pool.node_selector) == "on=y"


def test_each_grant_names_all_that_it_authorizes():
    text, (pool,), _ = drafted(
        ML_NODE,
        node("g1"),
        *(pod(f"trainer-{n}", "n", [ML], namespace="ml") for n in range(15)),
        pod("export", "n", [ML], namespace="analytics"),
        pod("lurker", "g1", [BLANKET], namespace="analytics"),
        pod("harmless", "g1", namespace="analytics"),
    )
    assert pool.namespaces == ("analytics", "ml")
    assert marks(text)["analytics"] == (
        "analytics is granted for Pod analytics/export. That also authorizes Pod analytics/lurker."
    )
    assert marks(text)["ml"].count("Pod ml/trainer-") == 15


def test_what_ran_there_or_waits_for_the_pool_is_granted_and_a_copy_elsewhere_is_not():
    _, (pool,), report = drafted(
        ML_NODE,
        node("g1"),
        pod("done", "n", [ML], namespace="batch", phase="Succeeded"),
        workload("CronJob", "nightly", [ML], namespace="cron", nodeSelector={"dedicated": "ml"}),
        pod("copy", "g1", [ML]),
        pod("miner", "n", [BLANKET], namespace="gone", phase="Succeeded"),
    )
    assert pool.namespaces == ("batch", "cron")
    assert found(report) == {
        "unauthorized-toleration high shop/copy",
        "unauthorized-pod critical gone/miner",
    }


def test_a_pool_without_workloads_authorizes_no_label():
    labels = {"taint-auditor/pool": "ml", "taint-auditor/nobody": ""}
    *_, report = drafted(ML_NODE, node("g1"), pod("guesser", "g1", [ML], labels))
    assert found(report) == {"unauthorized-toleration high shop/guesser"}


@pytest.mark.parametrize("namespace", ["shop", "billing-system", "kube-tenant"])
@pytest.mark.parametrize("guard", [CONTROL, taint("CriticalAddonsOnly", "true"), ML])
def test_the_control_plane_is_for_system_namespaces(namespace, guard):
    text, (pool,), report = drafted(
        node("cp", {CONTROL["key"]: ""}, [guard]),
        node("g1"),
        pod("coredns", "cp", [guard], namespace="kube-system"),
        pod("web", "cp", [guard], namespace=namespace),
    )
    assert (pool.name, pool.namespaces) == ("control-plane", ("kube-system",))
    assert found(report, "unauthorized-pod") == {f"unauthorized-pod critical {namespace}/web"}
    assert marks(text)["not"].endswith(f"only for system namespaces: Pod {namespace}/web")


def test_openshifts_helpers_are_quiet_and_a_stranger_among_them_is_not():
    def there(name, **more):
        return pod(name, "cp", [BLANKET], namespace="openshift-etcd", **more)

    stock = [
        CONTROL_NODE,
        there("etcd-cp", mirror=True),
        there("installer-4-cp", phase="Succeeded", serviceAccountName="installer-sa"),
        there("installer-5-cp", serviceAccountName="installer-sa"),
        there("etcd-guard-cp"),
    ]
    text, (pool,), report = drafted(*stock)
    assert (pool.namespaces, found(report)) == (("openshift-etcd",), set())
    assert [e["name"] for e in entries(text, "exemptions")] == ["*-guard-*", "etcd", "installer-*"]
    assert found(drafted(*stock, there("miner"))[2]) == {
        "unauthorized-pod critical openshift-etcd/miner",
        "blanket-toleration high openshift-etcd/miner",
    }


@pytest.mark.parametrize("guard", [CONTROL, ML])
def test_a_label_that_spells_the_taint_counts_even_if_most_nodes_lost_it(guard):
    label = {guard["key"]: guard.get("value", "")}
    *_, report = drafted(node("a", label, [guard]), node("b", label), node("c", label), node("g"))
    assert found(report) == {"node-missing-taint high b", "node-missing-taint high c"}


@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        ("nvidia.com/gpu.present", ["nvidia.com/mig.config.state", "nvidia.com/gpu.product"]),
        ("nvidia.com/gpu.product", ["nvidia.com/gpu.deploy.driver", "nvidia.com/gpu.count", "zz"]),
        ("node-role.kubernetes.io/render", [GROUP, "zz"]),
        ("example.com/workload-type", [GROUP, "zz"]),
        (GROUP, ["zz"]),
        ("aa", ["feature.node.kubernetes.io/pci-10de", "karpenter.k8s.aws/instance-family"]),
        ("kubernetes.io/hostname", ["example.com/upgradeStatus", "example.com/ready"]),
    ],
)
def test_the_label_that_says_what_a_node_is_for(wanted, others):
    labels = dict.fromkeys([wanted, *others], "true")
    _, (pool,), _ = drafted(node("n", labels, [taint("nvidia.com/gpu")]), node("g1"))
    assert describe(pool.node_selector) == f"{wanted}=true"


@pytest.mark.parametrize(
    ("key", "value", "is_open"),
    [
        ("kubernetes.io/arch", "arm64", True),
        ("node.kubernetes.io/os", "windows", True),
        ("os", "Windows", True),
        ("kubernetes.azure.com/scalesetpriority", "spot", True),
        ("cloud.google.com/gke-spot", "true", True),
        ("cloud.google.com/gke-preemptible", "true", True),
        ("eks.amazonaws.com/capacityType", "SPOT", True),
        ("spotInstance", "", True),
        ("tenant", "spot", False),
        ("arch", "review-board", False),
        ("hotspot", "true", False),
    ],
)
def test_open_taints(key, value, is_open):
    guard = taint(key, value)
    text, pools, report = drafted(node("n", {"x": "y"}, [guard]), node("g"), pod("a", "n", [guard]))
    assert (len(pools), "taints" in yaml.safe_load(text)) == (not is_open, is_open)
    assert "Pod shop/a" in " ".join(remarks(text))
    assert not found(report, "taint-without-pool", "unauthorized-pod")


def test_an_open_taint_leaves_a_pool_with_its_key_alone():
    text, (pool,), _ = drafted(
        node("a", {}, [taint("spot")]), node("b", {"spot": "pci"}, [taint("spot", "pci")])
    )
    assert (entries(text, "taints"), pool.name) == ({"open": ["spot=:NoSchedule"]}, "pci")


def test_templates_give_pools_and_their_startup_taints_do_not():
    warming, cilium = taint("example.com/warming"), taint("node.cilium.io/agent-not-ready")
    text, (pool,), report = drafted(
        node_pool("general", startupTaints=[warming, cilium, ML]),
        node_pool("ml", {"team": "ml"}, taints=[ML]),
        node("g1", {"karpenter.sh/nodepool": "general"}, [warming]),
        node("g2", {}, [taint("example.com/csi-not-ready", "true")]),
        pod("web", "g1"),
    )
    assert (describe(pool.node_selector), pool.allow_empty) == ("team=ml", True)
    assert entries(text, "taints") == {
        "transient": ["example.com/csi-not-ready=true:NoSchedule", "example.com/warming:NoSchedule"]
    }
    assert {f.rule for f in report.open} <= {"spoofable-pool"}


def test_a_template_joins_the_pool_of_its_nodes():
    _, (pool,), report = drafted(
        ML_NODE,
        node_pool("good", {"dedicated": "ml"}, taints=[ML]),
        node_pool("bad", {"dedicated": "ml"}, startupTaints="${TAINTS}"),
    )
    assert pool.allow_empty
    assert found(report, "template-missing-taint") == {"template-missing-taint high bad"}
    assert not drafted(ML_NODE)[1][0].allow_empty


def test_a_template_that_cannot_be_told_is_named():
    text, pools, _ = drafted(node("g1"), node_pool("ml", taints="${TAINTS}"))
    assert not pools
    assert "REVIEW: NodePool ml may make a pool" in text


@pytest.mark.parametrize(
    "written", ["tenant={value}", "dedicated=team-{value}", "tenant.example.com/{value}"]
)
def test_tenants_become_a_family_that_seals_the_next_one(written):
    objects = [each for value in "abc" for each in tenant(value, written)]
    text, *_ = drafted(*objects)
    assert entries(text) == [
        {
            "name": "tenant-{value}",
            "forEach": "tenant",
            "taints": [f"{written}:NoSchedule"],
            "namespaces": ["team-{value}"],
        }
    ]
    later = tenant("d", written, namespace="team-a")
    *_, report = drafted(*objects, later=later)
    assert "unauthorized-pod critical team-a/app-d" in found(report)


def test_a_family_does_not_take_in_a_tenants_intruders():
    text, (_,), report = drafted(
        *TENANTS,
        *tenant("d", namespace="team-a"),
        pod("export", "node-b", [taint("tenant", "b")], namespace="analytics"),
    )
    assert found(report, "unauthorized-pod") == {
        "unauthorized-pod critical analytics/export",
        "unauthorized-pod critical team-a/app-d",
    }
    assert "analytics/export" in text
    assert "team-a/app-d" in text


def test_a_family_names_a_tenant_without_nodes_and_grants_what_all_share():
    shared = [pod(f"proxy-{v}", f"node-{v}", [taint("tenant", v)], namespace="mesh") for v in "abc"]
    early = workload("Deployment", "early", [taint("tenant", "z")], namespace="team-z")
    text, (family,), _ = drafted(*TENANTS, *shared, early)
    assert family.namespaces == ("team-{value}", "mesh")
    assert marks(text)["team-{value}"].endswith("also authorizes Deployment team-z/early.")


def test_values_that_are_no_tenant_stay_outside_the_family():
    text, pools, report = drafted(
        *TENANTS,
        *tenant("tenant-gpu", namespace="ml"),
        *tenant("d"),
        pod("miner", "node-d", [BLANKET], namespace="team-d", serviceAccountName="other"),
        node("general", {"tenant": "shared"}),
        pod("web", "general"),
        node("node-e", {"tenant": "e"}),
        pod("app", "node-e", namespace="team-e"),
    )
    assert [pool.name for pool in pools] == ["d", "own-tenant-gpu", "tenant-{value}"]
    (without,) = entries(text)[2]["nodeSelector"]["matchExpressions"]
    assert without["values"] == ["d", "shared", "tenant-gpu"]
    assert found(report) == {
        "node-missing-taint high node-e",
        "unauthorized-pod critical team-d/miner",
        "blanket-toleration high team-d/miner",
    }


@pytest.mark.parametrize(
    "objects",
    [
        [*TENANTS, *(tenant(v, namespace=f"team-{v}-dev")[1] for v in "abc")],
        [each for v in "abc" for each in tenant(v, "{value}")],
        [each for v, ns in zip("abc", "xyz", strict=True) for each in tenant(v, namespace=ns)],
    ],
    ids=["team-a-dev could be tenant a-dev's", "any key would be a tenant", "no pattern"],
)
def test_plain_pools_where_a_family_would_be_wrong(objects):
    _, pools, report = drafted(*objects)
    assert ([pool.name for pool in pools], found(report)) == (["a", "b", "c"], set())


def test_two_families_get_names_that_cannot_meet():
    more = [each for v in "xyz" for each in tenant(v, "id={value}", label="tenant-id")]
    _, pools, _ = drafted(*TENANTS, *more)
    assert [pool.name for pool in pools] == ["tenant-id-{value}", "tenant2-{value}"]


@pytest.mark.parametrize(
    ("tolerations", "spec", "pools"),
    [
        ([BLANKET], {}, None),
        ([{"key": "tenant", "operator": "Exists"}], {}, ["tenant-{value}"]),
        ([taint("tenant", v) for v in "abc"], {}, ["tenant-{value}"]),
        ([taint("tenant", "b")], {}, ["tenant-b"]),
        ([BLANKET], {"nodeSelector": {"tenant": "b", "dedicated": "no"}}, ["tenant-b"]),
        ([BLANKET], {"affinity": affinity(term("tenant", "DoesNotExist"))}, ["ml"]),
    ],
)
def test_an_agent_is_let_into_the_family_unless_it_is_for_some_tenants(tolerations, spec, pools):
    agent = workload("DaemonSet", "logs", tolerations, namespace="logging", **spec)
    text, _, report = drafted(*TENANTS, ML_NODE, agent)
    assert [entry.get("pools") for entry in entries(text, "exemptions")] == [pools]
    assert not found(report)


def test_an_agent_known_by_its_pods_alone_covers_the_next_tenant():
    def agent(value):
        return pod(f"l-{value}", f"node-{value}", [BLANKET], owner=("DaemonSet", "logs"))

    *_, report = drafted(*TENANTS, agent("a"), later=[*tenant("d"), agent("d")])
    assert not found(report)


@pytest.mark.parametrize(
    ("kind", "nodes", "exempt"),
    [
        ("ExtendedDaemonSet", ["n"], True),
        ("Sensor", ["n", "g1"], True),
        ("Sensor", ["n"], False),
        ("Sensor", ["n", "n", "g1"], False),
    ],
)
def test_a_custom_agent_comes_with_a_hint_for_its_controller(kind, nodes, exempt):
    text, _, report = drafted(
        ML_NODE,
        node("g1"),
        *(pod(f"p{n}", on, [BLANKET], owner=(kind, "probe")) for n, on in enumerate(nodes)),
        workload("Deployment", "example-operator", namespace="ops", serviceAccountName="manager"),
    )
    assert bool(found(report)) != exempt
    assert yaml.safe_load(text).get("admission") == ({"controllers": []} if exempt else None)
    assert ("system:serviceaccount:ops:manager" in text) == exempt


def test_agents_in_kube_system_need_no_exemption():
    agent = workload("DaemonSet", "proxy", [BLANKET], namespace="kube-system")
    assert entries(drafted(ML_NODE, agent)[0], "exemptions") == []


@pytest.mark.parametrize(
    "odd", ["*", "{value}", "a\nrules: {}", "a\u2028b: c", "a\x85b: c", "\x1b[2J", "a\rb", "x/'#"]
)
def test_odd_names_stay_text_and_grant_nothing(odd):
    text, (pool,), _ = drafted(
        node(odd, {"dedicated": "ml", odd: odd}),
        ML_NODE,
        node_pool(odd, taints=odd),
        pod("a", "n", [ML], namespace=odd),
        pod("b", "n", [ML], serviceAccountName=odd),
        pod(odd, "n", [ML], namespace="ml"),
        pod("c", "n", [BLANKET], namespace="logs", owner=("DaemonSet", odd)),
        pod("d", "n", [BLANKET], namespace=odd, owner=("DaemonSet", "d")),
        pod("e", "n", [BLANKET], namespace="logs", owner=(f"DaemonSet{odd}", "e")),
    )
    assert list(yaml.safe_load(text)) == ["version", "draft", "pools", "exemptions"]
    assert (pool.namespaces, entries(text, "exemptions")) == (("ml",), [])
    assert text.replace("\n", "").isprintable()
