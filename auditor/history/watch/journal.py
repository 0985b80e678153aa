"""What a watch has seen since its last record, and the file from which it resumes."""

import gzip
import io
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from auditor.history.records.folder import LARGEST
from auditor.history.records.model import Step, Watched
from auditor.inventory.sources.watch.cluster import Position
from auditor.report.delivery.seal import Signer
from auditor.report.delivery.stores import Store
from auditor.util.errors import IncompleteError

SAVED = "watch.state"
ENOUGH_STEPS = 20_000  # for a record of their own
_MOST_STEPS = 100_000


class Journal:
    def __init__(self, earlier: Watched) -> None:
        self.steps = list(earlier.steps)
        self._since, self._gaps = earlier.since, list(earlier.gaps)

    def add(self, step: Step) -> None:
        if len(self.steps) < _MOST_STEPS:
            self.steps.append(step)
        else:
            self.miss(
                step.time, step.time + 1, "there were more changes than the watch could record"
            )

    def miss(self, start: float, end: float, reason: str) -> bool:
        """True if it is a new gap. In one that goes on, the first cause stands for the rest."""
        if goes_on := bool(self._gaps and start <= self._gaps[-1][1]):
            first, last, reason = self._gaps.pop()
            start, end = min(start, first), max(end, last)
        self._gaps.append((start, end, reason))
        return not goes_on

    def up_to(self, covered: float) -> Watched:
        return Watched(self._since, max(self._since, covered), tuple(self._gaps), tuple(self.steps))

    def drop(self, recorded: Watched) -> None:
        del self.steps[: len(recorded.steps)]
        self._since = recorded.until
        self._gaps = [gap for gap in self._gaps if gap[1] > recorded.until]


class Saved(Struct, rename="camel"):
    version: Literal[1]
    cluster: str
    position: Position
    unrecorded: Watched
    configs: Sequence[dict[str, Any]]  # that of the last record, and any later one


def save(saved: Saved, store: Store, signer: Signer | None) -> None:
    """One file, so that a kill cannot part it from its signature. That is its first line."""
    data = gzip.compress(msgspec.json.encode(saved), compresslevel=1, mtime=0)
    signature = signer.sign(data).hex().encode() if signer else b""
    store.write({SAVED: signature + b"\n" + data})


def load(cluster: str, store: Store, signer: Signer | None) -> Saved | None:
    """None if there is nothing to trust. The time since the last record is then a gap."""
    with suppress(IncompleteError, ValueError, OSError, EOFError, zlib.error):
        signature, _, data = (store.read(SAVED) or b"").partition(b"\n")
        if not signer or signer.verifier().signed(data, bytes.fromhex(signature.decode())):
            text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST)
            saved = msgspec.json.decode(text, type=Saved)
            return saved if saved.cluster == cluster else None
    return None
