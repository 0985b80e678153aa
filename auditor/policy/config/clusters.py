"""The part of a config that is for one cluster."""

from collections.abc import Callable, Sequence

from msgspec import structs

from auditor.policy.config.model import Config, Scope
from auditor.policy.config.schema import ConfigFile, Exemption
from auditor.policy.rules.names import BLANKET_RULE
from auditor.util import globs

# In place of a cluster's name. For a scan of files: every pool, and no exemption that has
# `clusters`, so that nothing passes that would fail in some cluster.
UNNAMED = ""
# For advice and for fixes: every pool and every exemption, so that nothing is taken from a workload
# that needs it in some cluster.
EVERY = "*"


def for_cluster(
    file: ConfigFile,
    cluster: str,
    build: Callable[[ConfigFile], Config],
    could_name: Callable[[str, Config], bool],
) -> Config:
    """The whole file is checked, whichever cluster is meant."""
    whole, pools, exemptions = build(file), file.pools or (), file.exemptions or ()
    if not (any(pool.clusters for pool in pools) or any(entry.clusters for entry in exemptions)):
        return whole

    def holds(clusters: Sequence[str]) -> bool:
        return not clusters or cluster == EVERY or globs.matches(cluster, *clusters)

    kept = {n: pool for n, pool in enumerate(pools) if holds(pool.clusters) or cluster == UNNAMED}
    file = structs.replace(file, pools=file.pools and tuple(kept.values()), exemptions=())
    only_pools = build(file)
    own: dict[int, Exemption] = {}
    for number, entry in enumerate(exemptions):
        named = tuple(name for name in entry.pools if could_name(name, only_pools))
        rules = entry.rules
        if entry.pools and not named:  # `pools` does not narrow an exemption from this rule
            rules = (BLANKET_RULE,) if BLANKET_RULE in rules else ()
        if rules and holds(entry.clusters):
            own[number] = structs.replace(entry, rules=rules, pools=named, clusters=())
    others = tuple(pool for number, pool in enumerate(whole.pools) if pools and number not in kept)
    names = tuple(name for n, pool in enumerate(pools) if n not in kept for name in pool.clusters)
    numbers = tuple(kept) if pools else (0,)
    scope = Scope(cluster, numbers, tuple(own), others, names)
    return structs.replace(only_pools, exemptions=tuple(own.values()), scope=scope)
