"""Nodes."""

from msgspec import Struct

from auditor.kube import names
from auditor.kube.refs import Origin, Ref
from auditor.kube.taints import Taint


class NodeAsRead(Struct, frozen=True, gc=False):
    """The fields that admission looks at, as JSON text that nothing has interpreted."""

    labels: bytes
    taints: bytes


class Node(Struct, gc=False):
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    as_read: NodeAsRead
    cordoned: bool = False
    origin: Origin | None = None

    @property
    def ref(self) -> Ref:
        return Ref("", "Node", "", self.name)

    @property
    def control_plane(self) -> bool:
        return any(key in self.labels for key in names.CONTROL_PLANE_LABELS)
