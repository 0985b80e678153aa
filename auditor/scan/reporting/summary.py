"""The parts of a report that say what was read, what passed and what was accepted."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date

from msgspec import structs

from auditor.inventory.coverage import Note, Part
from auditor.inventory.inventory import Inventory
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE, SYSTEM_REASON, Exemptions
from auditor.policy.rules.catalog import Rule
from auditor.report.model import Coverage, RegisterEntry, Result, RuleResult, Scope, Skipped
from auditor.scan.findings.grouping import FindingKey
from auditor.scan.judgement import Judgement
from auditor.scan.subjects import subject_of
from auditor.util.words import count, some

_UNJUDGED: dict[Part, str] = {
    "workloads": "some workloads were not judged",
    "nodeTemplates": "some node templates are unknown",
    "access": "some RBAC was not read",
}


def coverage_of(inventory: Inventory, notes: Iterable[Note], cluster: str) -> Coverage:
    skipped = defaultdict(list)
    for file, reason in sorted(inventory.skipped.items()):
        skipped[reason].append(file)
    skips = (
        Note("file-skipped", f"skipped {count(len(files), 'file')} ({reason}): {some(files, 2)}")
        for reason, files in sorted(skipped.items())
    )
    pods = sum(pod.kind == "Pod" for pod in inventory.pods)
    return Coverage(
        nodes=len(inventory.nodes),
        pods=pods,
        workloads=len(inventory.pods) - pods,
        node_templates=len(inventory.node_templates),
        namespaces=sorted({pod.namespace for pod in inventory.pods}),
        sources=list(inventory.sources),
        files_read=inventory.files_read,
        files_skipped=[Skipped(*pair) for pair in sorted(inventory.skipped.items())],
        notes=[structs.replace(note, cluster=cluster) for note in (*notes, *skips)],
    )


def rule_results(judgement: Judgement, cluster: str, complete: bool) -> list[RuleResult]:
    failed: dict[str, set[str | None]] = defaultdict(set)
    for found in (found for found in judgement.answers.occurrences if not found.exemption):
        pools, ref = failed[found.rule.name], found.ref
        pools.add(found.violation.pool)
        pools.update(subject_of(found.rule).also_holds_for(judgement, found))
        if ref.kind == "Pool":  # a fault in a family's config is one in each member's
            pools.update(pool.name for pool in judgement.config.pools if pool.family == ref.name)
    for pools in failed.values():  # a family has not passed while a member fails
        pools.update([p.family for p in judgement.config.pools if p.family and p.name in pools])
    shown = set(judgement.shown_pools)

    def result_of(rule: Rule) -> RuleResult:
        subject, judged = subject_of(rule), judgement.answers.judged.get(rule.name, set())
        unjudged = [
            n
            for n in judgement.notes
            if (rule.name in n.rules if n.rules else n.unjudged == subject.part)
        ]

        def doubt(pool: str | None) -> str:
            if not judgement.config.enabled(rule.name):
                return "switched off in the config"
            if not complete:
                return "the scan is incomplete"
            parts = (note.unjudged for note in unjudged if note.unjudged and note.bears_on(pool))
            return next((_UNJUDGED[part] for part in parts), "")

        def result(fails: bool, earned: bool) -> Result:
            return "failed" if fails else "passed" if earned else "notEvaluated"

        reason = doubt(None) or ("" if judged else f"needs {subject.needs}")
        overall = result(bool(failed[rule.name]), not reason)

        vacuous = not doubt(None) and not judged and subject.vacuous(judgement.inventory)

        def scope(pool: str | None, own: Result) -> Scope:
            why = doubt(pool) or f"needs {subject.needs}"
            return Scope(
                cluster,
                pool,
                own,
                doubt(pool) or None,
                why if own == "notEvaluated" else None,
                vacuous,
            )

        scopes = [
            scope(name, result(name in failed[rule.name], name in judged and not doubt(name)))
            for name in (p.name for p in judgement.config.pools if p in shown or p.name in judged)
            if subject.per_pool
        ]
        return RuleResult(
            name=rule.name,
            result=overall,
            title=rule.title,
            description=rule.description,
            severity=judgement.config.severity(rule.name) or rule.severity,
            reason=reason if overall == "notEvaluated" else None,
            vacuous=vacuous,
            controls=list(rule.controls),
            scopes=scopes or [scope(None, overall)],
        )

    return list(map(result_of, judgement.rules))


def _no_longer_covered(judgement: Judgement, ids: Mapping[FindingKey, str]) -> dict[int, list[str]]:
    """By exemption, the open findings that it would cover but for its expiry or its images."""
    config, found = judgement.config, defaultdict(list)
    has_expired = any(exemption.expired(judgement.today) for exemption in config.exemptions)
    ever = Exemptions(config, date.min)
    for key in (key for key in ids if not key.exempt):
        indexes: set[int] = set()
        for own in judgement.findings[key].occurrences:
            match = has_expired and ever.match([key.rule], own.violation.pool, own.objects[0])
            indexes.update(match.indexes if match else (), own.lapse.indexes if own.lapse else ())
        for index in indexes:
            found[index].append(ids[key])
    return found


def register(
    judgement: Judgement, ids: Mapping[FindingKey, str], cluster: str
) -> list[RegisterEntry]:
    system = -1
    uses: dict[int, list[str]] = defaultdict(list)
    for key, finding_id in ids.items():
        matches = (
            found.exemption for found in judgement.findings[key].occurrences if found.exemption
        )
        for index in {index for match in matches for index in match.indexes or (system,)}:
            uses[index].append(finding_id)
    lapsed = _no_longer_covered(judgement, ids)
    entries = [
        RegisterEntry(
            cluster=cluster,
            rules=list(exemption.rules),
            target=exemption.target,
            reason=exemption.reason.strip(),
            expires=str(exemption.expires) if exemption.expires else None,
            expired=exemption.expired(judgement.today),
            findings=len(uses[index]),
            covers=uses[index],
            approved_by=exemption.approved_by,
            ticket=exemption.ticket,
            pools=list(exemption.pools),
            lets_in=len({ref for ref, _ in judgement.answers.let_in.get(index, ())}),
            images=list(exemption.images),
            would_cover=lapsed[index],
        )
        for index, exemption in enumerate(judgement.config.exemptions)
    ]
    entries += (
        RegisterEntry(
            cluster=cluster,
            rules=["the route escape, by running a privileged pod"],
            target=", ".join(accepted.namespaces),
            reason=accepted.reason.strip(),
            expires=None,
            expired=False,
            findings=0,
            setting="podSecurity",
        )
        for accepted in judgement.config.pod_security
    )
    if judgement.config.system_exemption:
        rules = ["every pod rule, except those that report that a pod cannot run"]
        entries.append(
            RegisterEntry(
                cluster,
                rules,
                SYSTEM_NAMESPACE,
                SYSTEM_REASON,
                None,
                False,
                len(uses[system]),
                covers=uses[system],
            )
        )
    return entries
