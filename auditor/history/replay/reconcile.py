"""Holding a replay to what a scan then saw, and going on from the scan."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from msgspec import structs

from auditor.history.records.model import OWN_NODE, NodeShape, PodShape
from auditor.history.records.state import PodKey, State
from auditor.history.replay.world import NOBODY, Host, PodLife, World


@dataclass(frozen=True)
class Reconciler:
    world: World
    state: State
    time: float  # of the scan
    racing: float  # what the log changed after this, the scan may have seen either way
    pools_of: Callable[[NodeShape | None], frozenset[str]]
    labels: Container[str]  # those that this scan and the one before both kept
    whole: bool  # nothing is known to be missing from the log since that scan

    def disagreements(self) -> list[str]:
        found = [*self._nodes(), *self._recorded_pods()]
        for name, host in self.world.hosts.items():
            watched = not name or self.pools_of(self.state.nodes.get(name))
            found += self._lost_pods(name, host) if watched else self._count(name, host)
            host.counted = self.state.counts.get(name, 0)
        return found

    def _nodes(self) -> Iterator[str]:
        for name in sorted(self.state.nodes.keys() | self.world.hosts.keys()):
            host, seen = self.world.host(name), self.state.nodes.get(name)
            if (followed := host.spell.node_shape) == seen or host.touched >= self.racing:
                continue
            pools = self.pools_of(seen)
            if pools != self.pools_of(followed) or (
                pools and seen and followed and seen.taints != followed.taints
            ):
                yield f"node {name}"
            if followed is None:
                host.unseen = self.state.counts.get(name, 0)
            for spell in [host.spell, *(self.world.pods[key] for key in host.pods)]:
                spell.void = spell.start == self.time
            self.world.put_node(name, seen, self.time, NOBODY)

    def _recorded_pods(self) -> Iterator[str]:
        world = self.world
        for key, (shape, node) in self.state.pods.items():
            spell, host = world.pods.get(key), world.host(node)
            life = spell.life if spell else world.gone.get(key)
            if life and life.touched >= self.racing:
                continue
            if not (spell and life and spell.pod):
                if not host.unseen:
                    yield _named(key)
                host.unseen = max(0, host.unseen - 1)
                world.put_pod(PodLife(key[1]), shape, node, self.time, NOBODY)
                continue
            if life.leaving is not None and life.leaving < self.racing:
                life.leaving = self.time if life.surely else None
            if (spell.pod, spell.node) == (shape, node):
                continue
            if spell.node != node or self._kept(spell.pod) != self._kept(shape):
                yield _named(key)
            if spell.node != node or _differs(spell.pod, shape, node):
                spell.void = spell.start == self.time
                world.put_pod(life, shape, node, self.time, NOBODY)

    def _kept(self, shape: PodShape) -> list[tuple[str, str]]:
        return [pair for pair in shape.labels if pair[0] in self.labels]

    def _lost_pods(self, name: str, host: Host) -> Iterator[str]:
        host.unseen = min(host.unseen, sum(each >= self.racing for each in host.arrivals))
        for key, life in self.world.lives(host):
            if key in self.state.pods:
                continue
            if life.leaving is not None:
                self.world.remove_pod(key, life.leaving)
            elif life.touched < self.racing:
                self.world.pods[key].void = self.world.pods[key].start == self.time
                self.world.remove_pod(key, self.time)
                yield from [_named(key)] * bool(name)

    def _count(self, name: str, host: Host) -> Iterator[str]:
        """Outside the pools, a record has only the number of each node's pods."""
        count = self.state.counts.get(name, 0)
        if missed := count > host.counted + len(host.arrivals):
            yield f"the new pods on {name}"
        settled = [(k, life) for k, life in self.world.lives(host) if life.touched < self.racing]
        surely = [each for each in settled if each[1].surely]
        perhaps = [each for each in settled if each[1].leaving is not None and not each[1].surely]
        known = len(settled)
        for suspects in (surely, perhaps, settled):
            for key, life in suspects if known + host.unseen * (suspects is surely) > count else ():
                if key in host.pods:
                    self.world.remove_pod(key, self.time if life.leaving is None else life.leaving)
                    known -= 1
        certain = self.whole and not missed and known == len(settled)
        host.unseen = min(host.unseen, count - known) if certain else count - known


def _differs(followed: PodShape, recorded: PodShape, node: str) -> bool:
    """A log's pod has more labels and images than a record keeps."""
    labels = set(recorded.labels) <= set(followed.labels)
    trimmed = structs.replace(
        followed,
        labels=recorded.labels if labels else followed.labels,
        images=followed.images if recorded.images else (),
        pinned_to=OWN_NODE if node and followed.pinned_to == node else followed.pinned_to,
    )
    return trimmed != recorded


def _named(key: PodKey) -> str:
    return f"pod {key[0]}/{key[1]}"
