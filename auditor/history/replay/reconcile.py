"""Holding a replay to what a scan then saw, and going on from the scan."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from msgspec import structs

from auditor.history.records.model import OWN_NODE, PodShape
from auditor.history.records.state import PodKey, Snapshot
from auditor.history.replay.follow import Doubt
from auditor.history.replay.node_pools import NodePools
from auditor.history.replay.timeline import NOBODY, Host, PodLife, Timeline


@dataclass(frozen=True)
class Reconciler:
    timeline: Timeline
    state: Snapshot
    time: float  # of the scan
    racing: float  # what the log changed after this, the scan may have seen either way
    pools: NodePools
    labels: Container[str]  # those that this scan and the one before both kept
    whole: bool  # nothing is known to be missing from the log since that scan
    doubts: list[Doubt]  # it adds to these

    def disagreements(self) -> list[str]:
        found = [*self._nodes(), *self._recorded_pods()]
        for name, host in self.timeline.hosts.items():
            watched = not name or self.pools.hosting(self.state.nodes.get(name))
            if watched and (doubt := host.unexplained()):
                self.doubts.append(Doubt(*doubt))
            found += self._lost_pods(name, host) if watched else self._count(name, host)
            host.counted = self.state.counts.get(name, 0)
        return found

    def _nodes(self) -> Iterator[str]:
        for name in sorted(self.state.nodes.keys() | self.timeline.hosts.keys()):
            host, seen = self.timeline.host(name), self.state.nodes.get(name)
            if (followed := host.interval.node_shape) == seen or host.touched >= self.racing:
                continue
            pools = self.pools.of(seen)
            if pools != self.pools.of(followed) or (
                pools and seen and followed and seen.taints != followed.taints
            ):
                yield f"node {name}"
            if followed is None:
                host.unseen = self.state.counts.get(name, 0)
            for interval in [host.interval, *(self.timeline.pods[key] for key in host.pods)]:
                interval.void = interval.start == self.time
            self.timeline.put_node(name, seen, self.time, NOBODY)

    def _recorded_pods(self) -> Iterator[str]:
        timeline = self.timeline
        for key, (shape, node) in self.state.pods.items():
            interval, host = timeline.pods.get(key), timeline.host(node)
            life = interval.life if interval else timeline.gone.get(key)
            if life and life.touched >= self.racing:
                continue
            if not (interval and life and interval.pod):
                if not host.unseen:
                    yield _named(key)
                since = min(host.joined[0], self.time) if host.joined else self.time
                host.unseen = max(0, host.unseen - 1)
                timeline.put_pod(PodLife(key[1]), shape, node, since, NOBODY)
                continue
            if life.leaving is not None and life.leaving < self.racing:
                life.leaving = self.time if life.surely else None
            if (interval.pod, interval.node) == (shape, node):
                continue
            if interval.node != node or self._kept(interval.pod) != self._kept(shape):
                yield _named(key)
            if interval.node != node or _differs(interval.pod, shape, node):
                interval.void = interval.start == self.time
                timeline.put_pod(life, shape, node, self.time, NOBODY)

    def _kept(self, shape: PodShape) -> list[tuple[str, str]]:
        return [pair for pair in shape.labels if pair[0] in self.labels]

    def _lost_pods(self, name: str, host: Host) -> Iterator[str]:
        host.unseen = min(host.unseen, sum(arrival >= self.racing for arrival in host.arrivals))
        for key, life in self.timeline.lives(host):
            if key in self.state.pods:
                continue
            if life.leaving is not None:
                self.timeline.remove_pod(key, life.leaving)
            elif life.touched < self.racing:
                self.timeline.pods[key].void = self.timeline.pods[key].start == self.time
                self.timeline.remove_pod(key, self.time)
                yield from [_named(key)] if name else []

    def _count(self, name: str, host: Host) -> Iterator[str]:
        """Outside the pools, a record has only the number of each node's pods."""
        count = self.state.counts.get(name, 0)
        if missed := count > host.counted + len(host.arrivals):
            yield f"the new pods on {name}"
        settled = [(k, life) for k, life in self.timeline.lives(host) if life.touched < self.racing]
        surely = [pair for pair in settled if pair[1].surely]
        perhaps = [pair for pair in settled if pair[1].leaving is not None and not pair[1].surely]
        known = len(settled)
        for suspects in (surely, perhaps, settled):
            for key, life in suspects if known + host.unseen * (suspects is surely) > count else ():
                if key in host.pods:
                    self.timeline.remove_pod(
                        key, self.time if life.leaving is None else life.leaving
                    )
                    known -= 1
        certain = self.whole and not missed and known == len(settled)
        host.unseen = min(host.unseen, count - known) if certain else count - known


def _differs(followed: PodShape, recorded: PodShape, node: str) -> bool:
    """A log's pod has more labels than a record keeps, and an old record has no images."""
    labels = set(recorded.labels) <= set(followed.labels)
    trimmed = structs.replace(
        followed,
        labels=recorded.labels if labels else followed.labels,
        images=followed.images if recorded.images else (),
        host_access=followed.host_access if recorded.host_access else (),
        pinned_to=OWN_NODE if node and followed.pinned_to == node else followed.pinned_to,
    )
    return trimmed != recorded


def _named(key: PodKey) -> str:
    return f"pod {key[0]}/{key[1]}"
