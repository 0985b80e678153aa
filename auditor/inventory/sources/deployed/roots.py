"""The roots of a repository, and the order in which they are rendered.

Which files a root uses is known for sure only once it has been rendered. So what seems to be used
by nothing goes first, and whatever is left after that goes next.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from auditor.inventory.inventory import Progress
from auditor.inventory.sources.deployed import application_sets, argo, flux
from auditor.inventory.sources.deployed.candidates import Candidate, References, first_among
from auditor.inventory.sources.deployed.fetching import Fetcher
from auditor.inventory.sources.deployed.job import Job
from auditor.inventory.sources.deployed.objects import Deployed, mapping, text
from auditor.inventory.sources.deployed.repository import File, NotRendered
from auditor.inventory.sources.deployed.stage import Stage
from auditor.util import parallel

MOST_ROOTS, DEEPEST = 20_000, 20
_DEPLOYERS = {
    flux.KUSTOMIZATION: ("Flux Kustomization", flux.kustomization),
    flux.HELM_RELEASE: ("Flux HelmRelease", flux.helm_release),
    argo.APPLICATION: ("Argo CD Application", argo.application),
    application_sets.APPLICATION_SET: ("Argo CD ApplicationSet", application_sets.applications),
}
_Cluster = dict[tuple[str, str], list[Deployed]]  # what has been rendered for it, by kind and name


def is_deployer(made: Deployed) -> bool:
    """One that was dumped from a cluster deploys nothing."""
    return (made.group, made.kind) in _DEPLOYERS and not text(made.body, "metadata.uid")


@dataclass(eq=False)
class Root:
    name: str  # '' for a file of deployers, which is only read
    start: Candidate  # the root that nothing deploys, and from which this one comes
    render: Callable[[Job], list[Deployed]]
    deployer: Deployed | None = None
    depth: int = 0
    # Once it has been rendered:
    objects: list[Deployed] = field(default_factory=list)
    used: set[File] = field(default_factory=set)
    lost_values: list[File] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    failed: bool = False

    def may_deploy(self) -> Iterator[File]:
        """The folders that it names, if it is not known what it takes from them."""
        if not (self.deployer and self.problems):
            return
        spec, folder = self.deployer.spec, self.deployer.folder
        template = replace(self.deployer, body=mapping(spec, "template"))
        for source in (spec, *argo.sources_of(self.deployer), *argo.sources_of(template)):
            if path := text(source, "path"):
                found = folder.find_above(re.split(r"[^/]*(\{\{|\$\{)", path)[0])
                was_read = found and any(f.path.is_relative_to(found.path) for f in self.used)
                yield from [found] if found and not (was_read and "{{" not in path) else []

    def renders(self, made: Deployed) -> bool:
        """False for what is taken from a file of deployers, as it is written there."""
        if made is self.deployer:
            return self.depth > 1 or bool(self.start.name)
        return bool(self.name)


@dataclass
class Renderer:
    stage: Stage
    fetcher: Fetcher
    references: References
    is_excluded: Callable[[File], bool]
    progress: Progress
    with_pins: bool
    _clusters: dict[File, _Cluster] = field(default_factory=lambda: defaultdict(dict))
    _seen: set[tuple[Candidate, bytes]] = field(default_factory=set)
    _count: int = 0

    def render(self, candidates: Sequence[Candidate]) -> list[Root]:
        done: dict[Candidate, list[Root]] = {}
        used: set[File] = set()
        # The one more reads what comes out.
        with ThreadPoolExecutor(parallel.usable_cores() + 1) as pool:
            try:
                while left := [c for c in candidates if c not in done and c.anchor not in used]:
                    first = first_among(left)
                    done |= {candidate: [] for candidate in first}
                    for root in self._with_all_they_deploy(pool, first):
                        done[root.start].append(root)
                        used |= root.used
            except BaseException:
                self.stage.stop()
                pool.shutdown(cancel_futures=True)
                raise
        kept = [root for roots in _with_right_values(_not_used_by_another(done)) for root in roots]
        _tell_namesakes_apart(kept)
        return kept

    def _with_all_they_deploy(
        self, pool: ThreadPoolExecutor, candidates: Iterable[Candidate]
    ) -> Iterator[Root]:
        waiting = [Root(candidate.name, candidate, candidate.render) for candidate in candidates]
        while waiting:
            turns = {root: self._turn(root) for root in waiting}
            earliest = min(turns.values())
            ready = [root for root in waiting if turns[root] == earliest]
            waiting = [root for root in waiting if turns[root] != earliest]
            for root in pool.map(self._rendered, ready):
                self._count += 1
                self.progress(f"Rendering: {self._count:,} roots")
                yield root
            for root in ready:
                cluster = self._clusters[root.start.cluster]
                for made in root.objects:
                    cluster.setdefault((made.kind, made.name), []).append(made)
                waiting += self._deployed_by(root)

    def _turn(self, root: Root) -> int:
        """A root waits for the others that could bring its variables, values or source."""
        if root.deployer is None:
            return 0
        cluster = self._clusters[root.start.cluster]
        if (root.deployer.group, root.deployer.kind) == flux.HELM_RELEASE:
            return 2
        return int(
            any((kind, name) not in cluster for kind, _, name in flux.waits_for(root.deployer))
        )

    def _deployed_by(self, root: Root) -> Iterator[Root]:
        for made in filter(is_deployer, root.objects):
            # Flux deploys the folder that holds its own Kustomization.
            key = (
                root.start,
                msgspec.json.encode(
                    [made.kind, made.namespace, made.name, made.spec], order="sorted"
                ),
            )
            if key not in self._seen:
                self._seen.add(key)
                noun, render = _DEPLOYERS[made.group, made.kind]
                name = f"{noun} {made.namespace}/{made.name}".replace(" /", " ")
                yield Root(name, root.start, partial(render, deployer=made), made, root.depth + 1)

    def _rendered(self, root: Root) -> Root:
        job = Job(self.stage, self.fetcher, partial(self._lookup, root))
        try:
            if root.depth > DEEPEST or len(self._seen) > MOST_ROOTS:
                raise NotRendered(
                    f"roots go past the limit of {MOST_ROOTS:,}, or of {DEEPEST} levels"
                )
            objects = root.render(job)
            if job.has_pinned_source and self.with_pins:
                objects += _only_as_pinned(root, job, objects)
        except (NotRendered, OSError) as error:
            # After a part was left out, whatever else goes wrong follows from that.
            job.problems = job.problems or [getattr(error, "strerror", None) or str(error)]
            objects = []
        root.failed = bool(job.problems and not objects)
        above = (root.deployer,) if root.deployer else ()
        root.objects = [
            replace(made, inputs=(*above, *made.inputs))
            for made in objects
            if not (made.file and made.file.is_local and self.is_excluded(made.file))
        ]
        root.used, root.lost_values = job.used.union(job.lost_values), job.lost_values
        root.problems, root.doubts = job.problems, job.doubts
        return root

    def _lookup(self, root: Root, kind: str, namespace: str, name: str) -> Deployed | None:
        found = self._clusters[root.start.cluster].get((kind, name), ())
        own = [made for made in found if made.namespace in ("", namespace) or not namespace]
        return own[-1] if own else self.references.nearest(kind, namespace, name, root.start.file)


def _only_as_pinned(root: Root, job: Job, here: Sequence[Deployed]) -> list[Deployed]:
    """The pinned revision is what is deployed today, and the checkout is what comes next."""
    job.as_pinned, bodies = True, {msgspec.json.encode(made.body) for made in here}
    with job.going_on():
        return [made for made in root.render(job) if msgspec.json.encode(made.body) not in bodies]
    return []


def _tell_namesakes_apart(roots: Sequence[Root]) -> None:
    """Each cluster of a repository may have a root of the same name."""
    clusters = defaultdict(set)
    for root in roots:
        clusters[root.name].add(root.start.cluster)
    for root in roots:
        if root.deployer and len(clusters[root.name]) > 1:
            root.name += f" of {root.start.cluster}"


def _not_used_by_another(done: dict[Candidate, list[Root]]) -> list[list[Root]]:
    """A chart of Applications shows only when it is rendered that it deploys another root."""
    users = defaultdict(set)
    anchors = {start.anchor for start in done}
    for start, roots in done.items():
        for file in anchors.intersection(file for root in roots for file in root.used):
            users[file].add(start.anchor)
    dropped: set[File] = set()
    for start in reversed(done):
        if users[start.anchor] - {start.anchor} - dropped:
            dropped.add(start.anchor)
    return [roots for start, roots in done.items() if start.anchor not in dropped]


def _with_right_values(families: Sequence[list[Root]]) -> Iterator[list[Root]]:
    """Nothing says with which of its values a chart is installed, so those that work count.

    Each family has a root that nothing deploys, and then the roots that come from that.
    """
    rendered: dict[File, set[Candidate]] = defaultdict(set)
    for first, *_ in families:
        rendered[first.start.anchor] |= set() if first.failed else {first.start}
    for roots in families:
        start = roots[0].start
        if not rendered[start.anchor] - {start}:
            yield roots
        elif start.chart:
            yield from [] if roots[0].failed and not _has_tolerations(start.file) else [roots]
        elif not any(root.failed for root in roots):
            yield roots


def _has_tolerations(file: File) -> bool:
    try:
        return b"olerations" in file.read().replace(b"\0", b"")
    except NotRendered:
        return True
