"""For each pool: who is inside, who could get in, and who could leave."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from auditor.config.exemptions import Exemptions
from auditor.config.model import Pool
from auditor.inventory.scheduling import NodeSet
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.kube.selectors import describe
from auditor.kube.taints import tolerates
from auditor.report.model import Finding, PoolNode, PoolPicture, PoolWorkload
from auditor.shapes.shapes import PodShape, Shapes

# One untainted node lets in nearly every workload, and a list of them all would say no more.
LISTED_BY_UNTAINTED_NODE = 100
Standing = Literal["unauthorized", "exempt", "authorized"]
_STANDINGS = ("unauthorized", "exempt", "authorized")
Reach = list[tuple[NodeSet, list[Pod]]]


def picture_pools(
    shapes: Shapes, exemptions: Exemptions, findings: Sequence[Finding], cluster: str
) -> list[PoolPicture]:
    routes = {
        (f.pool, Ref(f.group, f.kind, f.namespace, f.name)): f.route for f in findings if f.route
    }
    reaches = [
        (shape, shapes.reach(shape)) for shape in shapes.pods if not shape.pods[0].terminated
    ]
    pictures = []
    for pool, members in shapes.members.items():
        painter = _Painter(pool, members, exemptions)
        for shape, reach in reaches if members else ():
            painter.add(shape, reach)
        for (ref, _), visitor in painter.inside.items():
            visitor.route = (
                None if visitor.standing == "authorized" else routes.get((pool.name, ref))
            )
        entering = [v for key, v in painter.entering.items() if key not in painter.inside]
        by_open_door = _sorted([v for v in entering if v.route == "untainted"])
        pictures.append(
            PoolPicture(
                cluster=cluster,
                name=pool.name,
                selects=describe(pool.node_selector),
                taints=[str(taint) for taint in pool.taints],
                audience=pool.audience(),
                nodes=[
                    PoolNode(
                        node.name,
                        set(pool.taints) <= set(node.taints),
                        painter.intruders[node.name],
                    )
                    for node in shapes.scheduler.members(members)
                ],
                inside=_sorted(list(painter.inside.values())),
                could_enter=_sorted([v for v in entering if v.route != "untainted"])
                + by_open_door[:LISTED_BY_UNTAINTED_NODE],
                more_could_enter=len(by_open_door[LISTED_BY_UNTAINTED_NODE:]),
                could_leave=_sorted(list(painter.leaving.values())),
            )
        )
    return pictures


def _sorted(visitors: list[PoolWorkload]) -> list[PoolWorkload]:
    return sorted(
        visitors, key=lambda v: (_STANDINGS.index(v.standing), v.namespace, v.name, v.kind)
    )


class _Painter:
    def __init__(self, pool: Pool, members: NodeSet, exemptions: Exemptions) -> None:
        self._pool = pool
        self._members = members
        self._exemptions = exemptions
        self._standings: dict[tuple[Ref, str], Standing] = {}
        self.inside: dict[tuple[Ref, Standing], PoolWorkload] = {}
        self.entering: dict[tuple[Ref, Standing], PoolWorkload] = {}
        self.leaving: dict[tuple[Ref, Standing], PoolWorkload] = {}
        self.intruders: Counter[str] = Counter()

    def add(self, shape: PodShape, reach: Reach) -> None:
        first, pool = shape.pods[0], self._pool
        authorized = pool.authorizes(first)
        is_inside = (
            first.state == "running" and shape.node is not None and pool.has(shape.node.labels)
        )
        for pod in shape.pods if is_inside else ():
            visitor = self._visit(self.inside, pod, authorized)
            visitor.pods += 1
            self.intruders[pod.node_name] += visitor.standing == "unauthorized"
        for allowed, pods in reach:
            enters = allowed & self._members
            if authorized and (is_inside or enters) and allowed & ~self._members:
                for pod in pods:
                    self._visit(self.leaving, pod, authorized)
            elif enters and not authorized:
                route = self._route(first)
                for pod in {(pod.workload, pod.service_account): pod for pod in pods}.values():
                    visitor = self._visit(self.entering, pod, authorized)
                    visitor.route = min(route, visitor.route or route)

    def _route(self, pod: Pod) -> str:
        tolerations = pod.placement.tolerations
        if pod.static or (pod.state == "manifest" and pod.node_name):
            return "direct"
        if tolerates(tuple(each for each in tolerations if each.key), self._pool.taints):
            return "copied"
        return "blanket" if tolerates(tolerations, self._pool.taints) else "untainted"

    def _visit(
        self, visitors: dict[tuple[Ref, Standing], PoolWorkload], pod: Pod, authorized: bool
    ) -> PoolWorkload:
        ref = pod.workload
        standing = "authorized" if authorized else self._standings.get((ref, pod.service_account))
        if standing is None:
            exempt = self._exemptions.match("unauthorized-pod", self._pool.name, pod)
            standing = self._standings[ref, pod.service_account] = (
                "exempt" if exempt else "unauthorized"
            )
        if (ref, standing) not in visitors:
            visitors[ref, standing] = PoolWorkload(ref.kind, ref.namespace, ref.name, standing)
        return visitors[ref, standing]
