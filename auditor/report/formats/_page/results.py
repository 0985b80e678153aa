"""What each rule and control comes to in each cluster. A pass names what it leaves out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from auditor.policy.rules.names import ACCESS_RULE
from auditor.report.formats import _wording
from auditor.report.formats._controls import CONTROLS
from auditor.report.model import Cluster, Report, RuleResult, Scope
from auditor.util.words import count, some

RuleState = Literal["failed", "partly", "notEvaluated", "passed", "vacuous"]
LABELS: dict[RuleState, str] = {
    "failed": "failed",
    "partly": "partly evaluated",
    "notEvaluated": "not evaluated",
    "passed": "passed",
    "vacuous": "nothing to judge",
}
_POOLS_NAMED = 12
_PARTIAL = ("partial input", "this holds only for what was read")


def _label(state: RuleState, exceptions: int) -> str:
    but = f" with {count(exceptions, 'exception')}" if state == "passed" and exceptions else ""
    return LABELS[state] + but


@dataclass
class Outcome:
    cluster: str  # empty for a whole fleet
    state: RuleState
    open: int
    exceptions: int  # exempt findings
    lines: list[tuple[str, str]] = field(default_factory=list)  # a result, and what has it
    unevaluated: list[str | None] = field(default_factory=list)  # pools, or None for the cluster

    @property
    def label(self) -> str:
        return _label(self.state, self.exceptions)


class Judged(NamedTuple):
    """A rule or a control."""

    name: str
    description: str
    filters: dict[str, str]  # that show its findings
    overall: Outcome
    clusters: list[Outcome]


def rules(report: Report) -> list[Judged]:
    judge = _Judge(report)
    found = []
    for rule in report.rules:
        outcomes = [judge.outcome(rule, cluster) for cluster in report.clusters]
        found.append(
            Judged(rule.name, rule.description, {"rule": rule.name}, _sum(outcomes), outcomes)
        )
    return found


def controls(report: Report, judged: Sequence[Judged]) -> list[Judged]:
    found = []
    for key, title in CONTROLS.items():
        cited = [
            row for row, rule in zip(judged, report.rules, strict=True) if key in rule.controls
        ]
        if cited:
            each = [
                _control(cluster.name, {rule.name: rule.clusters[number] for rule in cited})
                for number, cluster in enumerate(report.clusters)
            ]
            names = ", ".join(rule.name for rule in cited)
            found.append(Judged(title, names, {"of": key}, _sum(each), each))
    return found


def tally(outcomes: Iterable[Outcome]) -> str:
    """Such as '2 failed, 5 passed, 1 passed with exceptions'."""
    found = Counter((outcome.state, bool(outcome.exceptions)) for outcome in outcomes)
    parts = []
    for state, label in LABELS.items():
        plain, excepted = found[state, False], found[state, True]
        if state == "passed":
            parts += [(plain, label), (excepted, "passed with exceptions")]
        else:
            parts.append((plain + excepted, f"with {label}" if state == "vacuous" else label))
    return ", ".join(f"{number} {label}" for number, label in parts if number) or "None was loaded"


def _combined(states: Iterable[RuleState]) -> RuleState:
    found = set(states) - {"vacuous"}
    if len(found) > 1:
        return "failed" if "failed" in found else "partly"
    return found.pop() if found else "vacuous"


def _sum(parts: Sequence[Outcome], cluster: str = "") -> Outcome:
    state = _combined(outcome.state for outcome in parts)
    total = Outcome(cluster, state, sum(o.open for o in parts), sum(o.exceptions for o in parts))
    if state != "failed" and any(_PARTIAL in outcome.lines for outcome in parts):
        total.lines.append(_PARTIAL)
    return total


def _control(cluster: str, outcomes: dict[str, Outcome]) -> Outcome:
    control = _sum(list(outcomes.values()), cluster)
    if control.state == "vacuous":
        control.state = "notEvaluated"
        control.lines = [(LABELS["vacuous"], ", ".join(outcomes))]
    if failed := [name for name, outcome in outcomes.items() if outcome.state == "failed"]:
        control.lines.append((LABELS["failed"], ", ".join(failed)))
    gaps = defaultdict(list)
    for name, outcome in outcomes.items():
        if outcome.unevaluated:
            gaps[some(filter(None, outcome.unevaluated), _POOLS_NAMED)].append(name)
    for pools, names in gaps.items():
        where = f" for {pools}" if pools else ""
        control.lines.append((LABELS["notEvaluated"] + where, ", ".join(names)))
    return control


class _Judge:
    def __init__(self, report: Report) -> None:
        self._alone = len(report.clusters) == 1
        self._findings = Counter((f.cluster, f.rule, f.status) for f in report.findings)
        self._exempt = Counter(
            (f.cluster, f.rule, f.pool) for f in report.findings if f.status == "exempt"
        )
        self._family = {(p.cluster, p.name): p.family for p in report.pools if p.family != p.name}
        self._partial = {note.cluster for note in _wording.gaps(report) if note.level == "partial"}

    def outcome(self, rule: RuleResult, cluster: Cluster) -> Outcome:
        scopes = self._scopes(rule, cluster)
        opened, exempt = (self._findings[cluster.name, rule.name, s] for s in ("open", "exempt"))
        if not opened and not cluster.stale and (why := _nothing_to_judge(rule, scopes)):
            return Outcome(cluster.name, "vacuous", opened, exempt, [("", why)])
        state = "failed" if opened else _combined(scope.result for scope in scopes)
        outcome = Outcome(cluster.name, state, opened, exempt)
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for scope in sorted(scopes, key=lambda other: list(LABELS).index(other.result)):
            alike[self._said(rule, cluster, scope)] += [scope.pool] if scope.pool else []
            if scope.result == "notEvaluated":
                outcome.unevaluated.append(scope.pool)
        for (label, why), pools in alike.items():
            names = some(pools, _POOLS_NAMED)
            text = f"{names} ({why})" if names and why else names or why
            if text and len(alike) == 1 and label == outcome.label:
                outcome.lines.append(("", f"for {text}" if names else text))
            elif text:
                outcome.lines.append((label, text))
        if cluster.name in self._partial and state in ("passed", "partly"):
            outcome.lines.append(_PARTIAL)
        return outcome

    def _scopes(self, rule: RuleResult, cluster: Cluster) -> list[Scope]:
        scopes = [scope for scope in rule.scopes if scope.cluster == cluster.name]
        # A rule's own result can rest on a pool that the report does not list.
        hidden = rule.result != "passed" and all(scope.result == "passed" for scope in scopes)
        if self._alone and (hidden or not scopes):
            return [*scopes, Scope(cluster.name, None, rule.result)]
        why = "its report lacks this rule" if cluster.scanned_at else "it has no report"
        return scopes or [Scope(cluster.name, None, "notEvaluated", reason=why)]

    def _said(self, rule: RuleResult, cluster: Cluster, scope: Scope) -> tuple[str, str]:
        """A scope's result, and why."""
        if scope.result == "notEvaluated":
            stale = "its report is not current" if cluster.stale else ""
            own = rule.reason if self._alone else ""  # a fleet's may be another cluster's
            why = stale or scope.reason or scope.doubt or own or "the report does not say why"
            return LABELS["notEvaluated"], why
        pools = {scope.pool, self._family.get((cluster.name, scope.pool or "")) or scope.pool}
        exceptions = sum(self._exempt[cluster.name, rule.name, pool] for pool in pools)
        doubt = f"there may be more: {scope.doubt}" if scope.doubt else ""
        return _label(scope.result, exceptions), doubt


def _nothing_to_judge(rule: RuleResult, scopes: Sequence[Scope]) -> str:
    """Why, or '' if the rule had something to judge, or may have had."""
    if not all(scope.result == "notEvaluated" and not scope.doubt for scope in scopes):
        return ""
    if scopes[0] not in rule.scopes:  # the cluster has no result for it
        return ""
    # With `access` and without RBAC, the scope would have a doubt.
    if rule.name == ACCESS_RULE:
        return "no pool has an access list"
    vacuous = rule.vacuous or scopes[0].vacuous
    return (scopes[0].reason or "nothing that it applies to") if vacuous else ""
