"""What subjects did to a pool without approval. An unapproved route that was used is a breach."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec import structs

from auditor.history.model import Episode, Visit
from auditor.history.replay.configs import Configs
from auditor.history.replay.timeline import Interval, Who
from auditor.kube import rbac
from auditor.kube.refs import Ref
from auditor.policy.config.approvals import Approvals
from auditor.policy.config.model import Config
from auditor.policy.rules.catalog import builtin
from auditor.policy.rules.names import ACCESS_RULE, POD_RULE
from auditor.policy.rules.routes import Route
from auditor.scan.access.standing import is_system
from auditor.util.clock import at

_ALIKE = timedelta(hours=1)  # within which one subject's deeds are one episode
_MOST_VISITS = 100


class Deed(NamedTuple):
    time: float
    who: Who
    route: Route
    pool: str
    what: Visit
    workload: Ref | None = None  # for `run`


class UnapprovedDeed(NamedTuple):
    deed: Deed
    identities: tuple[Ref, ...]  # of the user who lacks the approval, starting with itself


class Deeds:
    def __init__(self, configs: Configs) -> None:
        self._configs = configs
        self._found: list[UnapprovedDeed] = []
        self._writes: dict[Ref, dict[tuple[Who, int], float]] = defaultdict(dict)  # one an hour
        self._inside: dict[tuple[Ref, str], Interval] = {}  # a workload's last pod in a pool
        by_number = [config for _, config in configs.switches]
        self._lacking = lru_cache(2**14)(partial(_lacking, by_number))

    def add(self, deed: Deed) -> None:
        if deed.who.user and self._configs.switches:
            number, day = self._configs.number_at(deed.time), at(deed.time).date()
            if identities := self._lacking(number, day, deed.who, deed.route, deed.pool):
                self._found.append(UnapprovedDeed(deed, identities))

    def changed(self, workload: Ref, time: float, who: Who) -> None:
        """It counts once the workload has had a pod in a pool."""
        config = self._configs.at(time) if self._configs.switches else None
        if (
            config
            and config.access
            and (who.impersonator or not is_system(rbac.user(who.user), config))
        ):
            self._writes[workload].setdefault((who, int(time // 3600)), time)

    def placed(self, interval: Interval, pools: Iterable[str]) -> None:
        assert interval.life and interval.pod
        life, workload = interval.life, interval.pod.workload
        for pool in pools:
            last = self._inside.get((workload, pool))
            self._inside[workload, pool] = interval
            if life.creator.user and not (last and last.life is life):
                what = Visit(life.name, interval.node)
                self.add(Deed(life.created, life.creator, "run", pool, what, workload))

    def unapproved(self) -> list[UnapprovedDeed]:
        for (workload, pool), last in self._inside.items():
            what = Visit(workload.name, None, workload.kind)
            # A change to a custom resource is known by its plural.
            for ref in {workload, structs.replace(workload, kind=f"{workload.kind.lower()}s")}:
                for (who, _), time in self._writes.get(ref, {}).items():
                    if time <= last.end:
                        self.add(Deed(time, who, "run", pool, what, workload))
        return sorted(self._found, key=lambda found: found.deed.time)


def _lacking(
    configs: Sequence[Config], number: int, day: date, who: Who, route: Route, name: str
) -> tuple[Ref, ...]:
    """The identities of the user, or else of its impersonator, if none of them has the approval."""
    config = configs[number]
    pool = config.pool_named(name)
    if not pool or (listed := config.approvals(pool)) is None:
        return ()
    approvals = Approvals([approval for approval in listed if not approval.expired(day)])
    for user, groups, needed in (
        (who.user, who.groups, route),
        (who.impersonator, who.impersonator_groups, "become"),
    ):
        own = [rbac.KUBELETS] if user.startswith("system:node:") else map(rbac.group, groups or ())
        identities = (*rbac.identities(rbac.user(user)), *own)
        if user and not any(
            is_system(subject, config) or any(needed in a.routes for a in approvals.naming(subject))
            for subject in identities
        ):
            return identities
    return ()


def mark_used(cluster: str, episodes: list[Episode], deeds: Iterable[UnapprovedDeed]) -> None:
    """A deed that no subject's episode explains, as through another authorizer, gets its own."""
    of_access, intruding = defaultdict(list), set()
    for episode in (episode for episode in episodes if episode.status == "open"):
        if episode.rule == ACCESS_RULE:
            of_access[Ref("", episode.kind, episode.namespace, episode.name)].append(episode)
        elif episode.rule == POD_RULE:
            intruding.add((episode.pool, episode.kind, episode.namespace, episode.name))
    made: dict[tuple[Ref, str], Episode] = {}
    for deed, identities in deeds:
        own = [
            episode
            for subject in identities
            for episode in of_access[subject]
            if deed.pool in episode.verdicts and episode.start <= at(deed.time) <= episode.end
        ]
        workload = deed.workload
        is_intruder = (
            workload and (deed.pool, workload.kind, workload.namespace, workload.name) in intruding
        )
        # Without its groups, a user may well be approved as a member of one.
        if (
            not own
            and deed.route in ("exec", "run")
            and deed.who.groups is not None
            and not is_intruder
        ):
            key = identities[0], deed.pool
            if key not in made or at(deed.time) - made[key].end > _ALIKE:
                made[key] = _episode(cluster, deed, identities[0])
                episodes.append(made[key])
            made[key].end, own = at(deed.time), [made[key]]
        for episode in own:
            _add_use(episode, deed)


def _episode(cluster: str, deed: Deed, subject: Ref) -> Episode:
    severity = next(rule.severity for rule in builtin().rules if rule.name == ACCESS_RULE)
    about, time = (subject.kind, subject.namespace, subject.name), at(deed.time)
    return Episode(
        cluster, deed.pool, ACCESS_RULE, "open", *about, [], time, time, severity, "auditLog", {}
    )


def _add_use(episode: Episode, deed: Deed) -> None:
    episode.used, episode.verdicts[deed.pool] = True, "breached"
    if not episode.actor:
        episode.actor, episode.impersonator = deed.who.user, deed.who.impersonator or None
    visit = structs.replace(deed.what, start=at(deed.time), end=at(deed.time), by=deed.who.user)
    if len(episode.objects) < _MOST_VISITS and visit not in episode.objects:
        episode.objects.append(visit)
