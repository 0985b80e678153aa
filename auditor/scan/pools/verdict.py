"""Whether a pool is breached, exposed, unknown or isolated, and why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from auditor.inventory.coverage import Note
from auditor.inventory.kinds.node import Node
from auditor.policy.config.model import Pool
from auditor.policy.rules.catalog import Rule
from auditor.report.model import VERDICTS, Verdict
from auditor.scan.findings.grouping import FindingKey, JudgedFinding
from auditor.scan.pools.traffic import Traffic
from auditor.scan.subjects.situation import Occurrence, Situation
from auditor.util.words import count, some


@dataclass(frozen=True)
class PoolVerdict:
    verdict: Verdict
    reasons: Sequence[str]
    findings: Sequence[FindingKey]  # those behind it


def verdict_from(rule: Rule, *, ran: bool) -> Verdict | None:
    """What an open finding makes of a pool that it concerns. `ran`: its pods have been there."""
    if rule.claim is None:
        return None
    if rule.cause.only_doubts:
        return "unknown"
    return "breached" if ran and rule.claim == "occupants" else "exposed"


def pools_concerned(occurrence: Occurrence, traffic: Mapping[Pool, Traffic]) -> list[str]:
    """The pool that it names, or else those that its object is in or could get into."""
    if occurrence.violation.pool:
        return [occurrence.violation.pool]
    if isinstance(node := occurrence.about, Node):
        return [pool.name for pool in traffic if pool.has(node.labels)]
    if not occurrence.pods:
        return [pool.name for pool in traffic]
    if occurrence.rule.claim == "workloads":
        return [pool.name for pool, own in traffic.items() if occurrence.key in own.uninvited]
    return [pool.name for pool, own in traffic.items() if occurrence.key in own.standings]


def pool_verdicts(
    situation: Situation,
    traffic: Mapping[Pool, Traffic],
    findings: Iterable[JudgedFinding],
    notes: Sequence[Note],
) -> Iterator[tuple[str, PoolVerdict]]:
    # By pool, then by rule and whether the pods have not run.
    causes: dict[str, dict[tuple[Rule, bool], list[FindingKey]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for finding in _counting(findings, situation):
        rule, own = finding.rule, finding.occurrences
        ran = any(pod.state != "manifest" for occurrence in own for pod in occurrence.pods[:1])
        cause = rule, rule.claim == "occupants" and not ran
        for name in {name for found in own for name in pools_concerned(found, traffic)}:
            causes[name][cause].append(finding.key)
    for pool, flow in traffic.items():
        verdicts: list[Verdict] = ["isolated"]
        reasons, behind = [], []
        for rule, not_run in sorted(causes[pool.name], key=lambda c: (*_order(c[0]), c[1])):
            keys, words = causes[pool.name][rule, not_run], rule.cause
            sentence = (not_run and words.for_manifests) or words.sentence
            names = some(key.target for key in keys)
            reasons.append(f"{sentence.replace('{}', count(len(keys), words.counts))}: {names}.")
            verdicts.append(verdict_from(rule, ran=not not_run) or "unknown")
            behind += keys
        doubts = list(_doubts(situation, pool, notes))
        if flow.unseen and not behind:
            names = some(map(str, sorted(flow.unseen)))
            doubt = f"Its next node may get pods of {names}: add the DaemonSets to the input."
            doubts.insert(0, doubt)
        if doubts:
            verdicts.append("unknown")
        yield pool.name, PoolVerdict(min(verdicts, key=VERDICTS.index), reasons + doubts, behind)


def _counting(findings: Iterable[JudgedFinding], situation: Situation) -> Iterator[JudgedFinding]:
    """The open findings that bear on a claim. A node without pods says nothing of occupants."""
    for finding in findings:
        if finding.rule.claim and not finding.key.exempt:
            node = finding.occurrences[0].about
            about_its_pods = finding.rule.claim == "occupants" and isinstance(node, Node)
            if not about_its_pods or finding.key.ref.name in situation.inventory.nodes_with_pods:
                yield finding


def _order(rule: Rule) -> tuple[int, str]:
    return rule.cause.order, rule.name


def _doubts(situation: Situation, pool: Pool, notes: Sequence[Note]) -> Iterator[str]:
    config, groups = situation.config, situation.groups
    if errors := [note for note in notes if note.level == "error"]:
        yield errors[0].as_reason()
        return  # whatever else is missing follows from that
    yield from _first_few([note for note in notes if note.level == "partial"])
    if not situation.inventory.nodes:
        yield "The input has no nodes: add them, or scan the cluster."
    elif not groups.members[pool] and not pool.allow_empty:
        cure = "if tenants may scale to zero," if pool.family else "correct its nodeSelector, or"
        yield f"No node is in it: {cure} set allowEmpty."
    if not any(group.traits.stored and group.traits.state != "manifest" for group in groups.pods):
        yield "The input has no pods from a cluster: add them, or scan the cluster."
    off = [
        rule.name
        for rule in sorted(situation.rules, key=_order)
        if rule.claim and not (rule.cause.only_doubts or config.enabled(rule.name))
        if rule.claim != "access" or config.approvals(pool) is not None
    ]
    if off:
        yield f"The config switches off {', '.join(off)}."
    yield from _first_few([n for n in notes if n.level == "info" and n.bears_on(pool.name)])


def _first_few(notes: Sequence[Note]) -> Iterator[str]:
    yield from (note.as_reason() for note in notes[:3])
    if len(notes) > 3:
        yield f"Coverage has {count(len(notes) - 3, 'more such note')}."
