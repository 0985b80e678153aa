"""A cluster's nodes and pods as a replay goes along, and each unchanged stretch of their lives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from auditor.history.events import Request
from auditor.history.records.model import NodeShape, PodShape
from auditor.history.records.state import PodKey
from auditor.policy.rules.catalog import Rule, Severity
from auditor.report.model import Verdict


class Who(NamedTuple):
    user: str = ""
    impersonator: str = ""
    groups: tuple[str, ...] | None = None
    impersonator_groups: tuple[str, ...] = ()

    @classmethod
    def of(cls, event: Request) -> "Who":
        return cls(event.user, event.impersonator, event.groups, event.impersonator_groups)


NOBODY = Who()


class BrokenRule(NamedTuple):
    """A rule that a pod or node breaks."""

    rule: Rule
    pool: str | None
    severity: Severity
    exemption: str | None  # its reason
    verdicts: tuple[tuple[str, Verdict], ...]


@dataclass(slots=True, eq=False)
class Interval:
    """A time in which nothing changed about a pod or a node, and so one answer holds."""

    life: "PodLife | None"  # None if it is about the node
    pod: PodShape | None
    node: str
    node_shape: NodeShape | None  # None if there is no such node
    start: float
    by: Who  # whose request began it
    end: float = math.inf
    broken: tuple[BrokenRule, ...] = ()
    unproven_by: str = ""  # who wrote the owner that alone exempts it, if that is no controller
    void: bool = False  # a scan has shown that it was otherwise


@dataclass(slots=True, eq=False)
class PodLife:
    name: str
    uid: str = ""  # unknown for one that only a scan has shown
    version: int = 0
    creator: Who = NOBODY
    created: float = -math.inf
    owner_creator: str = ""  # the user who made its ReplicaSet or Job, if the log shows that
    touched: float = -math.inf  # by the log
    leaving: float | None = None  # since when it may be gone
    surely: bool = False  # it was named in that request
    ended: float = math.inf


@dataclass(slots=True, eq=False)
class Host:
    """A node's name, which pods can have before the node exists and after."""

    interval: Interval
    version: int = 0
    touched: float = -math.inf
    existed: bool = False
    pods: set[PodKey] = field(default_factory=set)
    unseen: int = 0  # pods on it that neither a record nor the log has shown
    joined: tuple[float, str] | None = None  # when it came into which pool, with such pods
    counted: int = 0  # pods, in the last scan
    arrivals: list[float] = field(default_factory=list)  # since about then

    def unexplained(self) -> tuple[float, str] | None:
        """Ends the wait for the pods with which it joined a pool. Why they leave a doubt, if so."""
        joined, self.joined = self.joined, None
        if not (joined and self.unseen):
            return None
        return joined[0], (
            f"{self.interval.node} joined pool {joined[1]} with pods that neither the audit log "
            "nor the next scan shows: drain a node before it joins"
        )


class Timeline:
    def __init__(self) -> None:
        self.pods: dict[PodKey, Interval] = {}
        self.hosts: dict[str, Host] = {}  # pending pods are on ''
        self.gone: dict[PodKey, PodLife] = {}  # lately
        self.unjudged: list[Interval] = []

    def host(self, name: str) -> Host:
        return self.hosts.get(name) or self.hosts.setdefault(
            name, Host(Interval(None, None, name, None, -math.inf, NOBODY))
        )

    def lives(self, host: Host) -> Iterator[tuple[PodKey, PodLife]]:
        for key in sorted(host.pods):
            life = self.pods[key].life
            assert life
            yield key, life

    def put_pod(self, life: PodLife, shape: PodShape, node: str, time: float, by: Who) -> None:
        key, host = (shape.namespace, life.name), self.host(node)
        if before := self.pods.get(key):
            before.end = time = max(time, before.start)
            self.hosts[before.node].pods.discard(key)
        self.pods[key] = interval = Interval(life, shape, node, host.interval.node_shape, time, by)
        self.unjudged.append(interval)
        host.pods.add(key)

    def remove_pod(self, key: PodKey, time: float) -> None:
        interval = self.pods.pop(key)
        assert interval.life
        interval.end, interval.life.ended = max(time, interval.start), time
        self.hosts[interval.node].pods.discard(key)
        self.gone[key] = interval.life

    def put_node(self, name: str, shape: NodeShape | None, time: float, by: Who) -> None:
        host = self.host(name)
        host.interval.end = time = max(time, host.interval.start)
        host.interval = Interval(None, None, name, shape, time, by)
        host.existed |= shape is not None
        if shape is not None:
            self.unjudged.append(host.interval)
        for interval in [self.pods[key] for key in sorted(host.pods)]:
            assert interval.life and interval.pod
            self.put_pod(interval.life, interval.pod, name, time, by)

    def renew(self, time: float) -> None:
        """Everything is to be judged again from this time on."""
        for name, host in self.hosts.items():
            self.put_node(name, host.interval.node_shape, time, NOBODY)

    def forget_pods(self, before: float) -> None:
        self.gone = {key: life for key, life in self.gone.items() if life.touched >= before}

    def forget(self, before: float) -> None:
        self.forget_pods(before)
        for name, host in list(self.hosts.items()):
            host.arrivals = [arrival for arrival in host.arrivals if arrival >= before]
            if not (host.interval.node_shape or host.pods) and host.touched < before - 3600:
                del self.hosts[name]
