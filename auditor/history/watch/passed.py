"""RBAC and policies that were changed, and changed again, between two reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from msgspec import structs

from auditor.admission.drift import drift
from auditor.history.watch.batch import Sighted, listings_of, sighted_in
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import admission
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.rbac import Binding, Role
from auditor.inventory.sources.watch.mirror import Mirror
from auditor.policy.config.model import Config
from auditor.policy.rules.names import ACCESS_RULE
from auditor.report.delivery.notify.news import Changed
from auditor.report.model import Report
from auditor.scan.judge import Judge

_POLICIES = listings_of(admission.KINDS)


@dataclass
class Passed:
    _grants: list[Record] = field(default_factory=list)
    _policies: list[Sequence[AdmissionObject]] = field(default_factory=list)  # all, at some moments
    _changed: set[tuple[str, str]] = field(default_factory=set)

    def note(self, before: Record | None, record: Record, mirror: Mirror) -> None:
        """Call it before the change is applied."""
        if isinstance(record, Role | Binding):
            if before and (record.kind, record.key) in self._changed:
                self._grants.append(before)
            self._changed.add((record.kind, record.key))
        elif isinstance(record, AdmissionObject):
            # An apply changes each object once, so this is the state between two applies.
            if (record.kind, record.name) in self._changed:
                self._policies.append(list(mirror.of(AdmissionObject, _POLICIES)))
                self._changed = {key for key in self._changed if "Admission" not in key[0]}
            self._changed.add((record.kind, record.name))

    def access(
        self, judge: Judge, inventory: Inventory, report: Report, now: datetime
    ) -> Sighted | None:
        """More grants never take a route away, so those that came and went join the rest."""
        if not (self._grants and judge.config.access):
            return None
        grants = (structs.replace(r, key=f"{r.key} {r.resource_version}") for r in self._grants)
        judgement = judge.judge(inventory.adding(grants), now.date(), {"pod-pool", "holder"})
        known = {
            (f.pool, f.kind, f.namespace, f.name) for f in report.open if f.rule == ACCESS_RULE
        }
        passed = [
            occurrence
            for (rule, pool, ref, exempt), finding in judgement.findings.items()
            if rule == ACCESS_RULE and not exempt
            if (pool, ref.kind, ref.namespace, ref.name) not in known
            for occurrence in finding.occurrences
        ]
        return sighted_in(judgement, passed, report.clusters[0].name, now) if passed else None

    def lapses(self, inventory: Inventory, config: Config, enforced: set[str]) -> Iterator[Changed]:
        """Of the pools or families that were enforced in the last report, and are in this one."""
        drifts = [
            drift(replace(inventory, others={AdmissionObject: policies}), config)
            for policies in self._policies
        ]
        for pool in (pool for pool in config.declared if pool.name in enforced):
            states = (found.enforcement(pool) for found in drifts if found)
            if state := next((state for state in states if state != "deny"), None):
                yield from (Changed(pool.name, "deny", state), Changed(pool.name, state, "deny"))
