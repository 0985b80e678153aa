"""An exemption for each node agent, for just the rules that it breaks and the pools that it enters.

A scan would tell the same, at the cost of every pool times every workload. The tests hold this to
what a scan says.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import date

from msgspec import structs

from auditor.advice.drafting.entries import DraftedExemption, every
from auditor.advice.drafting.grants import PLAIN_NAME
from auditor.advice.drafting.hosts import Hosts
from auditor.advice.drafting.workloads import (
    Slot,
    Workloads,
    blanket_tolerations,
    keyed,
    slot_of,
    slots_for,
)
from auditor.config.exemptions import BLANKET_RULE, ENTRY_RULES, Exemptions
from auditor.config.model import Config, Pool
from auditor.config.schema import Exemption
from auditor.inputs.groups import tie_of
from auditor.kinds.pod import Placement, Pod
from auditor.kube import names, selectors
from auditor.kube.refs import Ref
from auditor.kube.selectors import Selector
from auditor.kube.taints import Toleration, first_match, tolerates

_POD_RULE, _TOLERATION_RULE = ENTRY_RULES


class _Pools:
    """Drafted pools and members, each of which selects by the values of one label."""

    def __init__(self, pools: Sequence[Pool], hosts: Hosts) -> None:
        self.families = {pool.name: pool for pool in pools if pool.for_each}
        self.members: dict[str, set[Pool]] = defaultdict(set)  # those that have nodes
        self.by_node: dict[str, set[Pool]] = defaultdict(set)
        self._by_slot: dict[Slot, set[Pool]] = defaultdict(set)
        self._by_label: dict[str, dict[str, set[Pool]]] = defaultdict(lambda: defaultdict(set))
        for pool in pools:
            (label,) = pool.node_selector
            for host in hosts.with_label(label.key, *label.values):
                self.by_node[host.name].add(pool)
                self.members[pool.family].add(pool)
            for value in label.values:
                self._by_label[label.key][value].add(pool)
            for taint in pool.taints:
                for slot in slots_for(taint):
                    self._by_slot[slot].add(pool)

    def named_by(self, pod: Pod) -> Iterator[Pool]:
        """Those whose taints it tolerates, at least one of them by its key."""
        for pool in {p for each in keyed(pod) for p in self._by_slot.get(slot_of(each), ())}:
            own = _as_seen_by(pool, pod.placement)
            by_key = [each for each in own if each.key]
            if tolerates(own, pool.taints) and any(first_match(by_key, t) for t in pool.taints):
                yield pool

    def open_to(self, pod: Pod) -> Iterator[Pool]:
        """Those into which its blanket toleration could take it."""
        fixed = selectors.split(pod.placement.node_selector)[0]
        for key, by_value in self._by_label.items():
            for value in [fixed[key]] if key in fixed else by_value:
                yield from (pool for pool in by_value.get(value, ()) if _fits(pod, pool))


def draft_exemptions(
    config: Config, hosts: Hosts, workloads: Workloads, today: date
) -> tuple[list[DraftedExemption], list[str]]:
    """`config` has the members of its families. Also gives a remark on agents left out."""
    pools, built_in = _Pools(config.pools, hosts), Exemptions(Config(pools=()), today)
    agents: dict[Ref, list[Pod]] = defaultdict(list)
    for pod in filter(workloads.is_agent, workloads.pods):
        if not built_in.match([BLANKET_RULE], None, pod):
            agents[workloads.ref(pod)].append(pod)
    drafted, odd = [], []
    for ref, pods in sorted(agents.items(), key=lambda pair: (pair[0].namespace, pair[0])):
        rules, entered = _broken(pods, pools)
        if not rules:
            continue
        if not _can_be_named(pods[0].workload):
            odd.append(str(ref))
            continue
        accounts = {pod.service_account for pod in pods}
        one = len(accounts) == 1 and not any(pod.static for pod in pods)
        exemption = Exemption(
            rules=tuple(sorted(rules)),
            reason=f"REVIEW: {ref} was taken for a node agent on {today}",
            namespace=ref.namespace,
            kind=ref.kind,
            name=ref.name,
            service_account=min(accounts)
            if one and re.fullmatch(PLAIN_NAME, min(accounts))
            else "",
            pools=_pool_names(entered, pods, pools),
        )
        does = ["tolerates every taint"] * (BLANKET_RULE in rules)
        does += ["is let into the pools below"] * bool(entered)
        drafted.append(DraftedExemption(exemption, f"{ref} {', and '.join(does)}."))
    remark = f"REVIEW: these agents are not exempt, since their names are not valid: {every(odd)}"
    return drafted, [remark] * bool(odd)


def _broken(pods: Sequence[Pod], pools: _Pools) -> tuple[set[str], set[Pool]]:
    rules, entered = set(), set()
    distinct: dict[Hashable, Pod] = {}
    found: list[tuple[str, Pod, Pool]] = []
    for pod in pods:
        node = pod.node_name or tie_of(pod)
        found += ((_POD_RULE, pod, pool) for pool in pools.by_node.get(node, ()))
        if not pod.terminated:
            distinct[pod.placement, pod.service_account, pod.static, not tie_of(pod)] = pod
    for pod in distinct.values():
        found += ((_TOLERATION_RULE, pod, pool) for pool in pools.named_by(pod))
        if blanket_tolerations(pod):
            rules.add(BLANKET_RULE)
            if not (pod.static or tie_of(pod)):
                found += ((_POD_RULE, pod, pool) for pool in pools.open_to(pod))
    for rule, pod, pool in found:
        if not pool.authorizes(pod):
            rules.add(rule)
            entered.add(pool)
    return rules, entered


def _pool_names(entered: set[Pool], pods: Sequence[Pod], pools: _Pools) -> tuple[str, ...]:
    """A family's name stands for its members, unless the agent is meant for only some of them."""
    examples = {pod.placement: pod for pod in pods}.values()
    whole = {
        name
        for name in {pool.family for pool in entered} - {""}
        if pools.families[name] in entered
        or pools.members[name] <= entered
        or any(_fits(pod, pools.families[name]) for pod in examples)
    }
    return tuple(sorted({pool.family if pool.family in whole else pool.name for pool in entered}))


def _fits(pod: Pod, pool: Pool) -> bool:
    """Whether it tolerates the pool's taints, and neither its selector nor its affinity objects."""
    (label,), placement = pool.node_selector, pod.placement

    def allows(selector: Selector) -> bool:
        own = [r for r in selector if r.key == label.key and r.operator not in ("Gt", "Lt")]
        return any(all(each.holds(value) for each in own) for value in label.values)

    return (
        tolerates(_as_seen_by(pool, placement), pool.taints)
        and allows(placement.node_selector)
        and (not placement.affinity or any(allows(term.labels) for term in placement.affinity))
    )


def _as_seen_by(pool: Pool, placement: Placement) -> tuple[Toleration, ...]:
    """A comparison holds for many of a family's values, so it counts as holding for all."""
    return tuple(
        structs.replace(t, operator="Exists") if pool.for_each and t.operator in ("Gt", "Lt") else t
        for t in placement.tolerations
    )


def _can_be_named(ref: Ref) -> bool:
    pattern = f"{names.DNS_LABEL}/[A-Z][A-Za-z0-9]*/{PLAIN_NAME}"
    return bool(re.fullmatch(pattern, f"{ref.namespace}/{ref.kind}/{ref.name}"))
