"""Asking the judge about a few changed objects, beside as little of the cluster as they need."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from auditor.history.records.model import RecordedFinding
from auditor.history.records.summary import recorded_finding
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import namespace, runtime_class, workload
from auditor.inventory.kinds.kind import Kinds, Listing, Record
from auditor.inventory.kinds.namespace import Namespace
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.sources.watch.mirror import Mirror
from auditor.kube.owners import GO_BETWEENS
from auditor.kube.refs import Ref
from auditor.report.model import VERDICTS, Finding, Verdict
from auditor.scan.judge import Judge
from auditor.scan.judgement import Judgement
from auditor.scan.reporting import owners
from auditor.scan.reporting.findings import Fix, build_finding
from auditor.scan.subjects.situation import Occurrence
from auditor.util.errors import IncompleteError

# Their rules look at one object, and at nothing but the nodes and what is injected into pods.
_SUBJECTS = {"pod", "pod-pool", "pod-node-pool", "pod-reach", "node", "node-pool", "template-pool"}


def listings_of(kinds: Kinds) -> list[Listing]:
    return [kind.listing for kind in kinds if kind.listing]


_OWNERS = listings_of([kind for kind in workload.KINDS if kind.name in GO_BETWEENS])


@dataclass(frozen=True)
class Sighted:
    """Open findings that lower a verdict."""

    findings: Sequence[Finding]
    verdicts: Mapping[str, Verdict]  # the worst that they make of each pool
    time: datetime


class Batch:
    """`records` each have a key of their own. The changed `nodes` are in the mirror already."""

    def __init__(
        self,
        judge: Judge,
        mirror: Mirror,
        records: Sequence[Record],
        nodes: Iterable[Node],
        now: datetime,
    ) -> None:
        inventory = Inventory(live=True, read_at=now)
        inventory = inventory.adding([*records, *_surroundings(mirror, records)])
        self.judgement = judge.judge(inventory, now.date(), _SUBJECTS)
        if self.judgement.failure:
            raise IncompleteError(self.judgement.failure)
        self.pods = {pod.key: pod for pod in inventory.pods}  # each with its top controller
        keys = {record.key for record in (*records, *nodes)}
        # What is open against a changed object and lowers a verdict, and that by the object's key.
        self.open: list[Occurrence] = []
        self.against: dict[str, list[Occurrence]] = {}
        for found in self.judgement.answers.occurrences:
            if found.rule.claim and not found.exemption:
                own = [r.key for r in found.objects if not isinstance(r, Ref) and r.key in keys]
                self.open += [found] if own else []
                for key in own:
                    self.against.setdefault(key, []).append(found)


def _surroundings(mirror: Mirror, records: Sequence[Record]) -> Iterator[Record]:
    pods = [record for record in records if isinstance(record, Pod)]
    spaces = {pod.namespace for pod in pods}
    wanted = {(p.owner.kind, p.namespace, p.owner.name) for p in pods if p.owner}
    yield from mirror.nodes.values()
    yield from mirror.of(Record, listings_of(runtime_class.KINDS))
    yield from (n for n in mirror.of(Namespace, listings_of(namespace.KINDS)) if n.name in spaces)
    if wanted:
        yield from (o for o in mirror.of(Pod, _OWNERS) if (o.kind, o.namespace, o.name) in wanted)


def findings_from(
    judgement: Judgement, occurrences: Iterable[Occurrence], cluster: str, now: datetime
) -> Iterator[tuple[Finding, dict[str, Verdict], RecordedFinding]]:
    """As a report would have them, without their fixes. Each with what it makes of the pools."""
    own = replace(judgement, answers=replace(judgement.answers, occurrences=tuple(occurrences)))
    findings = {
        key: build_finding(judged, own, Fix("", ""), cluster, now)
        for key, judged in own.findings.items()
    }
    owners.mark(own, findings, ())
    for key, judged in own.findings.items():
        verdicts = worst(map(judgement.verdicts_from, judged.occurrences))
        claim = judged.rule.claim if judged.rule.is_custom else None
        yield findings[key], verdicts, recorded_finding(findings[key], verdicts, claim)


def sighted_in(
    judgement: Judgement, occurrences: Iterable[Occurrence], cluster: str, now: datetime
) -> Sighted:
    found = list(findings_from(judgement, occurrences, cluster, now))
    return Sighted([finding for finding, *_ in found], worst(own for _, own, _ in found), now)


def worst(verdicts: Iterable[Mapping[str, Verdict]]) -> dict[str, Verdict]:
    found: dict[str, Verdict] = {}
    for own in verdicts:
        for pool, verdict in own.items():
            found[pool] = min(found.get(pool, verdict), verdict, key=VERDICTS.index)
    return found
