"""Pools share the work and the storage of what leads into all of them, and lose nothing by it."""

import json
import random

import pytest

from auditor.report import sharing
from auditor.report.formats import render
from auditor.report.load import parse_report
from auditor.scan.access import graph
from auditor.scan.pools import access
from auditor.util.errors import InputError
from tests.support.families import FAMILY, guard, tenant_node
from tests.support.objects import pod
from tests.support.rbac import PCI, binding, granted, holders, namespace, reviewed, role, rule, via

POWERS = [
    *("create pods", "create pods/exec", "list secrets", "create serviceaccounts/token"),
    *("patch nodes", "impersonate users", "patch namespaces", rule("impersonate users", ["ann"])),
]


def drawn(rng):
    spaces = ["pci", "shop", "ci", *(f"team-{tenant}" for tenant in "abc")]
    people = ["ann", "bob", "@a-devs", "@b-devs", *(f"{space}/bot" for space in spaces)]
    objects = [*map(tenant_node, "abc"), *(role(f"r{n}", own) for n, own in enumerate(POWERS))]
    for space in spaces:
        tenant = space.partition("team-")[2]
        on = rng.choice([None, "g1", f"node-{tenant}" if tenant else "g1"])
        tolerations = [guard(tenant)] if tenant else []
        objects += [namespace(space, rng.choice([None, "baseline", "baseline"]))]
        objects += [pod("bot", on, tolerations, namespace=space, serviceAccountName="bot")]
    for number in range(rng.randint(6, 16)):
        to, where = f"r{rng.randrange(len(POWERS))}", rng.choice([*spaces, *spaces, ""])
        objects.append(binding(f"b{number}", to, rng.choice(people), namespace=where))
    entries = [{"group": "{value}-devs"}, {"serviceAccount": "team-{value}/*"}, {"user": "ann"}]
    listed = [entry | {"reason": "x", "routes": ["run", "become"]} for entry in entries]
    other = PCI | {"name": "ci", "taints": ["ci:NoSchedule"], "namespaces": ["ci"]}
    family = FAMILY | {"access": rng.sample(listed, rng.randint(0, 3))}
    return objects, {"pools": [PCI | {"access": listed[2:]}, other | {"access": []}, family]}


def essence(report):
    def of_holder(holder):
        routes = [(r.route, len(r.via), {r.through, *r.also_through}) for r in holder.routes]
        return holder.kind, holder.target, holder.standing, holder.unapproved, routes

    return (
        [(pool.name, pool.verdict, pool.reasons, pool.findings) for pool in report.pools],
        [list(map(of_holder, pool.access)) for pool in report.pools],
        [(finding.id, finding.routes) for finding in report.findings],
        [(rule.name, rule.scopes) for rule in report.rules],
    )


@pytest.mark.parametrize("seed", range(25))
def test_pools_get_the_same_together_as_each_alone(seed, monkeypatch):
    objects, config = drawn(random.Random(seed))
    together = reviewed(*objects, config=config)

    class Alone(access.Graph):
        def holders(self, pools, family):
            found = (super(Alone, self).holders([targets])[0] for targets in pools)
            return [graph.Leading(nothing, own.shared, {}) for own in found]

    nothing = {}

    monkeypatch.setattr(access, "Graph", Alone)
    assert essence(together) == essence(reviewed(*objects, config=config))


def who_holds_what(report):
    findings = {finding.id: finding for finding in report.findings}
    return {
        pool.name: (
            pool.verdict,
            {
                (h.target, h.standing, h.unapproved, *(r.route for r in h.routes))
                for h in pool.access
            },
            {(findings[id_].rule, findings[id_].name) for id_ in pool.findings},
        )
        for pool in report.pools
    }


def with_deployers(rng, objects):
    """Some tenants deploy with an account that has a pod on an ordinary node."""
    for space in rng.sample(["team-a", "team-b", "team-c", "pci", "ci"], rng.randint(2, 4)):
        objects.append(binding("deploy", "r0", f"{space}/deployer", namespace=space))
        objects.append(pod("deployer", "g1", namespace=space, serviceAccountName="deployer"))
    return [*objects, namespace("open"), binding("open", "r0", "carl", namespace="open")]


@pytest.mark.parametrize("seed", range(25))
def test_pools_that_share_their_escapes_keep_their_holders_and_verdicts(seed, monkeypatch):
    objects, config = drawn(rng := random.Random(seed))
    objects = with_deployers(rng, objects)
    apart = reviewed(*objects, config=config)
    monkeypatch.setattr(graph, "MOST_REPEATED_ESCAPES", 0)
    assert who_holds_what(reviewed(*objects, config=config)) == who_holds_what(apart)


def test_an_escape_into_many_tenants_is_one_finding_for_each_subject():
    objects = [role("edit", "create pods")]
    for tenant in map(str, range(70)):
        space = f"team-{tenant}"
        objects += [tenant_node(tenant), namespace(space)]
        objects += [binding("own", "edit", f"{space}/ci", namespace=space)]
        if int(tenant) < 50:
            objects += [pod("ci", "g1", namespace=space, serviceAccountName="ci")]
    approved = [{"serviceAccount": "team-{value}/ci", "reason": "Deploys", "routes": ["run"]}]
    report = reviewed(*objects, config={"pools": [FAMILY | {"access": approved}]})
    assert len([f for f in report.findings if f.rule == "unapproved-access"]) == 70
    behind = {pool.name: len(pool.findings) for pool in report.pools}
    assert (behind["tenant-7"], behind["tenant-60"]) == (69, 0)
    assert via(report, "team-60/ci", "escape", "tenant-7")[0].endswith("a holder with a pod there")


def neighbours(tenants):
    """Every tenant may run pods beside an administrator's account."""
    objects = [role("edit", "create pods"), *granted("ci/admin", "* *.*")]
    for tenant in map(str, range(tenants)):
        objects += [tenant_node(tenant), binding(tenant, "edit", f"@t{tenant}", namespace="ci")]
        objects += [binding("own", "edit", f"@t{tenant}", namespace=f"team-{tenant}")]
    return reviewed(*objects, config={"pools": [FAMILY | {"access": []}]})


def test_a_large_report_stores_each_holder_once_and_opens_whole():
    report = neighbours(50)
    text = render("json", report)
    assert text.count("RoleBinding ci/7: may create pods in ci") < 5
    assert parse_report(text.encode(), "report.json") == report
    assert len(holders(report, "tenant-7")) == len(report.pools[0].findings) == 51
    damaged = json.loads(text)
    damaged["shared"]["access"].pop()
    with pytest.raises(InputError, match="refers to entries"):
        parse_report(json.dumps(damaged).encode(), "report.json")


def test_a_small_report_has_each_pools_lists_whole():
    report = neighbours(5)
    assert sharing.packed(report) is report
    assert "shared" not in json.loads(render("json", report))


def test_a_long_chain_goes_on_under_another_holder():
    objects = granted("u0", "create pods", namespace="pci")
    for number in range(1, 30):
        objects += granted(f"u{number}", rule("impersonate users", [f"u{number - 1}"]))
    report = reviewed(*objects)
    assert len(holders(report)) == 30
    assert via(report, "u29", "become")[8:] == ["And 22 more steps, as listed for User u21"]
    assert via(report, "u8", "become")[-1] == "RoleBinding pci/u0: may create pods in pci"
