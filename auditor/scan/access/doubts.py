"""What is missing or wrong in the RBAC that was read."""

from collections.abc import Iterator
from typing import NamedTuple

from auditor.inventory.coverage import Level, placed
from auditor.inventory.kinds.rbac import RBAC, BadRbac, Binding, Role
from auditor.scan.access.roles import Roles
from auditor.util.words import count, some

_KINDS = "clusterroles,clusterrolebindings,roles,rolebindings"
_ADD = f"add the output of `kubectl get {_KINDS} --all-namespaces -o json`"
_BINDINGS = ("ClusterRoleBinding", "RoleBinding")
# Every API server makes this ClusterRoleBinding, and RoleBindings in these namespaces.
_STOCK_BINDING, _STOCK_NAMESPACES = "system:basic-user", {"kube-system", "kube-public"}


class Doubt(NamedTuple):
    code: str
    message: str
    level: Level  # where an access review is asked for
    hides: bool = True  # a holder may be missing
    always: bool = False  # worth a note where none is asked for


def was_read(roles: Roles) -> bool:
    inventory = roles.inventory
    return inventory.has_listed(RBAC) if inventory.live else bool(roles.bindings)


def doubts_about(roles: Roles) -> Iterator[Doubt]:
    inventory = roles.inventory
    if inventory.live and not was_read(roles):
        if refused := [k.listing for k in RBAC if k.listing and k.listing in inventory.forbidden]:
            names = ", ".join(listing.resource for listing in refused)
            message = f"access was not reviewed: no permission to list {names}"
            yield Doubt("rbac-unread", message, "error", always=True)
        elif not any(note.level == "error" for note in inventory.notes):
            yield Doubt("rbac-unread", "access was not reviewed: the server has no RBAC", "error")
        return
    if bad := sorted(map(_described, inventory.of(BadRbac))):
        message = f"some RBAC is malformed or lost, and was left out: {some(bad, 5)}"
        yield Doubt("rbac-malformed", message, "partial", always=was_read(roles))
    if not was_read(roles):
        message = f"access was not reviewed, since the input has no role bindings: {_ADD}"
        yield Doubt("rbac-unread", message, "partial")
        return
    if not inventory.live:
        yield from _not_whole(roles.bindings, any(node.has_kubelet for node in inventory.nodes))
        yield from _stripped(roles)
    yield from _without_role(roles)


def _not_whole(bindings: list[Binding], is_real_cluster: bool) -> Iterator[Doubt]:
    stored = [binding for binding in bindings if binding.from_cluster]
    if not stored:
        message = f"its role bindings are only manifests, and the cluster has more: {_ADD}"
        yield Doubt("rbac-manifests", message, "info")
    elif lacks := [kind for kind in _BINDINGS if all(binding.kind != kind for binding in stored)]:
        yield Doubt(
            "rbac-partial", f"the input has no {lacks[0]}s of the cluster: {_ADD}", "partial"
        )
    elif is_real_cluster and not any(binding.name.startswith("system:") for binding in stored):
        message = f"the input lacks the bindings that every cluster has, so it was filtered: {_ADD}"
        yield Doubt("rbac-partial", message, "partial")
    elif any(binding.name == _STOCK_BINDING for binding in stored) and (
        missing := _STOCK_NAMESPACES - {binding.namespace for binding in stored}
    ):
        message = (
            f"the input lacks the RoleBindings of {min(missing)}, and probably those of other "
            f"namespaces: {_ADD}"
        )
        yield Doubt("rbac-partial", message, "partial")


def _stripped(roles: Roles) -> Iterator[Doubt]:
    """As from a tool that redacts a dump. Every cluster has some of each, as in cluster-admin."""
    for what, records in (
        ("rules", [(r, r.rules) for r in roles.inventory.of(Role) if r.from_cluster]),
        ("subjects", [(b, b.subjects) for b in roles.bindings if b.from_cluster]),
    ):
        for kind in sorted({record.kind for record, _ in records}):
            own = [(record.name, parts) for record, parts in records if record.kind == kind]
            if (("cluster-admin", ()) in own and kind.startswith("Cluster")) or (
                len(own) > 2 and not any(parts for _, parts in own)
            ):
                yield Doubt(
                    "rbac-partial", f"the {kind}s have lost their {what}: {_ADD}", "partial"
                )


def _without_role(roles: Roles) -> Iterator[Doubt]:
    """Only where the cluster's roles of that kind were read is a missing one known to be gone."""
    inventory = roles.inventory
    stored = {role.kind for role in inventory.of(Role) if role.from_cluster}
    spaces = {role.namespace for role in inventory.of(Role) if role.from_cluster}
    stock = any(binding.name == _STOCK_BINDING for binding in roles.bindings)
    if stock and not spaces >= _STOCK_NAMESPACES:
        stored.discard("Role")
    if stock and not any(role.name == _STOCK_BINDING for role in inventory.of(Role)):
        stored.discard("ClusterRole")
    gone = [b for b in roles.without_role if inventory.live or b.role.kind in stored]
    if unseen := [
        b for b in roles.without_role if not inventory.live and b.role.kind not in stored
    ]:
        yield Doubt(
            "rbac-partial", f"the input lacks the role of {_named(unseen)}: {_ADD}", "partial"
        )
    if gone:
        message = (
            f"the role of {count(len(gone), 'binding')} does not exist, so whoever creates it "
            f"decides what that grants: {_named(gone)}"
        )
        yield Doubt("rbac-dangling", message, "info", hides=False, always=True)
    if "ClusterRole" not in stored and not inventory.live:
        bound = {binding.role for binding in roles.bindings}
        if open_ := [r for r in inventory.of(Role) if r.aggregates and r.ref in bound]:
            names = placed((role.ref, role.origin) for role in open_)
            yield Doubt("rbac-partial", f"{names} may aggregate roles that the input lacks", "info")


def _named(bindings: list[Binding]) -> str:
    return some(
        (f"{placed([(b.ref, b.origin)])} to {b.role.kind} {b.role.name}" for b in bindings), 5
    )


def _described(bad: BadRbac) -> str:
    return f"{placed([(bad.about, bad.origin)])}: {bad.problem}" if bad.about else bad.problem
