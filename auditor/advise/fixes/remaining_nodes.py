"""Whether a workload still has somewhere to run once it is fixed, and what gives it a place."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from auditor.advise.fixes.draft import Draft
from auditor.inventory.kinds import fields
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Placement
from auditor.inventory.scheduling import NodeSet
from auditor.kube import selectors
from auditor.kube.names import CONTROL_PLANE
from auditor.kube.resources import is_extended_resource
from auditor.kube.selectors import Requirement, Selector, Term
from auditor.kube.taints import Taint, tolerates
from auditor.policy.config.model import Pool
from auditor.scan.judgement import Judgement

_EVERYWHERE = ("kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os", CONTROL_PLANE)
_CHOICES = "Give it other nodes first, remove it, or let it in."


class NoSafeFix(Exception):
    """Its text says why, and what a person can do."""


class RemainingNodes:
    """The nodes that one workload may use."""

    def __init__(self, judgement: Judgement, draft: Draft, ran: bool) -> None:
        self._judgement, self._draft, self._scheduler = judgement, draft, judgement.groups.scheduler
        self._before = draft.pod
        self._let_into = judgement.exemptions.allowance(draft.base).pools
        self._had = self._scheduler.allowed(self._before)
        # A workload that has no node today may be waiting for a group that has scaled to zero.
        self._known = bool(self._had or (ran and judgement.inventory.nodes))
        self.cautions: list[str] = []

    def welcomes(self, pool: Pool) -> bool:
        return pool.name in self._let_into or pool.authorizes(self._draft.base)

    def leave(self, pools: Iterable[Pool]) -> None:
        """Remove the selectors that would hold it in pools which it may no longer use."""
        draft, base = self._draft, self._draft.base
        for pool in pools:
            asked = _requires(draft.pod.placement, pool.selects)
            texts = base.embedded.other_selectors if base.embedded else ""
            loose = any(requirement.key in texts for requirement in pool.selects)
            if fields.has_placeholder(texts) or draft.pod.placement.has_variable():
                raise NoSafeFix(
                    "A variable chooses its nodes, so they may be those of the pool. Render it "
                    "first, or make this change by hand."
                )
            labels = (base.labels.get(requirement.key, "") for requirement in pool.pod_selector)
            names = (
                base.namespace if pool.namespaces or pool.service_accounts else "",
                base.service_account if pool.service_accounts else "",
            )
            if any(map(fields.has_variable, (*labels, *names))):
                raise NoSafeFix(
                    f"A variable in its namespace, account or labels may authorize it for pool "
                    f"{pool.name}. Fill it in first, or make this change by hand."
                )
            if not (asked or loose or self._only_in(pool)):
                continue
            if base.daemon or loose or not self._can_move(pool) or (base.bare and not asked):
                raise NoSafeFix(
                    f"It asks for the nodes of pool {pool.name}, so keeping it out would leave it "
                    f"nowhere to run. Change its nodeSelector or affinity, remove it, or let it in."
                )
            singles = ([requirement] for requirement in pool.selects if self._known)
            wanted = next((single for single in singles if self._frees(single, pool)), pool.selects)
            said = len(draft.words)
            draft.unselect(wanted, pool.name)
            if draft.words[said:]:
                self.cautions.append(
                    f"It asks for pool {pool.name}, and this moves it to other nodes. If it "
                    "belongs in the pool, let it in instead."
                )

    def keep_other_nodes(self, hosts: Iterable[str]) -> None:
        """In place of a blanket toleration, those that it needs for nodes outside the pools."""
        draft, scheduler = self._draft, self._scheduler
        guards = {taint for pool in self._judgement.config.pools for taint in pool.taints}
        wanted = scheduler.wanted(draft.pod.placement)
        usable = self._had & wanted & ~self._barred
        if not draft.base.daemon and wanted == scheduler.everywhere:
            usable &= scheduler.named(hosts)  # it never asked for any of these
        needs = {
            tuple(t for t in node.taints if t.hard and t.lasting)
            for node in (scheduler.members(usable) if draft.base.daemon or not self._left() else ())
        }
        if not self._known and any(r.key == CONTROL_PLANE for r in _positive(draft.pod.placement)):
            needs = {(Taint(CONTROL_PLANE, "", "NoSchedule"),)}
        groups = sorted(
            (need for need in needs if guards.isdisjoint(need)), key=lambda t: (len(t), t)
        )
        taints = sorted({t for group in groups[: None if draft.base.daemon else 1] for t in group})
        lacking = [t for t in taints if not tolerates(draft.pod.placement.tolerations, [t])]
        draft.tolerate(lacking, f"tolerate {' and '.join(map(str, lacking))}, as it does now")
        if draft.base.bare or (draft.base.daemon and not self._judgement.inventory.nodes):
            self.cautions.append(
                "If it has to run on tainted nodes outside the pools, as a node agent does, give "
                "it a toleration for each of their taints."
            )

    def check(self, left: Sequence[Pool], confined: Sequence[Pool]) -> None:
        pod = self._draft.pod
        waits = any(p.allow_empty and not self._judgement.groups.members[p] for p in confined)
        contradicts = _satisfiable(self._before.placement) and not _satisfiable(pod.placement)
        held = any(_requires(pod.placement, pool.selects) for pool in left)
        if contradicts or held or (self._known and not waits and not self._left()):
            raise NoSafeFix(
                "Once it is fixed, no node would meet its nodeSelector, affinity and tolerations. "
                + _CHOICES
            )
        if not left:
            return
        devices = [resource for resource in pod.as_read.resources if is_extended_resource(resource)]
        if devices and (self._had & self._barred or not self._known) and not confined:
            raise NoSafeFix(f"It asks for {devices[0]}, which other nodes may lack. {_CHOICES}")
        keys = sorted(
            {requirement.key for requirement in _positive(pod.placement)} - {*_EVERYWHERE}
        )
        if not (self._known or confined) and (keys or pod.node_name or pod.pinned_to):
            if pod.node_name or pod.pinned_to or "kubernetes.io/hostname" in keys:
                raise NoSafeFix("It names a node that the input lacks: add the cluster's nodes.")
            self.cautions.append(
                f"It still selects nodes by {', '.join(keys)}, and the input has none of those: "
                "check that one outside the pools would take it."
            )

    def _can_move(self, pool: Pool) -> bool:
        """Values whose pods may well be authorized stay where they ask to be."""
        base = self._draft.base
        return not (pool.depends_on_unknown(base) and pool.admits_namespace(base))

    def _only_in(self, pool: Pool) -> bool:
        wanted = self._scheduler.wanted(self._draft.pod.placement)
        inside = wanted & self._judgement.groups.nodes_of(pool)
        return bool(inside) and wanted != self._scheduler.everywhere and not wanted & ~self._barred

    def _frees(self, wanted: Selector | list[Requirement], pool: Pool) -> bool:
        trial = self._draft.copy()
        trial.unselect(wanted, pool.name)
        return bool(self._scheduler.allowed(trial.pod) & ~self._barred)

    def _left(self) -> NodeSet:
        return self._scheduler.allowed(self._draft.pod) & ~self._barred

    @cached_property
    def _barred(self) -> NodeSet:
        """Whether or not these have their taints yet."""
        return self._judgement.groups.barred(self._draft.base, self._let_into)


def _ways(placement: Placement) -> Iterator[Selector]:
    terms = [Term()] if placement.affinity is None else filter(Term().__ne__, placement.affinity)
    return (placement.node_selector + term.labels for term in terms)


def _all(placement: Placement) -> Selector:
    return tuple(requirement for way in _ways(placement) for requirement in way)


def _positive(placement: Placement) -> Selector:
    return tuple(requirement for requirement in _all(placement) if not requirement.holds(None))


def _values(way: Selector, key: str, beside: Selector = ()) -> list[str | None]:
    """Enough of the values that a node's label could have."""
    own = tuple(requirement for requirement in way if requirement.key == key)
    return [v for v in selectors.values_to_try(own + beside) if all(r.holds(v) for r in own)]


def _satisfiable(placement: Placement) -> bool:
    return any(
        all(_values(way, requirement.key) for requirement in way) for way in _ways(placement)
    )


def _requires(placement: Placement, wanted: Selector) -> bool:
    """Whether every node that it accepts meets this selector."""
    ways = list(_ways(placement))
    meeting = (r.holds(v) for way in ways for r in wanted for v in _values(way, r.key, (r,)))
    return any(ways) and _satisfiable(placement) and all(meeting)


def makes_only(template: NodeTemplate, pool: Pool) -> bool:
    """Whether every node that it can create is in the pool."""

    def values(wanted: Requirement) -> Sequence[str | None]:
        if wanted.key in template.labels:
            return [template.labels[wanted.key]]
        chosen = any(requirement.key == wanted.key for requirement in template.choices)
        return _values(template.choices, wanted.key, (wanted,)) if chosen else [None]

    return all(
        requirement.holds(value) for requirement in pool.selects for value in values(requirement)
    )
