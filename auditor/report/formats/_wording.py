"""Sentences that several formats share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from auditor.inventory.coverage import Note
from auditor.policy.rules.catalog import Claim
from auditor.report.formats._rows import Row
from auditor.report.model import GOOD_VERDICTS, VERDICTS, ClaimResult, Finding, PoolPicture, Report
from auditor.util.words import count, some

BLOCKED = "admission --enforce would refuse it, or its next pod"
ENFORCEMENT = {
    "deny": "enforced",
    "warn": "admission only warns",
    "off": "not enforced",
    "drifted": "admission policies differ from the config",
    "unknown": "enforcement unknown",
}
_DETAILS_SHOWN = 12
_MOVES = {
    "dropped": "Pool {pool} is no longer in the config, and had {nodes}",
    "left": "{nodes} left pool {pool}",
    "unverified": "This scan did not see {nodes} of pool {pool}",
    "removed": "Pool {pool} lost {nodes} that the cluster or dump no longer has",
    "joined": "{nodes} joined pool {pool}",
}
ROUTES = {
    "blanket": "blanket toleration",
    "copied": "copied toleration",
    "injected": "injected toleration",
    "direct": "bound directly or older than the taint",
    "untainted": "node untainted",
}


def headline(report: Report) -> str:
    if not report.complete:
        return "Incomplete: this is not a pass"
    found = count(len(report.open), "open finding") if report.open else "No open findings"
    if gaps(report):
        return f"{found}, in partial input"
    unjudged = any(note.unjudged not in (None, "access") for note in report.coverage.notes)
    return f"{found}, but some input was not judged" if unjudged and not report.open else found


def verdicts(report: Report) -> str:
    """How many pools have each verdict, or '' without pools."""
    found = Counter(pool.verdict for pool in report.pools)
    parts = [(found[verdict], verdict) for verdict in VERDICTS if found[verdict]]
    return ", ".join(
        f"{f'{number:,}' if position else count(number, 'pool')} {verdict}"
        for position, (number, verdict) in enumerate(parts)
    )


def pools_worst_first(report: Report) -> list[PoolPicture]:
    return sorted(report.pools, key=lambda pool: VERDICTS.index(pool.verdict))


def pool_name(report: Report, pool: PoolPicture) -> str:
    return f"{pool.cluster}/{pool.name}" if len(report.clusters) > 1 else pool.name


def reasons(pool: PoolPicture) -> list[str]:
    """A clean or isolated pool has none, and gets a sentence on what its exemptions leave open."""
    if pool.reasons:
        return pool.reasons
    exempt = sum(workload.standing == "exempt" for workload in (*pool.inside, *pool.could_enter))
    untainted = sum(not node.tainted for node in pool.nodes)
    parts = [count(exempt, "workload")] if exempt else []
    if untainted:
        parts.append(count(untainted, "untainted node"))
    but = f", beyond the exemptions for {' and '.join(parts)}" if parts else ""
    if pool.verdict == "clean":
        return [f"Nothing is wrong in what was read{but}."]
    return [f"Nothing unauthorized is inside or could get in{but}."]


def claims(found: Mapping[Claim, ClaimResult]) -> str:
    """Which claims are in each state, or '' for a report that has none."""
    parts = (
        (state, ", ".join(name for name, claim in found.items() if claim.state == state))
        for state in ("fails", "holds", "waived", "unproven")
    )
    return " ".join(f"{state.capitalize()}: {names}." for state, names in parts if names)


def next_step(pool: PoolPicture) -> str:
    """The one step toward `isolated`, or '' if its reasons say what to do."""
    if any(claim.state == "fails" for claim in pool.claims.values()):
        return "Fix or accept the findings behind this verdict."
    unproven = (claim.reason for claim in pool.claims.values() if claim.state == "unproven")
    return next(unproven, "") if pool.verdict == "clean" else ""


def tone(report: Report) -> str:
    """`clean` only when nothing is open, and every pool is clean or isolated."""
    if report.open:
        return report.open[0].severity
    doubtful = gaps(report) or any(pool.verdict not in GOOD_VERDICTS for pool in report.pools)
    return "medium" if doubtful else "clean"


def cross_check(report: Report) -> str:
    check = report.cross_check
    return f"Rego and CEL agreed on {check.agreed:,} of {count(check.compared, 'evaluation')}"


def severities(report: Report) -> str:
    return ", ".join(f"{n:,} {name}" for name, n in report.open_by_severity().items() if n)


def gaps(report: Report) -> list[Note]:
    return [note for note in report.coverage.notes if note.level != "info"]


def note_text(report: Report, note: Note) -> str:
    return f"{note.cluster}: {note.message}" if len(report.clusters) > 1 else note.message


def coverage(report: Report) -> str:
    seen = report.coverage
    parts = [count(seen.nodes, "node"), count(seen.pods, "pod")]
    if seen.workloads or seen.pods:
        parts += [count(seen.workloads, "workload template")]
    parts += [count(seen.node_templates, "node template")] if seen.node_templates else []
    parts += [count(len(seen.namespaces), "namespace")]
    return ", ".join(parts + ([count(seen.files_read, "file")] if seen.files_read else []))


def change_counts(report: Report) -> dict[str, int]:
    """How many open findings are new, and so on. Empty without a baseline."""
    if report.baseline is None:
        return {}
    found = Counter(finding.change for finding in report.open)
    resolved = sum(finding.status == "open" for finding in report.baseline.resolved)
    always = {"new": found["new"], "unchanged": found["unchanged"], "resolved": resolved}
    rarely = {"unverified": len(report.baseline.unverified), "without a baseline": found[None]}
    return always | {change: number for change, number in rarely.items() if number}


def changes(report: Report) -> str:
    return ", ".join(f"{number:,} {change}" for change, number in change_counts(report).items())


def change_details(report: Report) -> list[str]:
    """Sentences on what the counts of `changes` leave unsaid, the most pressing first."""
    lines = list(_change_details(report))
    if len(lines) > _DETAILS_SHOWN:
        lines[_DETAILS_SHOWN:] = [f"And {len(lines) - _DETAILS_SHOWN:,} more, in the JSON report."]
    return lines


def _change_details(report: Report) -> Iterator[str]:
    if report.baseline is None:
        return
    if names := report.baseline.not_compared:
        yield f"No baseline for {some(names, 10)}."
    moves = sorted(report.baseline.pool_changes, key=lambda move: list(_MOVES).index(move.change))
    for change in moves:
        pool = f"{change.cluster}/{change.pool}" if len(report.clusters) > 1 else change.pool
        sentence = _MOVES[change.change].format(nodes=count(len(change.nodes), "node"), pool=pool)
        yield f"{sentence}: {some(change.nodes, 5)}." if change.nodes else f"{sentence}."
    for why, number in Counter(f.unseen for f in report.baseline.unverified).most_common():
        yield f"{number:,} unverified: {why or 'not seen by this scan'}."


def exempt(report: Report) -> str:
    """Names each exempt workload once, those with the most findings first."""
    found = Counter(
        (f.cluster, f.group, f.kind, f.target, _noun(f))
        for f in report.findings
        if f.status == "exempt"
    )
    if not found:
        return count(0, "workload")
    nouns = Counter(noun for *_, noun in found)
    names = (
        f"{kind} {target}" + (f" in {cluster}" if len(report.clusters) > 1 else "")
        for (cluster, _, kind, target, _), _ in found.most_common()
    )
    what = ", ".join(count(number, noun) for noun, number in nouns.most_common())
    return f"{what} ({count(found.total(), 'finding')}): {some(names, 5)}"


def _noun(finding: Finding) -> str:
    return "workload" if finding.namespace else "node" if finding.kind == "Node" else "other object"


def pools(row: Row, limit: int) -> str:
    names = some((finding.pool or "" for finding in row), limit)
    return f"{count(len(row), 'pool')}: {names}" if len(row) > 1 else f"pool {names}"


def message(row: Row) -> str:
    """Each pool has a message of its own. One stands for all that have its route."""
    if len(row) == 1:
        return row[0].message
    by_route = defaultdict(list)
    for finding in row:
        by_route[finding.route].append(finding)
    return " ".join(
        f"In {pools(alike, 10)}. "
        + ("For example: " if any(finding.message != alike[0].message for finding in alike) else "")
        + alike[0].message
        for alike in by_route.values()
    )


def novelty(row: Row) -> str:
    """'' if nothing in the row is new."""
    new = sum(finding.change == "new" for finding in row)
    return "new" if new == len(row) else f"new in {count(new, 'pool')}" if new else ""


def details(finding: Finding) -> str:
    """A finding as plain text."""
    lines = [f"{finding.kind} {finding.target}: {finding.message}"]
    for evidence in finding.evidence:
        place = f" ({evidence.file}:{evidence.line})" if evidence.file and evidence.line else ""
        lines.append(f"Evidence: {evidence.path}{place}")
    lines += [f"Deployed by: {some(finding.deployed_by, 10)}"] if finding.deployed_by else []
    return "\n".join([*lines, "Fix:", finding.fix])
