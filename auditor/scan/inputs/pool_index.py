"""Finding the pools that concern a pod, without going through all of them for each pod."""

from collections.abc import Iterable, Sequence

from auditor.inventory.kinds.pod import Pod
from auditor.kube.taints import Toleration, tolerates
from auditor.policy.config.model import Pool
from auditor.util import globs


class PoolIndex:
    """Each result is in the order of the config."""

    def __init__(self, pools: Sequence[Pool]) -> None:
        self._pools = pools
        self._places: dict[str | None, int] = {pool.name: n for n, pool in enumerate(pools)}
        self._by_namespace = globs.Index(
            (glob, pool.name) for pool in pools for glob in pool.namespaces or ("*",)
        )
        self._tolerated: dict[tuple[Toleration, ...], list[Pool]] = {}

    def named(self, names: Iterable[str | None]) -> list[Pool]:
        places = {self._places[name] for name in names if name in self._places}
        return [self._pools[place] for place in sorted(places)]

    def admitting_namespace(self, pod: Pod) -> Sequence[Pool]:
        if pod.embedded:
            return [pool for pool in self._pools if pool.admits_namespace(pod)]
        return self.named(self._by_namespace.matching(pod.namespace))

    def authorizing(self, pod: Pod) -> list[Pool]:
        return [pool for pool in self.admitting_namespace(pod) if pool.authorizes(pod)]

    def tolerated_by(self, tolerations: tuple[Toleration, ...]) -> Sequence[Pool]:
        if tolerations not in self._tolerated:
            found = [pool for pool in self._pools if tolerates(tolerations, pool.taints)]
            self._tolerated[tolerations] = found
        return self._tolerated[tolerations]
