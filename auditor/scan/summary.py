"""The parts of a report that say what was read, what passed and what was accepted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from auditor.config.exemptions import SYSTEM_REASON
from auditor.config.model import Config
from auditor.findings.build import Key
from auditor.findings.occurrences import Occurrence
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.report.model import (
    Coverage,
    Finding,
    RegisterEntry,
    Result,
    RuleResult,
    Scope,
    Skipped,
)
from auditor.rules.catalog import CUSTOM_PREFIX, Rule
from auditor.scan.evaluate import Evaluation
from auditor.shapes.questions import NEEDS
from auditor.shapes.templates import UNKNOWN
from auditor.text.words import count, some

_ABOUT_TEMPLATES = ("template-pool", "control-plane", "control-plane-template")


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
        sources=inventory.sources,
        files_read=inventory.files_read,
        files_skipped=[Skipped(*pair) for pair in sorted(inventory.skipped.items())],
        notes=[Note(n.code, n.message, n.level, cluster) for n in (*notes, *skips)],
    )


def rule_results(
    rules: Iterable[Rule],
    evaluation: Evaluation,
    findings: Sequence[Finding],
    notes: Sequence[Note],
    cluster: str,
    complete: bool,
) -> list[RuleResult]:
    config, inventory = evaluation.config, evaluation.inventory
    failed: dict[str, set[str | None]] = defaultdict(set)
    for finding in (finding for finding in findings if finding.status == "open"):
        failed[finding.rule].add(finding.pool)
    unknown_templates = any(note.code == UNKNOWN for note in notes)
    results = []
    for rule in rules:
        asked = evaluation.asked.get(rule.name, set())
        doubt = ""
        if not config.enabled(rule.name):
            doubt = "switched off in the config"
        elif not complete:
            doubt = "the scan is incomplete"
        elif unknown_templates and rule.subject in _ABOUT_TEMPLATES:
            doubt = "some node templates are unknown"
        needs = f"{rule.subject}s" if rule.name.startswith(CUSTOM_PREFIX) else NEEDS[rule.subject]
        reason = doubt or ("" if asked else f"needs {needs}")

        def result(fails: bool, judged: bool) -> Result:
            return "failed" if fails else "passed" if judged else "notEvaluated"

        per_pool = "pool" in rule.subject and config.pools
        scopes = [
            Scope(
                cluster,
                pool.name,
                result(pool.name in failed[rule.name], pool.name in asked and not doubt),
            )
            for pool in config.pools
            if per_pool
        ]
        overall = result(bool(failed[rule.name]), not reason)
        results.append(
            RuleResult(
                name=rule.name,
                result=overall,
                title=rule.title,
                description=rule.description,
                severity=config.severity(rule.name) or rule.severity,
                reason=reason if overall == "notEvaluated" else None,
                vacuous=not doubt and not asked and _nothing_left(rule, inventory),
                controls=list(rule.controls),
                scopes=scopes or [Scope(cluster, None, overall)],
            )
        )
    return results


def _nothing_left(rule: Rule, inventory: Inventory) -> bool:
    """Whether the input has the kind of object that the rule reads, and none that concerns it."""
    if rule.subject == "toleration":
        return not inventory.live and bool(inventory.pods)
    if rule.subject == "taint":
        return not inventory.live and bool(inventory.nodes or inventory.node_templates)
    return rule.subject == "exemption"


def register(
    config: Config, groups: Mapping[Key, list[Occurrence]], cluster: str, today: date
) -> list[RegisterEntry]:
    system = -1
    uses = Counter(
        index
        for occurrences in groups.values()
        for index in {
            i for each in occurrences if each.exemption for i in each.exemption.indexes or (system,)
        }
    )
    entries = [
        RegisterEntry(
            cluster=cluster,
            rules=list(each.rules),
            target=each.target,
            reason=each.reason.strip(),
            expires=str(each.expires) if each.expires else None,
            expired=each.expired(today),
            findings=uses[index],
            pools=list(each.pools),
        )
        for index, each in enumerate(config.exemptions)
    ]
    if config.system_exemption:
        rules = ["every pod rule but invalid-toleration"]
        entries.append(
            RegisterEntry(cluster, rules, "kube-system", SYSTEM_REASON, None, False, uses[system])
        )
    return entries
