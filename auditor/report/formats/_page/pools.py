"""Each pool's picture: its nodes by their state, and its workloads with where they lead."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from auditor.policy.rules.names import POD_RULE, TAINT_RULE
from auditor.report.formats import _wording
from auditor.report.formats._page.text import Links, visible, workload_key
from auditor.report.model import (
    GOOD_VERDICTS,
    VERDICTS,
    Finding,
    PoolNode,
    PoolPicture,
    PoolWorkload,
    Report,
)
from auditor.util.words import count

LISTED = 100
NodeState = Literal["intruded", "untainted", "unproven", "quiet", "clean", "isolated"]
_NODE_STATES: dict[NodeState, str] = {
    "intruded": "with an unauthorized pod",
    "untainted": "untainted",
    "unproven": "not verified",
    "quiet": "with no unauthorized pod seen",
    "clean": "clean",
    "isolated": "isolated",
}
_About = tuple[str, str, str, str]  # a cluster, and a workload's kind, namespace and name
_Side = Literal["Inside", "Could get in", "Could leave"]


class Tile(NamedTuple):
    name: str
    note: str
    link: str


class NodeGroup(NamedTuple):
    state: NodeState
    title: str
    start: int  # in the bar, where each node counts once, under its first group
    width: int
    tiles: list[Tile]


class WorkloadGroup(NamedTuple):
    title: str
    standing: str
    total: int
    listed: list[tuple[PoolWorkload, str, str, int]]  # with its link, and that to so many pods
    link: str


@dataclass
class Picture:
    pool: PoolPicture
    anchor: str
    number: int
    doubtful: bool  # its counts are minimums
    nodes: list[NodeGroup]  # an untainted node with an unauthorized pod is in two
    sides: dict[_Side, list[WorkloadGroup]]
    selections: dict[str, dict[str, object]]  # the findings that its groups lead to


def pictures(report: Report, links: Links) -> list[Picture]:
    """The worst verdict comes first."""
    with_findings: dict[_About, list[Finding]] = defaultdict(list)
    for f in report.findings:
        with_findings[f.cluster, f.kind, f.namespace, f.name].append(f)
    with_gaps = {note.cluster for note in _wording.gaps(report)}
    checked = {
        (scope.cluster, scope.pool)
        for rule in report.rules
        if rule.name == POD_RULE
        for scope in rule.scopes
        if scope.result != "notEvaluated" and not scope.doubt
    }
    found = []
    for number, pool in enumerate(report.pools):
        doubtful = pool.verdict not in GOOD_VERDICTS and (
            pool.verdict == "unknown"
            or pool.inventory is None
            or pool.cluster in with_gaps
            or (pool.cluster, pool.name) not in checked
        )
        nodes = _nodes(report, pool, doubtful, links)
        workloads = _Workloads(pool, anchor := f"pool-{number}", with_findings, links)
        sides = workloads.sides()
        found.append(Picture(pool, anchor, number, doubtful, nodes, sides, workloads.selections))
    return sorted(found, key=lambda picture: VERDICTS.index(picture.pool.verdict))


def _nodes(report: Report, pool: PoolPicture, doubtful: bool, links: Links) -> list[NodeGroup]:
    # The pods of other tenants are left out, so a quiet node may only seem so.
    some_pods = report.narrowed and (report.narrowed.namespaces or report.narrowed.owners)
    rest: NodeState = "unproven" if doubtful or some_pods else "quiet"
    if pool.verdict in GOOD_VERDICTS:
        rest = "isolated" if pool.verdict == "isolated" else "clean"
    pods: dict[str, int] = defaultdict(int)
    for pod in pool.inventory or ():
        pods[pod.node] += 1
    tiles: dict[NodeState, list[Tile]] = {state: [] for state in _NODE_STATES}
    widths = Counter[NodeState]()
    for node in pool.nodes:
        link = links.pods(pool.cluster, pool=pool.name, node=node.name)
        if pool.inventory is None:
            link = links.findings(pool.cluster, node=node.name)
        note = _node_note(node, None if pool.inventory is None else pods[node.name])
        state: NodeState = (
            "intruded" if node.intruders else "untainted" if node.tainted is False else rest
        )
        widths[state] += 1
        tiles[state].append(Tile(node.name, note, link))
        if node.intruders and node.tainted is False:
            tiles["untainted"].append(tiles[state][-1])
    groups, start = [], 0
    for state, members in tiles.items():
        if members:
            groups.append(NodeGroup(state, _NODE_STATES[state], start, widths[state], members))
            start += widths[state]
    return groups


def _node_note(node: PoolNode, pods: int | None) -> str:
    parts = ["pods unknown" if pods is None else count(pods, "pod")]
    if node.intruders:
        parts = [*(parts if pods is not None else []), f"{node.intruders:,} unauthorized"]
    return ", ".join(parts + (["untainted"] if node.tainted is False else []))


@dataclass
class _Workloads:
    pool: PoolPicture
    anchor: str
    with_findings: dict[_About, list[Finding]]
    links: Links
    selections: dict[str, dict[str, object]] = field(default_factory=dict)

    def sides(self) -> dict[_Side, list[WorkloadGroup]]:
        members: dict[_Side, list[PoolWorkload]] = {
            "Inside": self.pool.inside,
            "Could get in": self.pool.could_enter,
            "Could leave": self.pool.could_leave,
        }
        return {side: self._groups(side, workloads) for side, workloads in members.items()}

    def _groups(self, side: _Side, members: list[PoolWorkload]) -> list[WorkloadGroup]:
        alike: dict[tuple[str, str | None], list[PoolWorkload]] = {
            ("unauthorized", route): [] for route in (*_wording.ROUTES, None)
        } | {("exempt", None): [], ("authorized", None): []}
        for workload in members:
            route = workload.route if workload.standing == "unauthorized" else None
            alike.setdefault((workload.standing, route), []).append(workload)
        inside = Counter((p.kind, p.namespace, p.workload) for p in self.pool.inventory or ())
        groups = []
        for (standing, route), found in alike.items():
            by_node = side == "Could get in" and route == "untainted"
            if total := len(found) + self.pool.more_could_enter * by_node:
                title = standing.capitalize()
                title += f": {_wording.ROUTES.get(route, route)}" if route else ""
                link = self._group_link(side, title, found, by_node)
                listed = [self._entry(side, workload, inside, link) for workload in found[:LISTED]]
                if by_node:  # only the untainted node has a finding, so no list matches this count
                    link = ""
                elif total == 1 and listed:
                    link = listed[0][1]
                groups.append(WorkloadGroup(title, standing, total, listed, link))
        return groups

    def _group_link(self, side: _Side, title: str, found: list[PoolWorkload], by_node: bool) -> str:
        """To these workloads and no others, or ''."""
        pool, links = self.pool, self.links
        if by_node:
            return links.findings(pool.cluster, rule=TAINT_RULE, pool=pool.name)
        standing = found[0].standing
        if side == "Inside" and standing != "unauthorized" and pool.inventory is not None:
            return links.pods(pool.cluster, pool=pool.name, standing=standing)
        own = [
            [
                finding.id
                for finding in self.with_findings.get(
                    (pool.cluster, w.kind, w.namespace, w.name), ()
                )
                if finding.pool in (None, pool.name, pool.family)
            ]
            for w in found
        ]
        if len(own) == 1 or not all(own):
            return ""
        key, label = (
            f"{self.anchor}-{len(self.selections)}",
            f"{pool.name}: {side}, {title}".lower(),
        )
        self.selections[key] = {"label": visible(label), "ids": [i for ids in own for i in ids]}
        return links.findings(pool.cluster, of=key)

    def _entry(
        self,
        side: _Side,
        workload: PoolWorkload,
        inside: Counter[tuple[str, str, str]],
        fallback: str,
    ) -> tuple[PoolWorkload, str, str, int]:
        pool, about = self.pool, (workload.kind, workload.namespace, workload.name)
        key, pods = workload_key(*about), ""
        if about in inside:
            pods = self.links.pods(pool.cluster, pool=pool.name, workload=key)
        number = inside[about] if pods and workload.pods else workload.pods
        if side == "Could get in" and workload.route == "untainted":
            return workload, fallback, pods, number
        at_home = side == "Inside" and workload.standing == "authorized" and pods
        if (pool.cluster, *about) in self.with_findings and not at_home:
            return workload, self.links.findings(pool.cluster, workload=key), pods, number
        return workload, pods, pods, number
