"""The findings that a source has judged itself, as episodes."""

from auditor.history.events import FindingsSeen
from auditor.history.model import Episode
from auditor.history.period.sampled import episode_of, widen
from auditor.util.clock import at


class SeenFindings:
    def __init__(self, cluster: str) -> None:
        self.episodes: list[Episode] = []
        self._cluster = cluster
        self._going: dict[
            str, tuple[Episode, set[str]]
        ] = {}  # by id, with the objects that have it

    def follow(self, event: FindingsSeen) -> None:
        present = {finding.id: finding for finding in event.findings}
        for key, (episode, objects) in list(self._going.items()):
            objects.discard(event.key)
            if not objects and key not in present:
                episode.end = at(event.time)
                del self._going[key]
        for key, finding in present.items():
            if key not in self._going:
                episode = episode_of(self._cluster, finding, at(event.time))
                episode.basis = "watch"
                self.episodes.append(episode)
                self._going[key] = episode, set()
            widen(self._going[key][0], finding)
            self._going[key][1].add(event.key)

    def end_all(self, time: float) -> None:
        """A record has those that go on."""
        for episode, _ in self._going.values():
            episode.end = max(episode.start, at(time))
        self._going = {}
