"""A report for one pool, namespace or owner, which can be handed to that tenant.

It is built from what is known to be theirs. Free text about the whole cluster may name anyone, so
notes, sources and the config are left out, and not searched for names.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from msgspec import structs

from auditor.inventory.coverage import Note, Part
from auditor.report.merge import worst
from auditor.report.model import (
    Baseline,
    ClaimResult,
    Cluster,
    Coverage,
    CrossCheck,
    Evidence,
    Finding,
    Holder,
    Narrowed,
    PoolPicture,
    RegisterEntry,
    Report,
    RuleResult,
    Scope,
    Seen,
)
from auditor.util import globs
from auditor.util.errors import InputError
from auditor.util.words import count, some, suggest

_LEFT_OUT = "left out of this narrowed report"
_OTHER_NODE = f"It passes through a node outside the pool, and is {_LEFT_OUT}"
# What may be said in place of a note: by its code, or else by what it leaves out, or by its level.
_CAUSES = {
    "cluster-forbidden": "the scan was not allowed to list all that it needs",
    "cluster-unreachable": "the cluster could not be read",
    "dump-filtered": "the dump lacks some namespaces",
    "dump-narrow": "the dump lacks some namespaces",
    "file-incomplete": "a file lacks some of its objects",
    "file-unreadable": "a file could not be read",
    "node-unknown": "pods run on nodes that the input lacks",
    "not-rendered": "a part of the repository could not be rendered",
    "report-future": "the report is dated in the future",
    "report-inconsistent": "the report contradicts itself",
    "report-missing": "the cluster has no report",
    "report-stale": "the latest report is old",
    "signature-invalid": "the report lacks a valid signature",
}
_UNJUDGED: dict[Part | None, str] = {
    "workloads": "some workloads could not be judged",
    "nodeTemplates": "some node templates could not be judged",
    "access": "a part of the cluster's RBAC could not be judged",
}
_LEVELS = {
    "error": "the scan did not finish",
    "partial": "some of the input is missing",
    "info": "the scan left a note",
}
_Key = tuple[str, str | None]  # a cluster and a pool


class _Owned(Protocol):
    namespace: str
    owner: str | None


def narrow(report: Report, to: Narrowed) -> Report:
    _check(report, to)
    return _Narrowing(report, to).report()


def _check(report: Report, to: Narrowed) -> None:
    """A mistyped name would give a clean report."""
    if report.narrowed:
        raise InputError("the report is narrowed already: narrow the whole one")
    pools = {name for pool in report.pools for name in (pool.name, pool.family) if name}
    namespaces = {*report.coverage.namespaces, *(f.namespace for f in report.findings)} - {""}
    if to.owners and not report.coverage.owners and report.complete:
        raise InputError("--owner: the report has no owners. Set ownerLabel, and scan again")
    for flag, names, known in (
        ("--pool", to.pools, pools),
        ("--namespace", to.namespaces, namespaces),
        ("--owner", to.owners, set(report.coverage.owners)),
    ):
        for name in (name for name in names if name not in known and report.complete):
            raise InputError(
                f"{flag} {name}: the report has no such {flag[2:]}. {suggest(name, sorted(known))}"
            )


class _Narrowing:
    def __init__(self, whole: Report, to: Narrowed) -> None:
        self._whole, self._to = whole, to
        self._by_tenant = bool(to.namespaces or to.owners)
        chosen = [p for p in whole.pools if not to.pools or {p.name, p.family} & {*to.pools}]
        self._chosen: set[_Key] = {(pool.cluster, pool.name) for pool in chosen}
        self._chosen |= {(p.cluster, p.family) for p in chosen if p.family in to.pools}
        self._behind = {finding for pool in chosen for finding in pool.findings}
        self._present = {
            (pool.cluster, workload.kind, workload.namespace, workload.name)
            for pool in chosen
            for workload in (*pool.inside, *pool.could_enter)
        }
        self._elsewhere = {
            _about(f) for f in whole.open if f.pool and (f.cluster, f.pool) not in self._chosen
        }
        # A fix keeps the tolerations for the pools that let its workload in, and so names them.
        self._elsewhere |= {
            (pool.cluster, workload.kind, workload.namespace, workload.name)
            for pool in whole.pools
            if (pool.cluster, pool.name) not in self._chosen
            for workload in (*pool.inside, *pool.could_enter)
            if workload.standing == "exempt"
        }
        self._over_other_nodes = {
            (pool.cluster, holder.kind, holder.namespace, holder.name)
            for pool in whole.pools
            for holder in pool.access or ()
            if any(route.by_node for route in holder.routes)
        }
        self._hosts = _hosts_of(chosen)
        self._others = _hosts_of(whole.pools) - self._hosts
        self._findings = self._own(whole.findings)
        self._ids = {finding.id for finding in self._findings}
        self._named = {(finding.cluster, finding.pool) for finding in self._findings}
        self._pools = [pool for pool in chosen if self._concerns(pool)]
        self._kept: set[_Key] = {(pool.cluster, pool.name) for pool in self._pools}
        hosting = {name for name, _ in self._chosen}
        # A cluster that has no complete report may have the pool too.
        self._clusters = [
            cluster
            for cluster in whole.clusters
            if not to.pools or cluster.name in hosting or cluster.stale or not cluster.complete
        ] or whole.clusters

    def report(self) -> Report:
        whole, pools = self._whole, list(map(self._picture, self._pools))
        pods = {(p.cluster, e.namespace, e.name) for p in pools for e in p.inventory or ()}
        nodes = {(pool.cluster, node.name) for pool in pools for node in pool.nodes}
        namespaces = {namespace for _, namespace, _ in pods} | {f.namespace for f in self._findings}
        said = Note("narrowed", f"it is narrowed to {self._to}", cluster=self._clusters[0].name)
        notes = [said, *dict.fromkeys(self._notes())]
        coverage = Coverage(len(nodes), len(pods), notes, namespaces=sorted(namespaces - {""}))
        coverage.owners = self._to.owners
        return Report(
            schema_version=whole.schema_version,
            complete=whole.complete,
            engine=whole.engine,
            clusters=list(map(_without_details, self._clusters)),
            coverage=coverage,
            cross_check=CrossCheck(
                whole.cross_check.compared,
                [
                    structs.replace(disagreement, pool=None, example=_LEFT_OUT)
                    for disagreement in whole.cross_check.disagreements
                ],
            ),
            rules=list(map(self._rule, whole.rules)),
            findings=self._findings,
            pools=pools,
            exemptions=list(self._register()),
            baseline=self._baseline(whole.baseline) if whole.baseline else None,
            merged=whole.merged,
            narrowed=self._to,
        )

    def _is_theirs(self, owned: _Owned) -> bool:
        to = self._to
        return (not to.namespaces or owned.namespace in to.namespaces) and (
            not to.owners or owned.owner in to.owners
        )

    def _own(self, findings: Iterable[Finding]) -> list[Finding]:
        def in_pools(f: Finding) -> bool:
            if not self._to.pools or f.id in self._behind or (f.cluster, f.pool) in self._chosen:
                return True
            return f.pool is None and _about(f) in self._present

        return [self._finding(f) for f in findings if self._is_theirs(f) and in_pools(f)]

    def _finding(self, finding: Finding) -> Finding:
        """A workload's pods, and its fix, can reach into other pools."""
        found = structs.replace(finding, read_from=None, bore_on=[])
        found.unseen = finding.unseen and f"the cause is {_LEFT_OUT}"
        if finding.routes and _about(finding) in self._over_other_nodes:
            found.evidence = [Evidence(route, _OTHER_NODE) for route in finding.routes]
            found.fix = f"# The fix concerns other namespaces, and is {_LEFT_OUT}."
        if not self._to.pools:
            return found
        cluster, is_theirs = finding.cluster, (finding.cluster, finding.pool) in self._chosen
        found.objects = [
            affected if inside else structs.replace(affected, node=None)
            for affected in finding.objects
            for inside in [not affected.node or (cluster, affected.node) in self._hosts]
            if inside or is_theirs
        ]
        shortened = len(found.objects) < len(finding.objects)
        reaches = any((cluster, affected.node) in self._others for affected in finding.objects)
        if reaches or shortened or _about(finding) in self._elsewhere:
            found.fix = f"# The fix also concerns other pools, and is {_LEFT_OUT}."
        return found

    def _concerns(self, pool: PoolPicture) -> bool:
        if not self._by_tenant or self._to.pools:
            return True
        return (
            (pool.cluster, pool.name) in self._named
            or any(map(self._is_theirs, (*pool.inside, *(pool.inventory or ()))))
            or any(map(self._is_theirs, pool.could_leave))
        )

    def _picture(self, pool: PoolPicture) -> PoolPicture:
        found = structs.replace(
            pool,
            findings=[finding for finding in pool.findings if finding in self._ids],
            reasons=list(dict.fromkeys(self._reasons(pool))),
            claims={name: self._claim(pool, claim) for name, claim in pool.claims.items()},
            access_notes=[f"a note on the cluster's RBAC is {_LEFT_OUT}"]
            if pool.access_notes
            else [],
        )
        found.access = pool.access and list(map(_without_other_nodes, pool.access))
        # An untainted node lets in every workload of the cluster.
        listed = [workload for workload in pool.could_enter if workload.route != "untainted"]
        found.more_could_enter += len(pool.could_enter) - len(listed)
        found.could_enter = listed
        if not self._by_tenant:
            return found
        found.audience, found.more_could_enter = "", 0
        found.access, found.access_notes = None, [f"who holds a key is {_LEFT_OUT}"]
        found.node_owners = None
        found.inside = list(filter(self._is_theirs, pool.inside))
        found.could_enter = list(filter(self._is_theirs, pool.could_enter))
        found.could_leave = list(filter(self._is_theirs, pool.could_leave))
        own = list(filter(self._is_theirs, pool.inventory or ()))
        found.inventory = None if pool.inventory is None else own
        intruders = {pod.node: 0 for pod in own}
        for pod in own:
            intruders[pod.node] += pod.standing == "unauthorized" and pod.state != "rejected"
        found.nodes, found.unlabelled = (
            [structs.replace(n, intruders=intruders[n.name]) for n in nodes if n.name in intruders]
            for nodes in (pool.nodes, pool.unlabelled)
        )
        return found

    def _claim(self, pool: PoolPicture, claim: ClaimResult) -> ClaimResult:
        if self._by_tenant and claim.state in ("fails", "unproven"):
            return ClaimResult(claim.state, f"The cause is {_LEFT_OUT}.")
        return ClaimResult(claim.state, self._of_notes(pool).get(claim.reason, claim.reason))

    def _of_notes(self, pool: PoolPicture) -> dict[str, str]:
        """The reasons that quote a note, each with what may be said in its place."""
        notes = [note for note in self._whole.coverage.notes if note.cluster == pool.cluster]
        return {note.as_reason(): _without_names(note).as_reason() for note in notes}

    def _reasons(self, pool: PoolPicture) -> Iterator[str]:
        of_notes = self._of_notes(pool)
        if not self._by_tenant:
            yield from (of_notes.get(reason, reason) for reason in pool.reasons)
            return
        if own := [f for f in self._findings if f.id in pool.findings]:
            names = some(dict.fromkeys(finding.target for finding in own))
            verb = "bears" if len(own) == 1 else "bear"
            yield f"{count(len(own), 'finding')} here {verb} on it: {names}."
        yield from (of_notes[reason] for reason in pool.reasons if reason in of_notes)
        others = [reason for reason in pool.reasons if reason not in of_notes]
        if len(own) < len(pool.findings) or (others and not own):
            yield f"It is {pool.verdict} for a cause that is {_LEFT_OUT}."

    def _notes(self) -> Iterator[Note]:
        clusters = {cluster.name for cluster in self._clusters}
        for note in self._whole.coverage.notes:
            pools = tuple(name for name in note.pools if (note.cluster, name) in self._kept)
            bears = note.unjudged and (pools or not note.pools or not self._to.pools)
            if note.level != "info" or (bears and note.cluster in clusters):
                yield structs.replace(_without_names(note), pools=pools)

    def _rule(self, rule: RuleResult) -> RuleResult:
        clusters = {cluster.name for cluster in self._clusters}
        own = [f for f in self._findings if f.rule == rule.name and f.status == "open"]
        families = {(p.cluster, p.name): p.family for p in self._pools}
        behind = {(p.cluster, p.name): set(p.findings) for p in self._pools}
        scopes = []
        for scope in (scope for scope in rule.scopes if scope.cluster in clusters):
            key = scope.cluster, scope.pool or ""
            if scope.pool is not None and key not in self._kept and key not in self._named:
                continue
            fails = any(
                f.cluster == scope.cluster
                and (
                    scope.pool in (None, f.pool)
                    or (f.pool == families.get(key) and f.id in behind.get(key, ()))
                )
                for f in own
            )
            scopes.append(_scope(scope, fails))
        results = [scope.result for scope in scopes]
        result = "failed" if own else worst(results or ["notEvaluated"])
        if result == "passed" and not self._whole.complete:
            result = "notEvaluated"
        reasons = (scope.reason or scope.doubt for scope in scopes if scope.result == result)
        reason = next(filter(None, reasons), None) or rule.reason or f"it is {_LEFT_OUT}"
        return structs.replace(
            rule, result=result, scopes=scopes, reason=reason if result == "notEvaluated" else None
        )

    def _register(self) -> Iterator[RegisterEntry]:
        for entry in self._whole.exemptions:
            covers, lapsed = (
                [finding for finding in listed if finding in self._ids]
                for listed in (entry.covers, entry.would_cover)
            )
            if covers or lapsed:
                pools = [
                    pool.name
                    for pool in self._pools
                    if pool.cluster == entry.cluster and entry.pools
                    if any(
                        globs.matches(name or "", *entry.pools) for name in (pool.name, pool.family)
                    )
                ]
                pools = pools or ([f"pools that are {_LEFT_OUT}"] if entry.pools else [])
                yield structs.replace(
                    entry,
                    findings=len(covers),
                    covers=covers,
                    would_cover=lapsed,
                    pools=pools,
                    lets_in=0,
                )

    def _baseline(self, whole: Baseline) -> Baseline:
        changes = [
            change
            for change in whole.pool_changes
            if (change.cluster, change.pool) in self._chosen and not self._by_tenant
        ]
        clusters = {cluster.name for cluster in self._clusters}
        return Baseline(
            whole.scanned_at,
            self._own(whole.resolved),
            self._own(whole.unverified),
            changes,
            [name for name in whole.not_compared if name in clusters],
        )


def _hosts_of(pools: Sequence[PoolPicture]) -> set[tuple[str, str]]:
    return {(pool.cluster, node.name) for pool in pools for node in (*pool.nodes, *pool.unlabelled)}


def _without_other_nodes(holder: Holder) -> Holder:
    routes = (
        structs.replace(route, via=(_OTHER_NODE,), through=_LEFT_OUT, also_through=())
        if route.by_node
        else route
        for route in holder.routes
    )
    return structs.replace(holder, routes=tuple(routes))


def _about(finding: Finding) -> tuple[str, str, str, str]:
    return finding.cluster, finding.kind, finding.namespace, finding.name


def _without_details(cluster: Cluster) -> Cluster:
    provenance = structs.replace(cluster.provenance, config=None)
    seen = cluster.seen and Seen(live=cluster.seen.live)
    return structs.replace(cluster, provenance=provenance, seen=seen)


def _without_names(note: Note) -> Note:
    said = _CAUSES.get(note.code) or _UNJUDGED.get(note.unjudged) or _LEVELS[note.level]
    return structs.replace(note, message=f"{said}. The details are {_LEFT_OUT}")


def _scope(scope: Scope, fails: bool) -> Scope:
    """What failed for others has not passed, whatever is kept of it."""
    if fails:
        return structs.replace(scope, result="failed")
    if scope.result != "failed":
        return scope
    return structs.replace(scope, result="notEvaluated", reason=f"its findings are {_LEFT_OUT}")
