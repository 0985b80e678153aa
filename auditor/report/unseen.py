"""Whether a scan looked where a finding of its baseline used to be."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from auditor.policy.rules.names import POD_RULE, TAINT_RULE
from auditor.report.model import Cluster, Finding, PoolPicture, ReadFrom, Report, Scope, Seen
from auditor.util.words import some

_ON_POOL_NODES = (POD_RULE, TAINT_RULE)


def absolute(path: str) -> Path:
    """So that k8s, ./k8s and /repo/k8s compare equal. An archive counts as a folder."""
    return Path(os.path.normpath(Path.cwd() / path))


class View:
    """What the scan of one cluster could see."""

    def __init__(self, report: Report, cluster: Cluster, earlier: Report) -> None:
        self._report = report
        self._seen = cluster.seen or Seen()
        self._rules = {rule.name: rule for rule in report.rules}
        self._nodes = set(self._seen.nodes)
        self._pools = {pool.name: {node.name for node in pool.nodes} for pool in report.pools}
        self._unlabelled = {p.name: {node.name for node in p.unlabelled} for p in report.pools}
        self._families = report.families(cluster.name)
        self._family_of = {pool.name: pool.family for pool in report.pools}
        self._earlier_pools: dict[str | None, PoolPicture] = {
            p.name: p for p in earlier.pools if p.cluster == cluster.name
        }
        self._of_families = {_about(f, f.pool) for f in report.findings if f.pool in self._families}
        self._namespaces = set(report.coverage.namespaces)
        self._stored_namespaces = {n for names in self._seen.stored.values() for n in names}
        self._sources = set(map(absolute, report.coverage.sources))
        self._has_new_source = not self._sources <= set(map(absolute, earlier.coverage.sources))
        self._skipped = {
            absolute(skipped.file): skipped.reason for skipped in report.coverage.files_skipped
        }

    def with_family(self, old: Finding) -> Finding:
        """The finding, with what later scans need of a member that reports no longer list."""
        pool = self._earlier_pools.get(old.pool)
        if not (pool and pool.family and old.read_from):
            return old
        had_nodes = old.read_from.pool_had_nodes or bool(pool.nodes)
        origin = structs.replace(old.read_from, family=pool.family, pool_had_nodes=had_nodes)
        return structs.replace(old, read_from=origin)

    def why_unseen(self, old: Finding) -> str | None:
        """Why the finding's absence proves nothing, or None if it is resolved."""
        return next(self._causes(old), None)

    def _causes(self, old: Finding) -> Iterator[str]:
        if not self._report.complete:
            yield "the scan is incomplete"
        if not self._report.read_everything:
            yield "the input is partial"
        origin = old.read_from or ReadFrom()
        yield from self._pool_left_out(old, origin)
        yield from self._files_left_out(origin)
        yield from self._objects_left_out(old, origin)
        yield from self._nodes_left_out(old)
        yield from self._rule_left_out(old, origin)
        if old.kind == "Exemption" and origin.live:
            yield from self._use_left_out(old.name)
        if old.kind == "Approval" and any(
            note.unjudged == "access" for note in self._report.coverage.notes
        ):
            yield "only all of the cluster's RBAC shows whether an approval is used"

    def _pool_left_out(self, old: Finding, origin: ReadFrom) -> Iterator[str]:
        if old.pool is None or old.pool in self._families:
            return
        if old.pool not in self._pools and origin.family not in self._families:
            yield f"pool {origin.family or old.pool} is not in the config"
        if origin.pool_had_nodes and not self._pools.get(old.pool):
            yield f"the input has no node of pool {old.pool}"
        family = self._family_of.get(old.pool, origin.family)
        if _about(old, family) in self._of_families:
            yield f"the workload now has a finding for all of {family}"

    def _files_left_out(self, origin: ReadFrom) -> Iterator[str]:
        for file in (*origin.manifests, *(() if self._seen.live else origin.dumps)):
            path = absolute(file)
            # A compressed file's content goes by its name without the ending.
            within = [path, *(Path(f"{path}.{end}") for end in ("gz", "bz2", "xz")), *path.parents]
            skipped = next(filter(None, map(self._skipped.get, within)), None)
            # Tomorrow's dump may have another name, so what it holds decides.
            replaced = file in origin.dumps and self._has_new_source
            if skipped and skipped != "excluded":
                yield f"{file} was skipped ({skipped})"
            elif skipped or not (self._sources.intersection(within) or replaced):
                yield f"{file} was not read"

    def _objects_left_out(self, old: Finding, origin: ReadFrom) -> Iterator[str]:
        if self._seen.live:
            return
        # A folder shows that a file was deleted. A file or a pipe may be a narrower selection.
        named = any(absolute(file) in self._sources for file in origin.manifests)
        if old.namespace and named and old.namespace not in self._namespaces:
            yield f"the input has nothing of namespace {old.namespace}"
        for chart in origin.charts if named else ():
            if chart not in self._seen.charts:
                yield f"the input has nothing of chart {chart}"
        for name in origin.namespaces:
            if name in self._namespaces and name not in self._seen.namespaces:
                yield f"the input lacks Namespace {name}, which gave it a toleration"
        for kind in origin.kinds:
            held = self._seen.stored.get(kind)
            if held is None:
                yield f"the input has no {kind} from a cluster"
            elif old.namespace not in (held if kind == "Pod" else self._stored_namespaces):
                yield f"the input has no {kind} of namespace {old.namespace} from a cluster"

    def _nodes_left_out(self, old: Finding) -> Iterator[str]:
        """A node that loses its label hides its intruders, and has not got rid of them."""
        if old.pool is not None and old.rule in _ON_POOL_NODES:
            nodes = {affected.node for affected in old.objects if affected.node}
            judged = self._pools.get(old.pool, set()) | self._unlabelled.get(old.pool, set())
            if left := sorted((nodes & self._nodes) - judged):
                yield f"pool {old.pool} no longer selects {some(left)}"

    def _rule_left_out(self, old: Finding, origin: ReadFrom) -> Iterator[str]:
        rule = self._rules.get(old.rule)
        if rule is None:
            yield f"{old.rule} was not loaded"
            return
        # A family is judged for each tenant that nothing names any more.
        pool = old.pool if old.pool in self._pools else origin.family or old.pool
        scopes = [scope for scope in rule.scopes if scope.pool in (pool, None)]
        if not scopes and pool in self._families:
            scopes = [Scope(old.cluster, pool, "notEvaluated")]
        for scope in scopes:
            if scope.doubt or (scope.result == "notEvaluated" and not rule.vacuous):
                why = scope.doubt or rule.reason or f"nothing to judge in pool {old.pool}"
                yield f"{rule.name} was not fully evaluated: {why}"

    def _use_left_out(self, exemption: str) -> Iterator[str]:
        report = self._report
        unused = any(
            entry.target == exemption and not (entry.findings or entry.lets_in)
            for entry in report.exemptions
        )
        gaps = any(note.unjudged == "workloads" for note in report.coverage.notes)
        if unused and (gaps or not self._seen.live):
            yield "only a live scan of every workload shows whether an exemption is used"


def _about(finding: Finding, pool: str | None) -> tuple[str | None, ...]:
    return finding.rule, pool, finding.group, finding.kind, finding.target
