"""People read one row for a subject that the same bindings let into several pools."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from auditor.policy.rules.routes import ROUTES, Route
from auditor.report.model import HeldRoute, Holder, PoolPicture
from auditor.util.words import some

LIMITS = (
    "RBAC does not show who is in a group, or what a cloud's identity system or another authorizer "
    "grants."
)
NOT_REVIEWED = "not reviewed"
STANDINGS = ("unapproved", NOT_REVIEWED, "approved", "system")


class Variant(NamedTuple):
    """One chain of a route, and the pools for which it is the one."""

    held: HeldRoute
    pools: list[str]


@dataclass
class HolderRow:
    cluster: str
    holder: Holder  # in the first of its pools
    pools: list[str] = field(default_factory=list)
    chains: dict[HeldRoute, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def standing(self) -> str:
        return standing_of(self.holder)

    @property
    def routes(self) -> list[Route]:
        held = {chain.route for chain in self.chains}
        return [route for route in ROUTES if route in held]

    def variants(self, route: Route) -> list[Variant]:
        found = (Variant(*pair) for pair in self.chains.items() if pair[0].route == route)
        return sorted(found, key=lambda variant: -len(variant.pools))

    def is_in_all(self, route: Route) -> bool:
        return sum(len(variant.pools) for variant in self.variants(route)) == len(self.pools)

    def where(self, variant: Variant) -> str:
        """'' for a chain that is the same for all the row's pools."""
        return "" if len(variant.pools) == len(self.pools) else some(variant.pools)

    @property
    def bindings(self) -> list[str]:
        """Each with which a chain starts, those of the chains that are shown first."""
        shown = [chain.through for route in self.routes for chain, _ in self.variants(route)]
        others = [binding for chain in self.chains for binding in chain.also_through]
        return list(dict.fromkeys([*shown, *others]))


def standing_of(holder: Holder) -> str:
    return holder.standing if holder.reviewed else NOT_REVIEWED


def holder_rows(pools: Iterable[PoolPicture]) -> list[HolderRow]:
    having: dict[str, dict[Holder, list[str]]] = defaultdict(lambda: defaultdict(list))
    position: dict[str, int] = {}
    for pool in pools:
        position.setdefault(pool.name, len(position))
        of_cluster = having[pool.cluster]
        for holder in pool.access or ():
            of_cluster[holder].append(pool.name)
    rows: dict[tuple[object, ...], HolderRow] = {}
    for cluster, of_cluster in having.items():
        for holder, names in of_cluster.items():
            about = cluster, holder.kind, holder.namespace, holder.name
            approval = standing_of(holder), holder.reason, holder.expires, holder.expired_after
            # Without an approval, each of its routes is unapproved.
            lacking = holder.unapproved if holder.reason else ()
            key = about, approval, lacking, frozenset(route.through for route in holder.routes)
            row = rows.get(key) or rows.setdefault(key, HolderRow(cluster, holder))
            row.pools += names
            for route in holder.routes:
                row.chains[route] += names
    for row in rows.values():
        row.pools.sort(key=position.__getitem__)
    return sorted(rows.values(), key=_order)


def summary(*pools: PoolPicture) -> str:
    """A subject counts once for each standing that it has."""
    if len(pools) == 1:
        found = Counter(map(standing_of, pools[0].access or ()))
    else:
        distinct = {holder for pool in pools for holder in pool.access or ()}
        subjects = {(standing_of(holder), holder.kind, holder.target) for holder in distinct}
        found = Counter(standing for standing, *_ in subjects)
    return f"{', '.join(_counts(found))}, {found['system']:,} of Kubernetes' own."


def _counts(found: Counter[str]) -> Iterator[str]:
    for standing in STANDINGS[:-1]:
        if found[standing] or (standing != NOT_REVIEWED and not found[NOT_REVIEWED]):
            yield f"{found[standing]:,} {standing}"


def sentence(note: str) -> str:
    return f"{note[0].upper()}{note[1:]}."


def without_enforcement(pools: Iterable[PoolPicture]) -> list[PoolPicture]:
    """Those for which the list of holders may be beside the point."""
    return [pool for pool in pools if pool.access is not None and pool.enforcement != "deny"]


def open_to_all(names: str) -> str:
    return (
        f"This scan does not show that the policies are enforced for {names}. Without them, "
        "anyone who may create a pod can get in too."
    )


def _order(row: HolderRow) -> tuple[object, ...]:
    holder = row.holder
    rank = STANDINGS.index(row.standing)
    return rank, -len(row.pools), row.cluster, holder.kind, holder.target
