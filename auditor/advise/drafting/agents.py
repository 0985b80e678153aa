"""An exemption for each node agent, for just the rules that it breaks and the pools it enters."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from msgspec import structs

from auditor.advise.drafting.entries import DraftedExemption, every
from auditor.advise.drafting.grants import PLAIN_NAME
from auditor.advise.drafting.hosts import Hosts
from auditor.advise.drafting.workloads import Workloads, goes_anywhere
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds.pod import Pod
from auditor.kube import names
from auditor.kube.refs import Ref
from auditor.policy.config.exemptions import Exemptions
from auditor.policy.config.model import Config, Pool
from auditor.policy.config.schema import Exemption
from auditor.policy.rules.catalog import builtin
from auditor.policy.rules.names import BLANKET_RULE, ENTRY_RULES, POD_RULE
from auditor.scan.inputs.groups import tie_of
from auditor.scan.judge import Judge
from auditor.scan.judgement import Judgement
from auditor.util.errors import IncompleteError

_RULES = (BLANKET_RULE, *ENTRY_RULES)


@dataclass
class _Needs:
    """What one agent must be exempt from."""

    rules: set[str] = field(default_factory=set)
    entered: set[Pool] = field(default_factory=set)
    families: set[str] = field(default_factory=set)  # its pods fit any tenant's nodes in these


def draft_exemptions(
    judge: Judge, inventory: Inventory, hosts: Hosts, workloads: Workloads, today: date
) -> tuple[list[DraftedExemption], list[str]]:
    """The judge has the drafted pools. Also gives a remark on agents that were left out."""
    built_in = Exemptions(Config(pools=()), today)
    agents: dict[Ref, list[Pod]] = defaultdict(list)
    for pod in filter(workloads.is_agent, workloads.pods):
        if not built_in.match([BLANKET_RULE], None, pod):
            agents[workloads.ref(pod)].append(pod)
    if not agents:
        return [], []
    only_agents = replace(inventory, pods=[_arrived(pod) for own in agents.values() for pod in own])
    subjects = {rule.subject for rule in builtin().rules if rule.name in _RULES}
    judgement = judge.judge(only_agents, today, subjects)
    if judgement.failure:
        raise IncompleteError(judgement.failure)
    needs = _needs(judgement, {pod.key: ref for ref, own in agents.items() for pod in own})
    members: dict[str, set[Pool]] = defaultdict(set)  # those that have nodes or node templates
    for pool in judgement.config.pools:
        if any(hosts.with_label(label.key, *label.values) for label in pool.node_selector):
            members[pool.family].add(pool)
    drafted, odd = [], []
    for ref, pods in sorted(agents.items(), key=lambda pair: (pair[0].namespace, pair[0])):
        rules, entered = needs[ref].rules, needs[ref].entered
        if not rules:
            continue
        everywhere = _runs_everywhere(pods, judgement)
        rules |= {POD_RULE} if everywhere else set()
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
            pools=() if everywhere else _pool_names(needs[ref], members),
        )
        does = ["tolerates every taint"] if BLANKET_RULE in rules else []
        if everywhere or entered:
            does.append(
                f"is let into {'every pool, new ones too' if everywhere else 'the pools below'}"
            )
        drafted.append(DraftedExemption(exemption, f"{ref} {', and '.join(does)}."))
    remark = f"REVIEW: these agents are not exempt, since their names are not valid: {every(odd)}"
    return drafted, [remark] if odd else []


def _runs_everywhere(pods: Sequence[Pod], judgement: Judgement) -> bool:
    """Then the next pool needs it too. One that keeps out of some pool is let into no more."""
    templates = [pod for pod in pods if pod.is_own_template]
    scheduler = judgement.groups.scheduler
    if not templates:  # A DaemonSet's pods have lost its affinity, so their nodes must tell.
        hosts = scheduler.named(pod.node_name or pod.pinned_to for pod in pods)
        selected = scheduler.selected(pods[0].placement.node_selector)
        if pods[0].static or (pods[0].daemon and selected & ~hosts):
            return False
    keys = {wanted.key for pool in judgement.config.pools for wanted in pool.node_selector}
    return all(
        goes_anywhere(pod)
        and not any(
            wanted.key in keys and wanted.holds(None)
            for term in pod.placement.affinity or ()
            for wanted in term.labels
        )
        for pod in templates or pods
    )


def _arrived(pod: Pod) -> Pod:
    """A DaemonSet's pending pod will run on the node that it was made for."""
    if pod.node_name or not tie_of(pod):
        return pod
    return structs.replace(pod, node_name=tie_of(pod), state="running")


def _needs(judgement: Judgement, agent_of: Mapping[str, Ref]) -> dict[Ref, _Needs]:
    needs: dict[Ref, _Needs] = defaultdict(_Needs)
    roaming = set()  # with a blanket toleration, and not tied to a node
    for found in (found for found in judgement.answers.occurrences if found.rule.name in _RULES):
        for agent in {agent_of[pod.key] for pod in found.pods}:
            needs[agent].rules.add(found.rule.name)
            if found.violation.pool:
                needs[agent].entered.add(judgement.pools[found.violation.pool])
        if found.rule.name == BLANKET_RULE and not tie_of(found.pods[0]):
            roaming.add(found.key)
    for pool, standings in judgement.answers.standings.items():
        fitting = [replicas for standing, about in standings if standing.fits for replicas in about]
        for replicas in fitting if pool.for_each else ():
            needs[agent_of[replicas.first.key]].families.add(pool.name)
        # An accepted blanket toleration opens no pool, so the pool must let it in.
        for replicas in [replicas for replicas in fitting if replicas.key in roaming]:
            own = needs[agent_of[replicas.first.key]]
            own.rules.add(POD_RULE)
            own.entered.add(pool)
    return needs


def _pool_names(needs: _Needs, members: Mapping[str, set[Pool]]) -> tuple[str, ...]:
    """A family's name stands for its members, unless the agent is meant for only some of them."""
    whole = needs.families | {pool.name for pool in needs.entered if pool.for_each}
    families = {pool.family for pool in needs.entered} - {""}
    whole.update(family for family in families if members[family] <= needs.entered)
    return tuple(sorted({p.family if p.family in whole else p.name for p in needs.entered}))


def _can_be_named(ref: Ref) -> bool:
    pattern = f"{names.DNS_LABEL}/[A-Z][A-Za-z0-9]*/{PLAIN_NAME}"
    return bool(re.fullmatch(pattern, f"{ref.namespace}/{ref.kind}/{ref.name}"))
