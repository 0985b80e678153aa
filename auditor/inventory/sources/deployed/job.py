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
    as_pinned: bool = False  # take a pinned source from its revision, and not from the checkout
    has_pinned_source: bool = False

    def in_git(self, folder: File, url: str, revision: str, path: str) -> File:
        """What a deployer in this folder finds at a path of its Git source."""
        repository, inside = folder.repository, path.strip("/") or "."
        here = folder.find_above(path) if repository.is_at(url) else None
        if repository.is_elsewhere(url, revision):
            in_checkout = here if folder.is_local else None
            if in_checkout and not self.as_pinned:
                self.has_pinned_source = True
                return in_checkout
            pinned = self.fetcher.repository(url, revision, f"its source is pinned to {revision}")
            # A path that only the checkout has deploys nothing yet.
            return pinned.find(inside) or in_checkout or pinned.at(inside)
        if here:
            return here
        if not url:
            raise NotRendered(f"its path {path} is not in the repository")
        return self.fetcher.repository(url, revision).at(inside)

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """A part that cannot be rendered is named, and the rest is still judged."""
        try:
            yield
        except NotRendered as error:
            self.problems.append(str(error))
