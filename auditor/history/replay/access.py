"""Who held a route into each pool between the scans.

More grants never take a route away. So the judge is asked about all that existed at some time of a
day, and about what existed throughout. Only where the answers differ is the time split in two.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import structs

from auditor.history.events import Hole
from auditor.history.model import Basis, Episode
from auditor.history.period.sampled import LATEST
from auditor.history.records.model import NamespaceShape, NodeShape, OnNode, PodShape
from auditor.history.records.objects import TOKEN, as_record, key_of, parts_of, topic_of
from auditor.history.records.state import Snapshot, as_node, as_pod
from auditor.history.replay.configs import Configs
from auditor.history.replay.node_pools import NodePools
from auditor.history.replay.objects import ObjectHistory, Version
from auditor.history.replay.timeline import NOBODY, Who
from auditor.inventory.inventory import Inventory, Server
from auditor.inventory.kinds.kind import Record
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.runtime import Runtime
from auditor.kube.refs import Ref
from auditor.policy.config.model import ANY, Config
from auditor.policy.rules.catalog import Severity
from auditor.policy.rules.names import ACCESS_RULE
from auditor.report.model import Verdict
from auditor.scan.findings.grouping import FindingKey
from auditor.scan.judge import Judge
from auditor.scan.judgement import JudgeOptions
from auditor.util import globs
from auditor.util.clock import at
from auditor.util.errors import IncompleteError

_DAY = 86_400
_SERVER = key_of("Server", "", "")
_OWNING = Runtime((), ("privileged",), ("privileged",), meets_baseline=False)


class _Inside(NamedTuple):
    """One pod of a workload that is in a pool, or pending."""

    name: str
    shape: PodShape
    node: str


def scanned_objects(state: Snapshot, pools: NodePools) -> dict[str, object]:
    """With the pods and nodes that access depends on. Those hold from one scan to the next."""
    found: dict[str, object] = dict(state.objects)
    if "access" not in state.topics:
        return found
    hosts = {shape.node for shape in state.objects.values() if isinstance(shape, OnNode)}
    for name, node in state.nodes.items():
        if name in hosts or pools.hosting(node):
            found[key_of("Node", "", name)] = node
    first: dict[tuple[Ref, str], _Inside] = {}
    for (_, name), (shape, host) in state.pods.items():
        if not shape.ended and (key := (shape.workload, shape.service_account)) not in first:
            first[key] = _Inside(name, shape, host)
    found |= {key_of("Pod", pod.shape.namespace, pod.name): pod for pod in first.values()}
    return found | {_SERVER: state.minor_version}


@dataclass(frozen=True)
class _Answer:
    findings: Mapping[FindingKey, tuple[Severity, Mapping[str, Verdict]]]
    unreviewed: frozenset[str]  # the pools without `access` into which someone holds a route
    who: str = field(default="", compare=False)  # one of those


class AccessOverTime(NamedTuple):
    episodes: list[Episode]
    unreviewed: dict[str, list[Hole]]  # by pool


def access_over_time(
    cluster: str, basis: Basis, objects: ObjectHistory, configs: Configs, span: tuple[float, float]
) -> AccessOverTime:
    found = AccessOverTime([], defaultdict(list))
    versions = [version for version in objects.versions if topic_of(version.key) == "access"]
    writers = {version.end: version.ended_by for version in versions if version.ended_by.user}
    writers |= {version.start: version.by for version in versions if version.by.user}
    going: dict[FindingKey, Episode] = {}
    since = max(span[0], objects.known_since.get("access", math.inf))
    for start, end, answer in _answers(versions, configs, since, span[1]):
        until = at(end) if end < span[1] else LATEST
        for key, (severity, verdicts) in answer.findings.items():
            if key not in going or going[key].end < at(start):
                going[key] = _episode(
                    cluster, basis, key, severity, start, writers.get(start, NOBODY)
                )
                going[key].began_before = start == since
                found.episodes.append(going[key])
            going[key].end = until
            going[key].verdicts |= verdicts
        for pool in answer.unreviewed:
            reason = (
                f"{answer.who} held a route into it, and it has no `access` list to approve that."
            )
            found.unreviewed[pool].append(Hole(start, end, reason))
    return found


def _episode(
    cluster: str, basis: Basis, key: FindingKey, severity: Severity, start: float, who: Who
) -> Episode:
    about = key.ref.kind, key.ref.namespace, key.ref.name
    episode = Episode(
        cluster, key.pool, key.rule, "open", *about, [], at(start), at(start), severity, basis, {}
    )
    episode.actor, episode.impersonator = who.user or None, who.impersonator or None
    return episode


def _answers(
    versions: Sequence[Version], configs: Configs, since: float, until: float
) -> Iterator[tuple[float, float, _Answer]]:
    """A day at a time, since an approval may expire."""
    waiting, present = sorted(versions, key=lambda version: -version.start), list[Version]()
    for first, last, config in configs.spans():
        first, last = max(first, since), min(last, until)
        if first >= last:
            continue
        midnights = range((int(first) // _DAY + 1) * _DAY, math.ceil(last), _DAY)
        with Judge(config, JudgeOptions()) as judge:
            for start, end in pairwise([first, *midnights, last]):
                while waiting and waiting[-1].start < end:
                    present.append(waiting.pop())
                present = [version for version in present if version.end > start]
                yield from _Search(judge, at(start).date()).between(start, end, present)


class _Search:
    def __init__(self, judge: Judge, day: date) -> None:
        self._judge, self._day = judge, day
        self._records: dict[Version, Record] = {}
        self._named = _named_namespaces(judge.config)

    def between(
        self, start: float, end: float, versions: Sequence[Version]
    ) -> Iterator[tuple[float, float, _Answer]]:
        passing = [version for version in versions if version.start > start or version.end < end]
        # While a namespace of such a name is absent, whoever may create it holds a route.
        must_split = any(
            _is_namespace(v) and globs.matches(parts_of(v.key)[2], *self._named) for v in passing
        )
        if not must_split:
            most = self._ask(versions)
            is_empty = not (most.findings or most.unreviewed)
            if not passing or is_empty or most == self._ask(_throughout(versions, passing)):
                yield start, end, most
                return
        times = sorted({t for v in passing for t in (v.start, v.end) if start < t < end})
        for first, last in pairwise([start, times[len(times) // 2], end]):
            own = [version for version in versions if version.start < last and version.end > first]
            yield from self.between(first, last, own)

    def _ask(self, versions: Iterable[Version]) -> _Answer:
        by_type: dict[type[Record], list[Any]] = defaultdict(list)
        minors = []
        for version in versions:
            if isinstance(version.shape, int):
                minors.append(version.shape)
            else:
                record = self._records.get(version) or self._records.setdefault(
                    version, _record(version)
                )
                by_type[type(record)].append(record)
        nodes, pods = by_type.pop(Node, []), by_type.pop(Pod, [])
        server = Server(version=f"v1.{min(minors, default=0)}")
        inventory = Inventory(nodes=nodes, pods=pods, others=dict(by_type), server=server)
        judgement = self._judge.judge(inventory, self._day, {"pod-pool", "holder"})
        if judgement.failure:
            raise IncompleteError(judgement.failure)
        findings = {
            key: (
                f.severity,
                {p: v for o in f.occurrences for p, v in judgement.verdicts_from(o).items()},
            )
            for key, f in judgement.findings.items()
            if key.rule == ACCESS_RULE
        }
        others = {
            pool.name: holders.others
            for pool, holders in (judgement.answers.holders or {}).items()
            if judgement.config.approvals(pool) is None and holders.others
        }
        return _Answer(findings, frozenset(others), str(min(others.values(), default=[""])[0]))


def _is_namespace(version: Version) -> bool:
    return isinstance(version.shape, NamespaceShape)


def _throughout(versions: Sequence[Version], passing: Sequence[Version]) -> Iterator[Version]:
    """A namespace that is absent counts as unguarded, so a passing one stays, with a label."""
    left_out = set(passing)
    yield from (version for version in versions if version not in left_out)
    for version in filter(_is_namespace, passing):
        yield Version(version.key, NamespaceShape("restricted"), version.start, NOBODY)


def _named_namespaces(config: Config) -> list[str]:
    named = [name for pool in config.declared for name in pool.namespaces]
    named += (exemption.namespace for exemption in config.exemptions)
    return [name.replace(ANY, "*") for name in named if not globs.is_glob(name)]


def _record(version: Version) -> Record:
    (kind, namespace, name), key = parts_of(version.key), f"{version.key} {version.start}"
    shape: Any = version.shape
    match shape:
        case NodeShape():
            return as_node(key, name, shape)
        case _Inside():
            return structs.replace(as_pod(key, shape.shape, shape.node), name=name)
        case OnNode():
            own = PodShape(namespace, Ref("", "Pod", namespace, name), service_account=name)
            pod = as_pod(key, own, shape.node)
            return pod if kind == TOKEN else structs.replace(pod, runtime=_OWNING)
    return as_record(version.key, shape)
