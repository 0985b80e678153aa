"""What a pod on a node runs, and what it may touch there. For the inventory, and not for rules."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from auditor.kinds.kind import NULL


class _Part(Struct, frozen=True, rename="camel", gc=False):
    pass


class _Capabilities(_Part, frozen=True):
    add: tuple[str, ...] | None = None


class _Windows(_Part, frozen=True):
    host_process: bool | None = None


class _Security(_Part, frozen=True):
    privileged: bool | None = None
    capabilities: _Capabilities | None = None
    windows_options: _Windows | None = None


class _Port(_Part, frozen=True):
    host_port: int | None = None


class Container(_Part, frozen=True):
    name: str | None = None
    image: str | None = None
    security_context: _Security | None = None
    ports: tuple[_Port, ...] | None = None


class _Status(_Part, frozen=True):
    name: str | None = None
    image_id: str | None = msgspec.field(default=None, name="imageID")


class _HostPath(_Part, frozen=True):
    path: str | None = None


class _Volume(_Part, frozen=True):
    host_path: _HostPath | None = None


class Running(Struct, frozen=True, gc=False):
    name: str
    role: str  # container, init or ephemeral
    image: str
    digest: str  # '' until its kubelet has reported one


class Runtime(Struct, frozen=True, gc=False):
    """Replicas share one instance."""

    containers: tuple[Running, ...]
    host_access: tuple[str, ...]


Containers = tuple[Container, ...] | None
ROLES = ("container", "init", "ephemeral")
_HOST_NAMESPACES = ("hostNetwork", "hostPID", "hostIPC")
_UNREADABLE = "unknown: its spec could not be read"
_statuses = msgspec.json.Decoder(tuple[_Status, ...] | None).decode
_volumes = msgspec.json.Decoder(tuple[_Volume, ...] | None).decode
_security = msgspec.json.Decoder(_Security | None).decode
_containers = msgspec.json.Decoder(Containers).decode


def whole_containers(own: Raw, init: Raw, ephemeral: Raw) -> tuple[Containers, ...] | None:
    """One for each role, or None if any is malformed."""
    try:
        return (
            _containers(own),
            None if init is NULL else _containers(init),
            None if ephemeral is NULL else _containers(ephemeral),
        )
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


class RuntimeReader:
    def __init__(self) -> None:
        self._shared = cache(_runtime)

    def read(
        self,
        containers: tuple[Containers, ...] | None,
        statuses: tuple[Raw, Raw, Raw],
        volumes: Raw,
        security: Raw,
        host_namespaces: tuple[Any, Any, Any],
    ) -> Runtime | None:
        """None if something is malformed."""
        if containers is None:
            return None
        try:
            first, init, ephemeral = statuses
            reported = (
                _statuses(first),
                None if init is NULL else _statuses(init),
                None if ephemeral is NULL else _statuses(ephemeral),
            )
            mounted = _volumes(volumes)
            own = None if security is NULL else _security(security)
            return self._shared(containers, reported, mounted, own, host_namespaces)
        except (msgspec.DecodeError, UnicodeDecodeError, TypeError):
            return None


def unreadable(images: tuple[tuple[str, ...], ...]) -> Runtime:
    """For a pod of which only the images, by role, could be read."""
    listed = zip(ROLES, images, strict=True)
    found = (Running("", role, image, "") for role, each in listed for image in each)
    return Runtime(tuple(found), (_UNREADABLE,))


def _runtime(
    containers: tuple[Containers, ...],
    statuses: tuple[tuple[_Status, ...] | None, ...],
    volumes: tuple[_Volume, ...] | None,
    security: _Security | None,
    host_namespaces: tuple[Any, ...],
) -> Runtime:
    digests = {each.name: _digest(each.image_id) for listed in statuses for each in listed or ()}
    running = tuple(
        Running(each.name or "", role, each.image or "", digests.get(each.name, ""))
        for role, listed in zip(ROLES, containers, strict=True)
        for each in listed or ()
    )
    access = [name for name, on in zip(_HOST_NAMESPACES, host_namespaces, strict=True) if on]
    access += _powers(security)
    for each in (each for listed in containers for each in listed or ()):
        access += _powers(each.security_context)
        access += (f"hostPort {port.host_port}" for port in each.ports or () if port.host_port)
    access += (f"hostPath {each.host_path.path}" for each in volumes or () if each.host_path)
    return Runtime(running, tuple(dict.fromkeys(access)))


def _powers(security: _Security | None) -> Iterator[str]:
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
