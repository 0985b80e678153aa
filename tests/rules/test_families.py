"""One entry makes a pool for each tenant."""

import json

import pytest

from tests.support.families import ANY_TENANT, FAMILY, guard, tenant_node
from tests.support.fixes import patched
from tests.support.objects import BLANKET, POOL, affinity, node, pod, term, workload
from tests.support.run import cli, codes, dump, found, only, result, scan, write

CONFIG = {"pools": [FAMILY]}
WHOLE = "tenant-{value}"
CLUSTER = (
    tenant_node("a"),
    tenant_node("b"),
    node("g1"),
    pod("app", "a1", [guard("a")], namespace="team-a"),
)


def verdicts(report):
    assert report.complete
    return {pool.name: pool.verdict for pool in report.pools}


def pools_of(report, rule="unauthorized-toleration"):
    return sorted(finding.pool for finding in report.open if finding.rule == rule)


def test_each_tenant_has_its_own_verdict():
    stray = pod("stray", "b1", [guard("b")], namespace="team-a")
    report = scan(*CLUSTER, stray, node("c1", {"tenant": "c"}), config=CONFIG)
    assert verdicts(report) == {
        "tenant-a": "clean",
        "tenant-b": "breached",
        "tenant-c": "exposed",
    }
    assert (pools_of(report, "spoofable-pool"), result(report, "pool-empty")) == ([WHOLE], "passed")


@pytest.mark.parametrize(
    "toleration", [ANY_TENANT, {"key": "tenant", "operator": "Gt", "value": "1"}]
)
def test_a_toleration_for_every_tenant_is_one_finding(toleration):
    app = workload("Deployment", "any", [toleration], namespace="team-a")
    report = scan(*CLUSTER, tenant_node("7"), app, config=CONFIG)
    finding = only(report, "unauthorized-toleration")
    assert (finding.pool, finding.blocked_by_enforcement) == (WHOLE, True)
    exposed = {pool.name for pool in report.pools if pool.findings == [finding.id]}
    assert exposed == {"tenant-7", *["tenant-b"] * (toleration == ANY_TENANT)}
    assert verdicts(report)["tenant-a"] == "clean"


def test_its_fix_keeps_the_workloads_own_tenant():
    app = workload("Deployment", "any", [ANY_TENANT], namespace="team-a")
    fix = only(scan(*CLUSTER, app, config=CONFIG), "unauthorized-toleration").fix
    assert patched(app, fix)["tolerations"] == [guard("a") | {"operator": "Equal"}]


@pytest.mark.parametrize(
    ("taint", "toleration"),
    [
        ("tenant={value}:NoSchedule", guard("z")),
        ("dedicated=team-{value}:NoSchedule", {"key": "dedicated", "value": "team-z"}),
        ("tenants.example/{value}:NoSchedule", {"key": "tenants.example/z", "operator": "Exists"}),
    ],
)
def test_a_toleration_names_a_tenant_that_has_no_nodes(taint, toleration):
    apps = [workload("Job", name, [toleration], namespace=f"team-{name}") for name in "az"]
    report = scan(*apps, config={"pools": [FAMILY | {"taints": [taint]}]})
    assert found(report) == {"unauthorized-toleration high team-a/a"}
    assert verdicts(report) == {WHOLE: "unknown", "tenant-z": "exposed"}


def test_a_label_that_no_node_has_is_no_pass():
    report = scan(node("g1"), pod("web", "g1"), config=CONFIG)
    assert (verdicts(report), pools_of(report, "pool-empty")) == ({WHOLE: "unknown"}, [WHOLE])


def test_a_node_that_lost_its_label_is_still_noticed():
    report = scan(*CLUSTER, node("c1", taints=[guard("c")]), pod("x", "c1"), config=CONFIG)
    assert (pools_of(report, "node-missing-label"), verdicts(report)["tenant-c"]) == (
        ["tenant-c"],
        "breached",
    )


def test_a_value_is_never_a_pattern():
    odd = [
        pod("p", "a.b1", [guard("a.b")], namespace="team-axb"),
        workload("Job", "star", [guard("*")]),
    ]
    report = scan(tenant_node("a.b"), tenant_node("A", 2), *CLUSTER, *odd, config=CONFIG)
    assert verdicts(report) == {
        "tenant-A": "clean",
        "tenant-a": "clean",
        "tenant-a.b": "breached",
        "tenant-b": "clean",
    }


def test_a_node_selector_narrows_it_and_a_pool_takes_its_own_value():
    narrowed = FAMILY | {"nodeSelector": {"matchLabels": {"tier": "paid"}}}
    own = POOL | {
        "name": "vip",
        "nodeSelector": {"matchLabels": {"tenant": "b"}},
        "taints": [guard("b")],
    }
    nodes = [
        node("a1", {"tenant": "a", "tier": "paid"}, [guard("a")]),
        node("f1", {"tenant": "free"}),
    ]
    nodes.append(node("b1", {"tenant": "b", "tier": "paid"}, [guard("b")]))
    report = scan(*nodes, pod("web", "f1"), config={"pools": [narrowed, own]})
    assert verdicts(report) == {"tenant-a": "clean", "vip": "clean"}


@pytest.mark.parametrize(
    ("pools", "spec", "barred"),
    [
        (["tenant-*"], {}, []),
        ([WHOLE], {}, []),
        (["tenant-?"], {}, [WHOLE]),
        (["tenant-a"], {}, [WHOLE]),
        (["tenant-a"], {"nodeSelector": {"tenant": "a"}}, []),
        (["tenant-a"], {"affinity": affinity(term("tenant", "In", "a", "z"))}, ["tenant-z"]),
        (["tenant-a"], {"affinity": affinity(term("tenant", "NotIn", "b"))}, [WHOLE]),
        (["tenant-a"], {"affinity": affinity(term("tenant", "DoesNotExist"))}, []),
    ],
)
def test_an_agent_must_be_let_into_future_tenants_too(pools, spec, barred):
    rules = ["blanket-toleration", "unauthorized-pod"]
    exemption = {"rules": rules, "namespace": "shop", "pools": pools, "reason": "x"}
    agent = workload("DaemonSet", "agent", [BLANKET], **spec)
    report = scan(*CLUSTER, agent, config=CONFIG | {"exemptions": [exemption]})
    assert (pools_of(report), report.complete) == (barred, True)
    if barred == [WHOLE]:
        assert (
            '{"key":"tenant","operator":"DoesNotExist"}'
            in only(report, "unauthorized-toleration").fix
        )


def test_a_node_template_makes_a_tenant_or_could_make_any():
    def node_pool(name, **template):
        spec = {"template": {"spec": {}} | template}
        return {
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": name},
            "spec": spec,
        }

    one = node_pool("one", metadata={"labels": {"tenant": "z"}})
    every = node_pool("every", spec={"requirements": [{"key": "tenant", "operator": "Exists"}]})
    report = scan(*CLUSTER, one, every, config=CONFIG)
    assert pools_of(report, "template-missing-taint") == ["tenant-z", WHOLE]
    assert set(verdicts(report).values()) == {"exposed"}


def test_a_bare_list_for_every_tenant_is_one_doubt():
    holder = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "x"}}
    report = scan(*CLUSTER, holder | {"spec": {"tolerations": [ANY_TENANT]}}, config=CONFIG)
    assert (codes(report), set(verdicts(report).values())) == (
        ["authorization-unknown"],
        {"unknown"},
    )


def test_explain_and_what_if_know_the_tenants():
    given = [dump(*CLUSTER), "--config", write("config.json", CONFIG)]
    assert "is authorized for tenant-a" in cli("explain", "app", *given, "--node=a1", code=0).stdout
    for name, nodes in {"tenant-b": ["b1"], WHOLE: ["a1", "b1"]}.items():
        done = cli("what-if", "x:NoExecute", *given, "--pool", name, "--format=json", code=0)
        assert json.loads(done.stdout)["nodes"] == nodes


def test_an_empty_value_makes_no_pool_without_a_name():
    nameless = node("n1", {"tenant": ""}, [guard("")])
    report = scan(*CLUSTER, nameless, config={"pools": [FAMILY | {"name": "{value}"}]})
    assert set(verdicts(report)) == {"a", "b"}
    assert only(report, "taint-without-pool").severity == "medium"


def test_a_node_that_a_tenants_own_pool_leaves_out_is_named():
    vip = POOL | {"name": "vip", "taints": [guard("vip")]}
    inside = node("v1", {"tenant": "vip", "node-type": "restricted"}, [guard("vip")])
    config = {"pools": [FAMILY, vip]}
    assert verdicts(scan(*CLUSTER, inside, config=config))["vip"] == "clean"
    report = scan(*CLUSTER, inside, node("v2", {"tenant": "vip"}), config=config)
    assert verdicts(report) == {"tenant-a": "clean", "tenant-b": "clean", "vip": "unknown"}
    assert "does not select v2" in report.pools[-1].reasons[0]


def test_a_namespace_that_only_looks_like_a_confined_tenants_is_named():
    config = {"pools": [FAMILY | {"confine": True}]}
    assert "tenant-without-nodes" not in codes(scan(*CLUSTER, config=config))
    report = scan(*CLUSTER, pod("portal", "g1", namespace="team-platform"), config=config)
    (note,) = (note for note in report.coverage.notes if note.code == "tenant-without-nodes")
    assert "confines Pod team-platform/portal" in note.message
