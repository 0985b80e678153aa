"""Whether a claim is proven, where no finding refutes it and nothing casts doubt on the scan."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec import structs

from auditor.inventory.filtered import WHOLE_DUMP, lacks_pods_of_a_namespace, missing_kinds
from auditor.inventory.kinds import registry
from auditor.inventory.scheduling import NodeSet
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool, lifts
from auditor.policy.config.schema import Exemption
from auditor.policy.rules.catalog import Claim
from auditor.policy.rules.names import ENTRY_RULES, LABEL_RULE, TAINT_RULE
from auditor.report.model import ClaimResult, unguarded_sentence
from auditor.scan.inputs.groups import Replicas
from auditor.scan.subjects.situation import Situation
from auditor.util.words import count, some
from auditor.util.yamlout import inline

SCAN_MORE = f"Scan the cluster, or a dump made with `{WHOLE_DUMP}`"
_NOT_ENFORCED = {
    "off": "The admission policies are not installed.",
    "warn": "The admission policies only warn.",
    "drifted": "The admission policies differ from the config.",
}
_APPROVAL_KEYS = {"User": "user", "Group": "group", "ServiceAccount": "serviceAccount"}


def _holds(reason: str) -> ClaimResult:
    return ClaimResult("holds", reason)


def _unproven(reason: str) -> ClaimResult:
    return ClaimResult("unproven", reason)


def _opens(exemption: Exemption, pool: Pool) -> bool:
    return any(lifts(exemption, rule, pool) for rule in (*ENTRY_RULES, TAINT_RULE))


def escape_cause(situation: Situation, pool: Pool) -> str:
    """A sentence to append, or ''. One missing label can be behind many findings."""
    holders = (situation.answers.holders or {}).get(pool)
    if not (holders and (holders.shared.unguarded or holders.own.unguarded)):
        return ""
    shared, own = holders.shared, holders.own
    by_subject = {s: names for s, names in shared.unguarded.items() if s not in own.by_subject}
    by_subject |= own.unguarded
    namespaces = set().union(*by_subject.values())
    return f" {unguarded_sentence(len(namespaces), len(by_subject))}" if by_subject else ""


class Proofs:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation

    def of(self, claim: Claim, pool: Pool) -> ClaimResult:
        proofs = {
            "occupants": self._occupants,
            "workloads": self._workloads,
            "confinement": self._confinement,
            "access": self._access,
            "enforcement": self._enforcement,
        }
        return proofs[claim](pool)

    def _occupants(self, _: Pool) -> ClaimResult:
        if self._lacks_pods:
            return _unproven(f"The input lacks the pods of a whole namespace. {SCAN_MORE}")
        return _holds("Every pod on its nodes is let in.")

    def _workloads(self, pool: Pool) -> ClaimResult:
        if self._missing_kinds:
            return self._lacks_kinds()
        if resources := list(self._missing_templates(pool)):
            return _unproven(
                f"The input lacks the {some(resources)} that make its nodes. Scan the cluster, or "
                f"add the output of `kubectl get -A -o json {','.join(resources)}`"
            )
        return _holds(
            "It has its taints, and no workload that is not let in could be placed there."
        )

    def _confinement(self, pool: Pool) -> ClaimResult:
        if pool.confine is None and (loose := sorted(set(self._not_confined(pool)))):
            names = some(f"{workload.namespace}/{workload.name}" for workload in loose)
            return _unproven(
                f"{count(len(loose), 'workload')} that it authorizes could run on other nodes: "
                f"{names}. Give the pool `confine: true` to require that they stay inside, or "
                "`confine: false` if they need not."
            )
        if assumed := sorted(set(self._confined_by_assumption(pool))):
            return _unproven(
                f"Only an annotation of their namespace keeps {some(map(str, assumed))} inside, "
                "and no pod shows that the server applies it. Give them that nodeSelector."
            )
        if self._missing_kinds:
            return self._lacks_kinds()
        return _holds("No workload that it authorizes could run on other nodes.")

    def _access(self, pool: Pool) -> ClaimResult:
        situation = self._situation
        holders, config = situation.answers.holders, situation.config
        doubt = next((doubt.message for doubt in situation.rbac_doubts if doubt.hides), "")
        if doubt or holders is None:
            if not situation.inventory.live:
                return _unproven(
                    f"The input lacks the cluster's RBAC, or a part of it. {SCAN_MORE}"
                )
            return _unproven(f"Let the scan list all roles and their bindings, since {doubt}.")
        if config.approvals(pool) is None and (others := holders[pool].others):
            first = others[0]
            name = f"{first.namespace}/{first.name}" if first.namespace else first.name
            entry = inline({_APPROVAL_KEYS[first.kind]: name, "reason": "WHY"})
            return _unproven(
                f"A route into it is held by {some(map(str, others))}."
                f"{escape_cause(situation, pool)} Give the pool an `access` list that approves "
                f"those who may, as in `access: [{entry}]`"
            )
        if self._lacks_pods:  # theirs are the tokens that an escape would find
            return _unproven(f"The input lacks the pods of a whole namespace. {SCAN_MORE}")
        return _holds("Everyone who holds a route into it is approved, or is part of Kubernetes.")

    def _enforcement(self, pool: Pool) -> ClaimResult:
        situation = self._situation
        if (enforcement := situation.enforcement(pool)) == "deny":
            config, today = situation.config, situation.today
            if any(entry.expired(today) and _opens(entry, pool) for entry in config.exemptions):
                return _unproven(
                    "The admission policies still have an exemption that has expired. Remove or "
                    "renew it, and apply them again."
                )
            if unguarded := self._unguarded[pool.name]:
                return _unproven(
                    f"The admission policies do not guard {some(sorted(unguarded))}. Give the "
                    "pool's label to every node that has its taints."
                )
            return _holds("The admission policies deny, and are current.")
        if pool.admission != "deny":
            return _unproven(
                f"The pool has `admission: {pool.admission}`. Remove that, and apply the "
                "admission policies again."
            )
        if enforcement != "unknown":
            return _unproven(_NOT_ENFORCED[enforcement])
        if situation.inventory.live:
            return _unproven(
                "The scan could not list the admission policies. Allow that, on Kubernetes 1.30 "
                "or newer."
            )
        seen = "only manifests" if situation.drift else "no sign"
        return _unproven(
            f"The input has {seen} of the admission policies. Install them if you have not, as "
            f"`taint-auditor admission --help` says. {SCAN_MORE}"
        )

    @cached_property
    def _unguarded(self) -> dict[str | None, set[str]]:
        """By the pool's name, the nodes that lack its label and are not new."""
        nodes = defaultdict(set)
        for found in self._situation.answers.occurrences:
            if found.rule.name == LABEL_RULE and not found.exemption:
                nodes[found.violation.pool].add(found.ref.name)
        return nodes

    @cached_property
    def _lacks_pods(self) -> bool:
        inventory = self._situation.inventory
        return not inventory.live and lacks_pods_of_a_namespace(inventory.pods)

    @cached_property
    def _missing_kinds(self) -> list[str]:
        inventory = self._situation.inventory
        return [] if inventory.live else missing_kinds(inventory.records)

    def _lacks_kinds(self) -> ClaimResult:
        return _unproven(f"The input lacks the cluster's {some(self._missing_kinds)}. {SCAN_MORE}")

    def _missing_templates(self, pool: Pool) -> Iterator[str]:
        """The resources that a live scan would list, and that the labels of its nodes point to."""
        inventory, groups = self._situation.inventory, self._situation.groups
        nodes = () if inventory.live else groups.scheduler.members(groups.members[pool])
        for kind in registry.KINDS:
            if not (kind.listing and (unlisted := kind.listing.unlisted)):
                continue
            label = unlisted.if_node_label
            pointed_to = {node.labels[label] for node in nodes if label in node.labels}
            read = {t.ref.name for t in inventory.node_templates if t.ref.kind == kind.name}
            if pointed_to - read and (unlisted.label_has_name or not read):
                yield f"{kind.listing.resource}.{kind.group}"

    def _not_confined(self, pool: Pool) -> Iterator[Ref]:
        """The workloads that `confine: true` would not pass."""
        situation, groups = self._situation, self._situation.groups
        rules = situation.claiming("pod-reach")
        for replicas in self._possibly_authorized(pool):
            pod, home = replicas.first, self._homes[replicas.key]
            if pod.terminated or situation.exemptions.match(rules, pool.name, pod):
                continue
            on_node = groups.scheduler.named([pod.node_name] if pod.state == "running" else ())
            could_leave = any(nodes & ~home for nodes, _ in groups.reach(replicas))
            if pod.bare or on_node & ~home or could_leave:
                yield pod.workload

    def _confined_by_assumption(self, pool: Pool) -> Iterator[Ref]:
        situation = self._situation
        assumed, rules = situation.inventory.assumed_selectors, situation.claiming("pod-reach")
        for replicas in self._possibly_authorized(pool) if assumed else ():
            for pod in (pod for pod in replicas.pods if pod.key in assumed and not pod.terminated):
                own = tuple(r for r in pod.placement.node_selector if r not in assumed[pod.key])
                placement = structs.replace(pod.placement, node_selector=own)
                reach = situation.groups.scheduler.allowed(
                    structs.replace(pod, placement=placement)
                )
                if reach & ~self._homes[replicas.key] and not situation.exemptions.match(
                    rules, pool.name, pod
                ):
                    yield pod.workload

    def _possibly_authorized(self, pool: Pool) -> Iterator[Replicas]:
        for standing, about in self._situation.answers.standings.get(pool, ()):
            yield from about if standing.authorized or standing.undecided else ()

    @cached_property
    def _homes(self) -> dict[str, NodeSet]:
        """By the key of some replicas, the nodes of all the pools that authorize them."""
        groups, homes = self._situation.groups, defaultdict[str, NodeSet](int)
        for pool in self._situation.config.pools:
            nodes = groups.members[pool] | groups.unlabelled.get(pool.name, 0)
            for replicas in self._possibly_authorized(pool):
                homes[replicas.key] |= nodes
        return homes
