"""Which pools a node of a replay belongs to."""

from functools import lru_cache, partial

from auditor.history.records.model import NodeShape
from auditor.history.records.state import hosting, pools_of
from auditor.policy.config.model import Config


class NodePools:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.of = lru_cache(2**14)(partial(_names, config))
        # Those that its pods count as inside, which it may be by its taints alone.
        self.hosting = lru_cache(2**14)(partial(_hosting, config))


def _hosting(config: Config, node: NodeShape | None) -> tuple[str, ...]:
    return tuple(sorted(hosting(config, node)))


def _names(config: Config, node: NodeShape | None) -> frozenset[str]:
    return frozenset(pools_of(config, dict(node.labels)) if node else ())
