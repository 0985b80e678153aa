"""The least that must be removed for a subject to lose some routes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec

from auditor.advise.fixes import edits
from auditor.advise.fixes.edits import Edit
from auditor.inventory.kinds.rbac import Binding, Role
from auditor.kube import rbac
from auditor.kube.pod_security import ENFORCE
from auditor.kube.refs import Ref
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.rules.routes import ROUTES
from auditor.scan.access.grant import Grant
from auditor.scan.findings.evidence import places
from auditor.scan.judgement import Judgement
from auditor.scan.subjects.situation import Occurrence

_MOST_EDITS = 20
_RESTORED = "kubernetes.io/bootstrapping"  # the API server puts back what such a role loses


class RevokePlanner:
    def __init__(self, judgement: Judgement) -> None:
        self._judgement = judgement

    def plan(self, own: Sequence[Occurrence]) -> list[Edit]:
        subject, holders = own[0].ref, self._judgement.answers.holders or {}
        pools = [self._judgement.pools[occurrence.violation.pool or ""] for occurrence in own]
        routes = tuple(
            name for name in ROUTES if any(name in occurrence.remedy.revoke for occurrence in own)
        )
        steps = [
            chain.step
            for pool, occurrence in zip(pools, own, strict=True)
            for name, chains in holders[pool][subject].routes.items()
            if name in occurrence.remedy.revoke
            for chain in chains
        ]
        # A label takes nothing from the subject. In kube-system it would stop the cluster's own.
        by_label = [step for step in steps if step.unguarded not in ("", SYSTEM_NAMESPACE)]
        starts = [step.grant.origin for step in steps if step.unguarded in ("", SYSTEM_NAMESPACE)]
        revoked = {_first_rules(grant) for grant in starts}
        namespaces = {s.unguarded for s in by_label if _first_rules(s.grant) not in revoked}
        found = list(dict.fromkeys(self._removals(subject, starts)))
        found += map(self._enforce_baseline, sorted(namespaces))
        if more := found[_MOST_EDITS:]:
            rest = f"{len(more):,} more changes are needed: scan again after these."
            found[_MOST_EDITS:] = [edits.Advice(rest)]
        return [edits.Approve(subject, routes, pools[0].family or pools[0].name), *found]

    def _removals(self, subject: Ref, starts: Sequence[Grant]) -> Iterator[Edit]:
        """A way's first need is its rarest, so that is the grant to take away."""
        bindings: dict[str, Binding] = {}
        rules: dict[str, set[int]] = defaultdict(set)
        for grant in starts:
            if not grant.permits:
                yield edits.Advice("Remove it from admission.breakGlass.")
            elif binding := grant.permits[0].bound.binding:
                bindings[binding.key] = binding
                rules[binding.key].update(grant.permits[0].permission.rules)
            else:
                yield edits.Advice("Kubernetes itself gives it this, so it can only be approved.")
        for key, binding in sorted(bindings.items(), key=lambda pair: pair[1].ref):
            role = self._own_role(binding)
            if role and len(rules[key]) < len(role.rules):
                yield _removal(role, role.rules_as_read, sorted(rules[key]))
                continue
            names = [subject] if subject in binding.subjects else rbac.identities(subject)
            indexes = [n for n, ref in enumerate(binding.subjects) if ref in names]
            yield _removal(binding, binding.subjects_as_read, indexes)

    def _enforce_baseline(self, name: str) -> Edit:
        hosts = self._judgement.hosts
        if name not in hosts.namespaces:
            return edits.Advice(
                f"The input lacks Namespace {name}. Add it, to show whether it has the label "
                f"{ENFORCE} with the value baseline or restricted."
            )
        sources = (
            namespace.manager if namespace.from_cluster else places((), namespace.origin)
            for namespace in hosts.namespaces.get(name, ())
        )
        stopped, unknown = hosts.beyond_baseline(name), hosts.without_pods(name)
        return edits.EnforceBaseline(name, tuple(stopped), tuple(unknown), max(sources, default=""))

    def _own_role(self, binding: Binding) -> Role | None:
        """Its role, if a change to that would last and reach nobody else."""
        roles = self._judgement.roles
        match roles.by_ref.get(binding.role):
            case [role] if self._uses[binding.role] == 1 and not role.aggregates:
                shared = _RESTORED in role.labels or roles.is_aggregated(role)
                return None if shared else role
        return None

    @cached_property
    def _uses(self) -> Counter[Ref]:
        return Counter(
            binding.role for binding in self._judgement.roles.bindings for _ in binding.subjects
        )


def _first_rules(grant: Grant) -> tuple[str, tuple[int, ...]] | None:
    """What revoking it would remove."""
    return next(((p.bound.title, p.permission.rules) for p in grant.permits), None)


def _removal(record: Role | Binding, as_read: bytes, indexes: Sequence[int]) -> Edit:
    listed = msgspec.json.decode(as_read, type=list[msgspec.Raw])
    return edits.RemoveEntries(
        record.ref,
        "rules" if isinstance(record, Role) else "subjects",
        tuple((index, bytes(listed[index])) for index in indexes),
        "" if record.from_cluster else places((), record.origin),
        record.manager,
    )
