"""What a stored pod runs, and what it may touch on its node."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from auditor.inventory.kinds.kind import NULL, Fields
from auditor.kube import pod_security


class _Capabilities(Fields):
    add: tuple[str, ...] | None = None


class _Windows(Fields):
    host_process: bool | None = None


class _Profile(Fields):
    type: str | None = None


class _SeLinux(_Profile):
    user: str | None = None
    role: str | None = None


class _Sysctl(Fields):
    name: str | None = None


class Security(Fields):
    privileged: bool | None = None
    capabilities: _Capabilities | None = None
    windows_options: _Windows | None = None
    seccomp_profile: _Profile | None = None
    app_armor_profile: _Profile | None = None
    se_linux_options: _SeLinux | None = None
    proc_mount: str | None = None
    sysctls: tuple[_Sysctl, ...] | None = None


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
    owns_node_by: tuple[str, ...]  # the part of that with which it can take over its node
    meets_baseline: bool  # Pod Security's level


Containers = tuple[Container, ...] | None
Statuses = tuple[ContainerStatus, ...] | None
_ROLES = ("container", "init", "ephemeral")
_HOST_NAMESPACES = ("hostNetwork", "hostPID", "hostIPC")
_UNREADABLE = "unknown: its spec could not be read"


def unreadable(images: tuple[tuple[str, ...], ...]) -> Runtime:
    """For a pod of which only the images, by role, could be read."""
    by_role = zip(_ROLES, images, strict=True)
    found = (Running("", role, image, "") for role, listed in by_role for image in listed)
    return Runtime(tuple(found), (_UNREADABLE,), (_UNREADABLE,), meets_baseline=False)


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
    running, contexts = [], [security] if security else []
    shared = [name for name, on in zip(_HOST_NAMESPACES, host_namespaces, strict=True) if on]
    access = [*shared, *_powers(security)]
    has_ports = False
    for role, listed in zip(_ROLES, containers, strict=True):
        for container in listed or ():
            name, context = container.name, container.security_context
            running.append(Running(name or "", role, container.image or "", digests.get(name, "")))
            contexts += [context] if context else []
            ports = [f"hostPort {p.host_port}" for p in container.ports or () if p.host_port]
            access += [*_powers(context), *ports]
            has_ports = has_ports or bool(ports)
    paths = [volume.host_path.path or "" for volume in volumes or () if volume.host_path]
    access += (f"hostPath {path}" for path in paths)
    owning = [power for own in contexts for power in _owning(own, "hostPID" in shared)]
    owning += (f"hostPath {path}" for path in paths if pod_security.opens_node(path))
    return Runtime(
        tuple(running),
        tuple(dict.fromkeys(access)),
        tuple(dict.fromkeys(owning)),
        meets_baseline=not (shared or has_ports or paths) and all(map(_is_baseline, contexts)),
    )


def _privileges(security: Security) -> Iterator[str]:
    if security.privileged:
        yield "privileged"
    if security.windows_options and security.windows_options.host_process:
        yield "hostProcess"


def _added(security: Security) -> tuple[str, ...]:
    return (security.capabilities and security.capabilities.add) or ()


def _powers(security: Security | None) -> Iterator[str]:
    if security:
        yield from _privileges(security)
        yield from (f"capability {name}" for name in _added(security))


def _owning(security: Security, shares_processes: bool) -> Iterator[str]:
    yield from _privileges(security)
    added = {name.upper().removeprefix("CAP_") for name in _added(security)}
    yield from (f"capability {name}" for name in ("ALL", "SYS_MODULE") if name in added)
    if shares_processes and added >= {"SYS_ADMIN", "SYS_PTRACE"}:
        yield "hostPID with SYS_ADMIN and SYS_PTRACE"


def _is_baseline(security: Security) -> bool:
    profiles = security.seccomp_profile, security.app_armor_profile
    selinux = security.se_linux_options or _SeLinux()
    return (
        not any(_privileges(security))
        and pod_security.BASELINE_CAPABILITIES.issuperset(_added(security))
        and not any(profile and profile.type == "Unconfined" for profile in profiles)
        and (selinux.type or "") in pod_security.BASELINE_SELINUX_TYPES
        and not (selinux.user or selinux.role)
        and security.proc_mount in (None, "Default")
        and all(sysctl.name in pod_security.BASELINE_SYSCTLS for sysctl in security.sysctls or ())
    )


def _digest(image_id: str | None) -> str:
    """Runtimes put a scheme or a repository in front of it."""
    found = (image_id or "").rpartition("@")[2].rpartition("/")[2]
    return found if found.startswith("sha") and ":" in found else ""
