"""Notes on the pods and templates that a rule can neither pass nor fail."""

from collections import defaultdict
from collections.abc import Iterator

from auditor.inventory.coverage import Level, Note, named, placed
from auditor.inventory.inventory import NODE_UNKNOWN, may_be_running
from auditor.inventory.kinds import chart
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.unjudged import UNREADABLE, Unjudged, UnjudgedNodeName
from auditor.policy.config.model import Pool, filed_pools
from auditor.scan.subjects import mutating_policies
from auditor.scan.subjects.situation import Situation
from auditor.util.words import count, some

_NOT_JUDGED = "node-name-not-judged"


def unreadable(situation: Situation) -> Iterator[Note]:
    found = defaultdict(list)
    for record in situation.inventory.of(Unjudged):
        found[record.code, record.message].append(record)
    for (code, message), records in sorted(found.items()):
        level: Level = "partial" if code == chart.NOT_RENDERED else "info"
        yield Note(code, message.format(named(records)), level, unjudged="workloads")


def unknown_authorization(situation: Situation) -> Iterator[Note]:
    yield from mutating_policies.notes(situation)
    config, pods = situation.config, {}
    open_to: dict[str, dict[str | None, str]] = defaultdict(dict)
    for pool, standing, replicas in situation.answers.undecided():
        if standing.fits and not standing.let_in:
            pods[replicas.key] = replicas.pods
            open_to[replicas.key][pool.name] = pool.family
    entering: dict[str | None, list[Pod]] = defaultdict(list)
    for key, families in open_to.items():
        for name in set(filed_pools(families).values()):
            entering[name] += pods[key]
    for pool in (pool for pool in config.pools if pool.name in entering):
        message = (
            f"{named(entering[pool.name])} can tolerate the taints of pool {pool.name}, and only "
            "the pods' labels, accounts or namespaces would show whether they are authorized. "
            "Scan the cluster or the rendered workloads, or exempt them"
        )
        pools = pool.name, *(member.name for member in config.members_of(pool))
        rules = situation.claiming("pod-pool")
        yield Note("authorization-unknown", message, unjudged="workloads", pools=pools, rules=rules)


def unknown_node_names(situation: Situation) -> Iterator[Note]:
    """A node that the input lacks could be in any pool."""
    rules = situation.claiming("pod-node-pool", "pod-reach")
    for code, message, pools in (*_absent_nodes(situation), *_stray_node_names(situation)):
        yield Note(code, message, unjudged="workloads", pools=pools, rules=rules)
    if names := _nodes_that_matter(situation):
        message = f"pods run on {count(len(names), 'node')} that the input lacks: {some(names)}"
        yield Note(NODE_UNKNOWN, message, "partial")


def _nodes_that_matter(situation: Situation) -> list[str]:
    """Those that a dump lacks. An agent's pod outlives its node, and is welcome in any pool."""
    inventory, pools = situation.inventory, situation.config.pools
    names: set[str] = set()
    for group in situation.groups.pods if inventory.nodes and not inventory.live else ():
        pod, exempted = group.replicas[0].first, group.traits.allowance.pools
        placed = (
            pod.node_name
            for replicas in (() if group.traits.node else group.replicas)
            for pod in replicas.pods
            if pod.node_name and may_be_running(pod, beside_nodes=True)
        )
        if (gone := set(placed)) and not all(
            pool.name in exempted or pool.authorizes(pod) for pool in pools
        ):
            names |= gone
    return sorted(names)


def _absent_nodes(situation: Situation) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    found: dict[tuple[str, ...], list[Pod]] = defaultdict(list)
    for group in situation.groups.pods:
        if group.traits.state != "manifest" or group.traits.node:
            continue
        for pod in (pod for replicas in group.replicas for pod in replicas.pods):
            if pod.node_name and not pod.from_cluster:
                barred = (pool.name for pool in situation.config.pools if not pool.authorizes(pod))
                found[tuple(barred)].append(pod)
    for pools, pods in sorted(found.items()):
        if pools:
            message = (
                f"the nodeName in {named(pods)} names a node that the input lacks, which may be "
                "in a pool. Add the output of `kubectl get nodes -o json`"
            )
            yield _NOT_JUDGED, message, pools


def _stray_node_names(situation: Situation) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    groups = situation.groups
    found: dict[tuple[bool, tuple[str, ...]], list[UnjudgedNodeName]] = defaultdict(list)
    for record in situation.inventory.of(UnjudgedNodeName):
        nodes = groups.scheduler.named([record.node])
        pools = tuple(pool.name for pool, members in groups.members.items() if members & nodes)
        if pools or not nodes:
            found[not record.node, pools].append(record)
    for (templated, pools), records in sorted(found.items()):
        names = placed((record.workload, record.origin) for record in records)
        if templated:
            message = f"the nodeName of {names} is a template. Scan what is rendered from it"
            yield UNREADABLE[0], message, pools
        else:
            message = (
                f"the nodeName in {names} may put pods on a pool's node, and only the pods would "
                "show whether they are authorized. Scan the cluster or the rendered workloads"
            )
            yield _NOT_JUDGED, message, pools


def unknown_confinement(situation: Situation) -> Iterator[Note]:
    config, rules = situation.config, situation.claiming("pod-reach")
    confining = [pool for pool in config.pools if pool.confine and situation.groups.nodes]
    for pool in confining:
        if pool.for_each and any(map(config.enabled, rules)):
            yield from _tenants_without_nodes(situation, pool, rules)
    bare = [replicas.first for replicas in situation.groups.replicas if replicas.first.bare]
    for pool in confining:
        if pods := [pod for pod in bare if pool.admits_namespace(pod) and pool.admits_account(pod)]:
            message = (
                f"{named(pods)} may have to stay in pool {pool.name}, and only the pods would show "
                "whether they do. Scan the cluster or the rendered workloads"
            )
            yield Note(
                "confinement-unknown",
                message,
                unjudged="workloads",
                pools=(pool.name,),
                rules=rules,
            )


def _tenants_without_nodes(
    situation: Situation, family: Pool, rules: tuple[str, ...]
) -> Iterator[Note]:
    """A name that only looks like a tenant's is confined too, to nodes that may never come."""
    groups = situation.groups
    real = {pool.name for pool in situation.config.members_of(family) if groups.members[pool]}
    pods = [
        pod
        for pod in (replicas.first for replicas in groups.replicas)
        if not (pod.terminated or pod.daemon or pod.static or pod.bare)
        for member in map(family.member, family.values_of(pod))
        if member.name not in real and member.authorizes(pod)
        if not situation.exemptions.match(rules, family.name, pod)
    ]
    if pods:
        message = (
            f"{family.name} confines {named(pods)} to a tenant that has no nodes. With admission "
            f"--mutate, their next pods could not be scheduled: exempt them from {rules[0]}, "
            "or leave the value out in the family's nodeSelector"
        )
        yield Note("tenant-without-nodes", message)
