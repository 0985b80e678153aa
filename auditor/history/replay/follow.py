"""What each event of a source does to the timeline, and what it leaves in doubt."""

from collections.abc import Mapping
from typing import NamedTuple, assert_never

from msgspec import structs

from auditor.history import events
from auditor.history.events import Event, Request
from auditor.history.model import Change, ChangeKind, Visit
from auditor.history.period.sampled import moved
from auditor.history.records.model import NodeShape, PodShape
from auditor.history.records.state import PodKey
from auditor.history.replay.deeds import Deed, Deeds
from auditor.history.replay.node_pools import NodePools
from auditor.history.replay.objects import ObjectHistory
from auditor.history.replay.seen import SeenFindings
from auditor.history.replay.timeline import NOBODY, Host, PodLife, Timeline, Who
from auditor.kube.owners import GO_BETWEENS
from auditor.kube.refs import Ref
from auditor.policy.config.model import Config
from auditor.util.clock import at

SKEW = 5.0  # seconds by which the clocks of the servers and the scanner may differ
POLICY = "deploy/audit-policy.yaml"
_Labels = tuple[tuple[str, str], ...]
_ENTERED = {
    "exec": "A command was run in {}",
    "attach": "A terminal was attached to {}",
    "portforward": "A port was forwarded to {}",
    "ephemeralcontainers": "An ephemeral container was added to {}",
}
_UNJUDGED = {
    "no-body": "the audit log lacks the body of a write to {}: log those and their status at "
    "RequestResponse (on OpenShift, set the audit profile WriteRequestBodies), raise any limit on "
    "an entry's size, and have clients ask for whole replies. `taint-auditor watch` needs no log",
    "failed-late": "a write to {} timed out or failed late, and the audit log does not say whether "
    "it took effect",
    "unanswered": "the audit log shows that a write to {} arrived, but not its outcome. The server "
    "stopped, or it was an apply in YAML, which the server cannot log",
}


class Doubt(NamedTuple):
    """It lasts until the next scan."""

    time: float
    reason: str


class _Stray(NamedTuple):
    """A pod that has turned up on a node. Its creation may yet follow, from another server."""

    time: float
    node: str
    by: Who
    doubt: str


class EventHandler:
    def __init__(self, cluster: str, timeline: Timeline, deeds: Deeds) -> None:
        self.pools = NodePools(Config(pools=()))
        self.changes: list[Change] = []
        self.doubts: list[Doubt] = []
        self.creators: dict[Ref, Who] = {}
        self.objects, self.seen = ObjectHistory(), SeenFindings(cluster)
        self._deeds = deeds
        self._cluster, self._timeline = cluster, timeline
        self._owners: dict[Ref, Ref | None] = {}
        self._owner_creators: dict[Ref | None, str] = {}
        self._strays: dict[PodKey, _Stray] = {}
        self._nowhere: dict[str, float] = {}  # names that got a pod, and were no node's

    def follow(self, event: Event) -> None:
        match event:
            case events.PodWritten():
                self._pod(event)
            case events.PodBound():
                self._binding(event)
            case events.PodsDeleted():
                self._deletion(event)
            case events.NodeWritten():
                self._node(event)
            case events.Relabelled():
                self._labels(event)
            case events.WorkloadCreated():
                self._workload(event)
            case events.WorkloadChanged():
                self._deeds.changed(event.workload, event.time, Who.of(event))
            case events.ObjectWritten() | events.ObjectUnsure() | events.ObjectsDeleted():
                self.objects.follow(event)
            case events.PodEntered():
                self._entered(event)
            case events.Objection():
                for name in event.pools or [None] if event.action == "break-glass" else ():
                    where = f", in pool {name}" if name else ""
                    message = f"Break-glass let {event.target} past {event.rule}{where}"
                    self._say(event, "breakGlass", name, message)
            case events.Unjudged():
                if self._could_touch_a_pool(event):
                    reason = _UNJUDGED[event.cause].format(event.resource)
                    self.doubts.append(Doubt(event.time, reason))
            case events.FindingsSeen():
                self.seen.follow(event)
            case events.Probed():
                pass
            case _:
                assert_never(event)

    def settle(self, before: float) -> None:
        """Give up on what has not been explained by now."""
        for key, stray in list(self._strays.items()):
            if stray.time < before:
                del self._strays[key]
                if stray.doubt:
                    self.doubts.append(Doubt(stray.time, stray.doubt))
        for name, time in list(self._nowhere.items()):
            if time < before:
                del self._nowhere[name]
                reason = (
                    f"a pod was put on {name}, a node that no scan and no entry shows: log the "
                    f"writes to nodes, as {POLICY} does, and give the log of this cluster"
                )
                self.doubts.append(Doubt(time, reason))

    def _entered(self, event: events.PodEntered) -> None:
        if not (interval := self._timeline.pods.get((event.namespace, event.name))):
            return
        visit = Visit(event.name, interval.node)
        for pool in self.pools.hosting(interval.node_shape):
            self._deeds.add(Deed(event.time, Who.of(event), "exec", pool, visit))
            if not event.failed:
                pod = f"pod {event.namespace}/{event.name}, in pool {pool}"
                self._say(event, "exec", pool, _ENTERED[event.way].format(pod))

    def _could_touch_a_pool(self, event: events.Unjudged) -> bool:
        """If it could not, the next scan may find that it took effect, or that it did not."""
        timeline, pools = self._timeline, self.pools
        if event.resource == "nodes":
            host = timeline.host(event.name)
            before, after = host.interval.node_shape, event.shape
            if before and event.labels is not None:
                after = structs.replace(before, labels=_relabelled(before.labels, event.labels))
            if not (event.name and after):
                return True
            host.existed = True
            sides = [(pools.of(n), pools.hosting(n) and n and n.taints) for n in (before, after)]
            return sides[0] != sides[1]
        if event.to_node is not None:
            host = self._arrive(event.to_node, event.time)
            host.unseen += 1
            return bool(pools.hosting(host.interval.node_shape))
        if event.resource != "pods" or not event.name:
            return True
        interval = timeline.pods.get((event.namespace, event.name))
        return bool(interval and (not interval.node or pools.hosting(interval.node_shape)))

    def _pod(self, event: events.PodWritten) -> None:
        shape = self._owned(event.shape)
        timeline, key, who = self._timeline, (shape.namespace, event.name), Who.of(event)
        interval, gone = timeline.pods.get(key), timeline.gone.get(key)
        life = interval.life if interval else None
        if gone and gone.uid == event.uid:
            return
        if life and life.uid != event.uid and (life.uid or event.fate == "created"):
            timeline.remove_pod(key, event.time if life.leaving is None else life.leaving)
            interval = life = None
        node, time = event.node, event.time
        if life is None:
            life, stray = PodLife(event.name), self._strays.get(key)
            if event.fate == "created":
                self._arrive(node, time)
            elif node:
                time, who = self._turned_up(event, stray)
        if event.fate == "created":
            life.creator, life.created, stray = who, event.time, self._strays.get(key)
            life.owner_creator = self._owner_creators.get(shape.owner, "")
            if stray and stray.time >= time - SKEW:
                del self._strays[key]
                host = timeline.host(node := stray.node)
                host.unseen, who = max(0, host.unseen - 1), stray.by
        if interval and interval.pod:
            node = node or interval.node  # a pod never leaves its node
            shape = (
                structs.replace(shape, ended=interval.pod.ended) if interval.pod.ended else shape
            )
            stale = 0 < event.version < life.version
            shape = interval.pod if stale else shape
            self._note_new_image(event, interval.pod, shape, node)
        if not interval or (shape, node) != (interval.pod, interval.node):
            timeline.put_pod(life, shape, node, time, who)
        life.uid, life.version, life.touched = (
            event.uid,
            max(life.version, event.version),
            event.time,
        )
        if event.fate == "gone":
            timeline.remove_pod(key, event.time)
        elif event.fate == "leaving":
            life.leaving, life.surely = event.time, True

    def _note_new_image(
        self, event: events.PodWritten, before: PodShape, shape: PodShape, node: str
    ) -> None:
        """An ephemeral container makes the list longer, and counts as an exec."""
        if before.images != shape.images and len(before.images) == len(shape.images):
            for pool in self.pools.hosting(self._timeline.host(node).interval.node_shape):
                visit = Visit(event.name, node)
                self._deeds.add(Deed(event.time, Who.of(event), "run", pool, visit, shape.workload))

    def _turned_up(self, event: events.PodWritten, stray: _Stray | None) -> tuple[float, Who]:
        """Since when a pod that was not known has been on its node, and who put it there."""
        host = self._timeline.host(event.node)
        expected, host.unseen = host.unseen, max(0, host.unseen - 1)
        if stray:
            return stray.time, stray.by
        if not self.pools.hosting(host.interval.node_shape):
            return event.time, NOBODY
        if expected:
            return host.joined[0] if host.joined else host.interval.start, host.interval.by
        doubt = _unseen(event.shape.namespace, event.name, event.node)
        self._strays[event.shape.namespace, event.name] = _Stray(
            event.time, event.node, NOBODY, doubt
        )
        return event.time, NOBODY

    def _owned(self, shape: PodShape) -> PodShape:
        """A ReplicaSet's or Job's real owner counts, and not the one that its name suggests."""
        if shape.owner is None or shape.owner not in self._owners or shape.static:
            return shape
        workload = self._owners[shape.owner] or shape.owner
        return shape if workload == shape.workload else structs.replace(shape, workload=workload)

    def _workload(self, event: events.WorkloadCreated) -> None:
        if event.whole and event.workload.kind in GO_BETWEENS:
            self._owners[event.workload] = event.owner
            self._owner_creators[event.workload] = event.user
        if not (event.owner and event.workload.kind in GO_BETWEENS):
            self.creators[event.workload] = Who.of(event)
            self._deeds.changed(event.workload, event.time, Who.of(event))

    def _arrive(self, node: str, time: float) -> Host:
        host = self._timeline.host(node)
        host.arrivals.append(time)
        if node and not host.existed:
            self._nowhere.setdefault(node, time)
        return host

    def _binding(self, event: events.PodBound) -> None:
        key, host = (event.namespace, event.name), self._arrive(event.node, event.time)
        interval = self._timeline.pods.get(key)
        if interval and interval.life and interval.pod and not interval.node:
            interval.life.touched = event.time
            self._timeline.put_pod(
                interval.life, interval.pod, event.node, event.time, Who.of(event)
            )
        elif (
            interval
            and interval.life
            and interval.node == event.node
            and interval.start >= event.time - SKEW
        ):
            interval.life.touched = event.time  # a scan, or another server, was quicker to show it
        else:
            host.unseen += 1
            doubt = (
                _unseen(*key, event.node) if self.pools.hosting(host.interval.node_shape) else ""
            )
            self._strays[key] = _Stray(event.time, event.node, Who.of(event), doubt)

    def _deletion(self, event: events.PodsDeleted) -> None:
        pods = self._timeline.pods
        keys = (
            [(event.namespace, event.name)]
            if event.name
            else [k for k in pods if k[0] == event.namespace]
        )
        for life in (pods[key].life for key in keys if key in pods):
            if life and event.name:
                life.leaving, life.surely, life.touched = event.time, True, event.time
            elif life and not life.surely:
                life.leaving = event.time

    def _node(self, event: events.NodeWritten) -> None:
        host = self._timeline.host(event.name)
        if event.shape and not event.created and 0 < event.version <= host.version:
            return
        if event.shape and not (event.created or host.existed):  # its pods are unknown too
            host.unseen += 1
        host.version = max(event.version, 0 if event.created else host.version)
        self._change_node(event, event.name, event.shape)

    def _change_node(self, event: Request, name: str, shape: NodeShape | None) -> None:
        host = self._timeline.host(name)
        before = host.interval.node_shape
        self._nowhere.pop(name, None)
        if shape == before:
            return
        host.touched = event.time
        was, now = self.pools.of(before), self.pools.of(shape)
        for pool in sorted(was ^ now):
            self._say(event, "membership", pool, moved(name, pool, joined=pool in now))
        hosted, hosting = self.pools.hosting(before), self.pools.hosting(shape)
        if hosting and not hosted and host.unseen:
            host.joined = event.time, hosting[0]
        elif not hosting and (doubt := host.unexplained()):
            self.doubts.append(Doubt(*doubt))
        for pool in sorted(was | now):
            self._deeds.add(
                Deed(event.time, Who.of(event), "node", pool, Visit(name, name, "Node"))
            )
        for pool in sorted(was & now) if before and shape else ():
            for taint in sorted({*before.taints} ^ {*shape.taints}) if before and shape else ():
                verb = "gained" if shape and taint in shape.taints else "lost"
                self._say(event, "taint", pool, f"{name}, in pool {pool}, {verb} the taint {taint}")
        self._timeline.put_node(name, shape, event.time, Who.of(event))

    def _labels(self, event: events.Relabelled) -> None:
        def changed(labels: _Labels) -> _Labels:
            return _relabelled(() if event.whole else labels, event.labels)

        if not event.namespace:
            if shape := self._timeline.host(event.name).interval.node_shape:
                self._change_node(
                    event, event.name, structs.replace(shape, labels=changed(shape.labels))
                )
        elif (
            (interval := self._timeline.pods.get((event.namespace, event.name)))
            and interval.pod
            and interval.life
        ):
            interval.life.touched = event.time
            if (labels := changed(interval.pod.labels)) != interval.pod.labels:
                pod = structs.replace(interval.pod, labels=labels)
                self._timeline.put_pod(interval.life, pod, interval.node, event.time, Who.of(event))

    def _say(self, event: Request, kind: ChangeKind, pool: str | None, message: str) -> None:
        change = Change(self._cluster, at(event.time), message, event.user or None, kind, pool)
        change.impersonator = event.impersonator or None
        if change not in self.changes[-1:]:
            self.changes.append(change)


def _relabelled(labels: _Labels, changes: Mapping[str, str | None]) -> _Labels:
    merged = {**dict(labels), **changes}
    return tuple(sorted((key, value) for key, value in merged.items() if value is not None))


def _unseen(namespace: str, name: str, node: str) -> str:
    return (
        f"pod {namespace}/{name} was put on {node}, and the audit log lacks its creation: give "
        f"every API server's files, and log pods at RequestResponse, as {POLICY} does"
    )
