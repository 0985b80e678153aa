"""Notes on what a scan could not see."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from auditor.inventory.kinds.pod import Pod
from auditor.inventory.kinds.unjudged import Unjudged
from auditor.kube.refs import Origin, Ref
from auditor.util.words import some

# info: worth knowing. partial: input is missing, which --allow-partial accepts.
# error: the scan is incomplete whatever the flags say.
Level = Literal["info", "partial", "error"]
# The parts of a cluster that a complete scan can still have left out.
Part = Literal["workloads", "nodeTemplates", "access"]


class Note(Struct, frozen=True):
    code: str
    message: str
    level: Level = "info"
    cluster: str = ""
    unjudged: Part | None = None  # keeps the rules on that part from passing
    pools: tuple[str, ...] = ()  # narrows `unjudged` to these pools
    rules: tuple[str, ...] = ()  # and to these rules

    def bears_on(self, pool: str | None) -> bool:
        """Whether something that concerns this pool, or any for None, was not judged."""
        return self.unjudged is not None and (not pool or not self.pools or pool in self.pools)

    def as_reason(self) -> str:
        """Why a pool's verdict is unknown."""
        lead = {"error": "The scan is incomplete", "partial": "The input is partial"}
        return f"{lead.get(self.level, 'Not judged')}: {self.message.rstrip('.')}."


def named(records: Iterable[Pod | Unjudged]) -> str:
    """The first few workloads, each with its place if it has one."""
    return placed((record.workload, record.origin) for record in records)


def placed(objects: Iterable[tuple[Ref, Origin | None]], limit: int = 3) -> str:
    places: dict[Ref, str] = {}
    for ref, origin in objects:
        place = f" ({origin.file}{f':{origin.line}' if origin.line else ''})" if origin else ""
        places[ref] = min(place, places.get(ref, place))
    return some((f"{ref}{place}" for ref, place in sorted(places.items())), limit)
