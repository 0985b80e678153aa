"""What a stored pod runs, and what it may touch on its node. Reports show it; rules do not."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from auditor.inventory.kinds.kind import NULL, Fields


class _Capabilities(Fields):
    add: tuple[str, ...] | None = None


class _Windows(Fields):
    host_process: bool | None = None


class Security(Fields):
    privileged: bool | None = None
    capabilities: _Capabilities | None = None
    windows_options: _Windows | None = None


class _Port(Fields):
    host_port: int | None = None


class Container(Fields):
    name: str | None = None
    image: str | None = None
    security_context: Security | None = None
    ports: tuple[_Port, ...] | None = None
    resources: Raw = NULL


class ContainerStatus(Fields):
    name: str | None = None
    image_id: str | None = msgspec.field(default=None, name="imageID")


class _HostPath(Fields):
    path: str | None = None


class Volume(Fields):
    host_path: _HostPath | None = None


class Running(Struct, frozen=True, gc=False):
    name: str
    role: str  # container, init or ephemeral
    image: str
    digest: str  # '' until its kubelet has reported one


class Runtime(Struct, frozen=True, cache_hash=True, gc=False):
    """Replicas share one instance."""

    containers: tuple[Running, ...]
    host_access: tuple[str, ...]


Containers = tuple[Container, ...] | None
Statuses = tuple[ContainerStatus, ...] | None
_ROLES = ("container", "init", "ephemeral")
_HOST_NAMESPACES = ("hostNetwork", "hostPID", "hostIPC")
_UNREADABLE = "unknown: its spec could not be read"


def unreadable(images: tuple[tuple[str, ...], ...]) -> Runtime:
    """For a pod of which only the images, by role, could be read."""
    by_role = zip(_ROLES, images, strict=True)
    found = (Running("", role, image, "") for role, listed in by_role for image in listed)
    return Runtime(tuple(found), (_UNREADABLE,))


def runtime_of(
    containers: tuple[Containers, ...],
    statuses: tuple[Statuses, ...],
    volumes: tuple[Volume, ...] | None,
    security: Security | None,
    host_namespaces: tuple[Any, ...],
) -> Runtime:
    """`containers` and `statuses` have one list for each role."""
    reported = [status for listed in statuses for status in listed or ()]
    digests = {status.name: _digest(status.image_id) for status in reported}
    running = []
    access = [name for name, on in zip(_HOST_NAMESPACES, host_namespaces, strict=True) if on]
    access += _powers(security)
    for role, listed in zip(_ROLES, containers, strict=True):
        for container in listed or ():
            name, ports = container.name, container.ports or ()
            running.append(Running(name or "", role, container.image or "", digests.get(name, "")))
            access += _powers(container.security_context)
            access += (f"hostPort {port.host_port}" for port in ports if port.host_port)
    access += (f"hostPath {volume.host_path.path}" for volume in volumes or () if volume.host_path)
    return Runtime(tuple(running), tuple(dict.fromkeys(access)))


def _powers(security: Security | None) -> Iterator[str]:
    if security and security.privileged:
        yield "privileged"
    if security and security.windows_options and security.windows_options.host_process:
        yield "hostProcess"
    if security and security.capabilities:
        yield from (f"capability {name}" for name in security.capabilities.add or ())


def _digest(image_id: str | None) -> str:
    """Runtimes put a scheme or a repository in front of it."""
    found = (image_id or "").rpartition("@")[2].rpartition("/")[2]
    return found if found.startswith("sha") and ":" in found else ""
