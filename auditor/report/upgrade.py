"""Reading what earlier releases stored: their reports, and what their policies put in audit logs.

Only here does the product take facts from its own sentences, since those releases left no fields.
"""

import re
from collections.abc import Iterator
from datetime import UTC
from operator import attrgetter

from msgspec import structs

from auditor.report.model import Finding, Holder, PoolPicture, ReadFrom, Report

_OF_NODE_GROUPS = (
    "template-missing-taint",
    "control-plane-untainted",
    "default-taint-dropped",
    "invalid-taint",
)
_RULE = re.compile(r"([a-z]+(?:-[a-z]+)+): ")
_NAME = r"(?:[a-z0-9]|\{value\})(?:[-\w.]|\{value\})*"
_POOL = re.compile(rf"(?<!every )\bpool ({_NAME})")
_OTHERS = re.compile(rf" Also pools: ({_NAME}(?:, {_NAME})*)$")
_SETTING = re.compile(r"to admission\.(controllers|schedulers)\b")


def upgrade(report: Report) -> None:
    """Fill in the fields that the report's release did not write, where the rest shows them."""
    for cluster in report.clusters:
        if cluster.scanned_at and not cluster.scanned_at.tzinfo:
            cluster.scanned_at = cluster.scanned_at.replace(tzinfo=UTC)
    for pool in report.pools:
        if pool.access and pool.access[0].routes and not pool.access[0].routes[0].through:
            pool.access = list(map(_with_first_bindings, pool.access))
    carried = report.baseline.unverified if report.baseline else []
    for finding in () if report.narrowed else (*report.findings, *carried):
        if finding.read_from is None:
            finding.read_from = _read_from(finding)
            if finding.rule in _OF_NODE_GROUPS and finding.kind != "Node":
                values = (evidence.value or "" for evidence in finding.evidence)
                finding.node_groups = sorted({value.partition(": ")[0] for value in values})


def _with_first_bindings(holder: Holder) -> Holder:
    routes = (
        structs.replace(held, through="".join(held.via[:1]).partition(": may ")[0])
        for held in holder.routes
    )
    return structs.replace(holder, routes=tuple(routes))


def _read_from(old: Finding) -> ReadFrom:
    files = sorted({evidence.file for evidence in old.evidence if evidence.file})
    ran = bool(old.pods) and any(found.node for found in old.objects)
    if ran or (files and not any(evidence.line for evidence in old.evidence)):
        return ReadFrom(dumps=files, kinds=["Pod" if old.pods else old.kind])
    if not files and (old.namespace or old.kind == "Node"):
        return ReadFrom(kinds=[old.kind], live=True)
    return ReadFrom(manifests=files)


def take_earlier_runs(finding: Finding, before: dict[str, Finding]) -> Finding | None:
    """Reports without verdicts gave each run of a short-lived owner a finding of its own."""
    if "*" not in finding.name:
        return None
    pods = {pod.name for pod in finding.objects}
    about = attrgetter("rule", "pool", "namespace", "kind", "status")
    runs = [
        before.pop(old.id)
        for old in list(before.values())
        if about(old) == about(finding) and "*" not in old.name
        if pods.intersection(pod.name for pod in old.objects)
    ]
    return min(runs, key=Finding.order, default=None)


def findings_behind(pool: PoolPicture, report: Report) -> Iterator[Finding]:
    """The open findings that concern a pool, in a report without verdicts."""
    near = (*pool.inside, *pool.could_enter)
    uninvited = {(w.kind, w.namespace, w.name) for w in near if w.standing == "unauthorized"}
    for finding in report.open:
        enters = (finding.kind, finding.namespace, finding.name) in uninvited
        if finding.pool == pool.name or (enters and finding.rule == "blanket-toleration"):
            yield finding


def facts_in_message(message: str) -> tuple[list[str], list[str], list[str]]:
    """The rule, the pools and the setting, from a policy that wrote no audit annotations."""
    rule, first = _RULE.match(message), _POOL.search(message.partition(" Fix: ")[0])
    pools = [first[1].rstrip(".")] if first and rule else []
    if others := _OTHERS.search(message):
        pools += others[1].split(", ")
    return [rule[1]] if rule else [], pools, _SETTING.findall(message)[:1]
