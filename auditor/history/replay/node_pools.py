"""Which pools a node of a replay belongs to."""

from functools import lru_cache, partial

from auditor.history.records.model import NodeShape
from auditor.history.records.state import is_watched, pools_of
from auditor.policy.config.model import Config


class NodePools:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.of = lru_cache(2**14)(partial(_names, config))
        self.watch = lru_cache(2**14)(partial(is_watched, config))


def _names(config: Config, node: NodeShape | None) -> frozenset[str]:
    return frozenset(pools_of(config, dict(node.labels)) if node else ())
