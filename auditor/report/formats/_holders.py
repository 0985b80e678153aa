"""People read one row for a subject that the same bindings let into several pools."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from auditor.policy.rules.routes import ROUTES, Route
from auditor.report.model import HOLDER_STANDINGS, Holder, PoolPicture

LIMITS = (
    "RBAC does not show who is in a group, or what a cloud's identity system or another authorizer "
    "grants."
)


@dataclass
class HolderRow:
    cluster: str
    holder: Holder  # in the first of its pools
    pools: list[str] = field(default_factory=list)
    via: dict[Route, list[str]] = field(default_factory=dict)
    through: dict[Route, str] = field(default_factory=dict)

    @property
    def routes(self) -> list[Route]:
        return [route for route in ROUTES if route in self.via]


def holder_rows(pools: Iterable[PoolPicture]) -> list[HolderRow]:
    rows: dict[tuple[object, ...], HolderRow] = {}
    for pool in pools:
        for holder in pool.access or ():
            bindings = frozenset(route.through for route in holder.routes)
            about = pool.cluster, holder.kind, holder.namespace, holder.name
            key = about, holder.standing, holder.reason, holder.expires, bindings
            row = rows.get(key) or rows.setdefault(key, HolderRow(pool.cluster, holder))
            row.pools.append(pool.name)
            row.via = {route.route: route.via for route in holder.routes} | row.via
            row.through = {route.route: route.through for route in holder.routes} | row.through
    return sorted(rows.values(), key=_order)


def summary(*pools: PoolPicture) -> str:
    """A subject counts once for each standing that it has."""
    subjects = {(h.standing, h.kind, h.target) for pool in pools for h in pool.access or ()}
    found = Counter(standing for standing, *_ in subjects)
    return (
        f"{found['unapproved']:,} unapproved, {found['approved']:,} approved, "
        f"{found['system']:,} of Kubernetes' own."
    )


def sentence(note: str) -> str:
    return f"{note[0].upper()}{note[1:]}."


def without_enforcement(pools: Iterable[PoolPicture]) -> list[PoolPicture]:
    """Those for which the list of holders may be beside the point."""
    return [pool for pool in pools if pool.access is not None and pool.enforcement != "deny"]


def open_to_all(names: str) -> str:
    return (
        f"The holders are those under enforcement, which was not seen to be on for {names}. "
        "Without it, anyone who may create a pod can get in."
    )


def _order(row: HolderRow) -> tuple[object, ...]:
    holder = row.holder
    return (
        HOLDER_STANDINGS.index(holder.standing),
        -len(row.pools),
        row.cluster,
        holder.kind,
        holder.target,
    )
