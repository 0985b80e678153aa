"""What rendering one root can ask for, and what it has come across."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from auditor.inventory.sources.deployed.fetching import Fetcher
from auditor.inventory.sources.deployed.objects import Deployed
from auditor.inventory.sources.deployed.repository import File, NotRendered
from auditor.inventory.sources.deployed.stage import Stage

# From a kind, a namespace and a name, the object that a deployer refers to.
Lookup = Callable[[str, str, str], Deployed | None]


@dataclass
class Job:
    stage: Stage
    fetcher: Fetcher
    lookup: Lookup
    used: set[File] = field(default_factory=set)
    lost_values: list[File] = field(default_factory=list)  # of charts that were not rendered
    problems: list[str] = field(default_factory=list)  # why a part of it was not rendered
    doubts: list[str] = field(default_factory=list)  # what was rendered without

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """A part that cannot be rendered is named, and the rest is still judged."""
        try:
            yield
        except NotRendered as error:
            self.problems.append(str(error))
