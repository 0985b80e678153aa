"""Which line of which file wrote a toleration of a rendered object."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from auditor.inventory.kinds import fields
from auditor.inventory.sources.deployed.objects import Deployed, Json, Writer, text
from auditor.inventory.sources.deployed.repository import File, NotRendered
from auditor.kube.refs import Origin
from auditor.util import yamltree
from auditor.util.errors import InputError
from auditor.util.yamltree import BLOCK, line_of

_LIST = re.compile(r"(?i).*tolerations")
# In a JSON patch or a Helm parameter: the list, one entry, or one field of an entry.
_PATH = re.compile(r"(?i).*tolerations(/[-\d]+|\[\d+\])?(?:[/.](\w+))?")


@dataclass(frozen=True)
class _Site:
    line: int = 0
    entry: Any = None
    is_whole: bool = True  # or it sets one field of a toleration
    target: Any = None  # the kind and name of the object that it is for
    keys: tuple[str, ...] = ()  # that lead to it, since the last target
    steps: tuple[str | int, ...] = ()
    around: frozenset[str] = frozenset()  # the texts in the mappings that hold it
    offset: int = 0  # of its lines, inside a block of text
    is_fixed: bool = False  # it is inside text that has no lines of its own


class Blame:
    def __init__(self) -> None:
        self._sites = cache(_sites_of)

    def writer_of(self, made: Deployed, toleration: Json) -> Origin | None:
        """Of the places that have it, the one that was applied last."""
        lineage = list(made.lineage())
        names = [(o.kind, (o.name, text(o.document(), "metadata.name"))) for o in lineage]
        words = set(re.findall("[a-z]+", f"{made.name} {made.file or ''}".lower()))
        own = {name for source in lineage for name in (source.name, source.namespace)}
        # A deployer's own patches and values come before what it renders.
        writers = [
            writer
            for source in reversed(lineage)
            for writer in (*source.writers, *([Writer(source.file)] if source.file else []))
            if writer.file.is_local
        ]
        found = [
            (
                (fit, site.is_whole, -position, len(site.around & own), _likeness(site, words)),
                writer.file,
                site,
            )
            for position, writer in enumerate(writers)
            for site in self._sites(writer.file)
            if _gives(site, toleration) and (fit := _fit(site.target or writer.target, names))
        ]
        if found:
            _, file, site = max(found, key=lambda option: option[0])
            return Origin(str(file), site.line, steps=site.steps)
        if made.file and made.file.is_local and made.is_templated:
            return Origin(str(made.file), line_with(made.file, "(?i)toleration"))
        return None


def line_with(file: File, pattern: str) -> int:
    lines = file.read().decode(errors="replace").splitlines()
    return next((number for number, line in enumerate(lines, 1) if re.search(pattern, line)), 1)


def _gives(site: _Site, toleration: Json) -> bool:
    if not isinstance(site.entry, dict) or (
        site.is_whole and site.entry.keys() != toleration.keys()
    ):
        return False
    return all(
        fields.text(toleration.get(key)) == fields.text(value) or fields.has_placeholder(value)
        for key, value in site.entry.items()
    )


def _fit(target: Any, names: list[tuple[str, tuple[str, str]]]) -> int:
    """2 if it is for the object or for what deploys it, 1 if it may be, and 0 if not."""
    kind, name = text(target, "kind") or ".*", text(target, "name") or ".*"
    own = [spelling for known, both in names if _matches(kind, known) for spelling in both]
    if any(_matches(name, spelling) for spelling in own):
        return 2
    return int(any(name in spelling for spelling in own))  # before a prefix was added


def _matches(pattern: str, name: str) -> bool:
    """A target's kind and name are regular expressions. Only their usual forms are followed."""
    parts = (part.strip("^$()").split(".*") for part in pattern.split("|"))
    return any(re.fullmatch(".*".join(map(re.escape, part[:4])), name) for part in parts)


def _likeness(site: _Site, words: set[str]) -> int:
    """Values may give two workloads the same toleration, each under a key like its name."""
    keys = {word for key in site.keys for word in re.findall("[a-z]+", key.lower())}
    return 2 * len(keys & words) - len(keys)


def _sites_of(file: File) -> list[_Site]:
    with suppress(NotRendered):
        if b"oleration" in file.read().replace(b"\0", b""):
            documents = enumerate(d for d in file.documents() if isinstance(d, dict | list))
            return [site for n, document in documents for site in _in(document, _Site(steps=(n,)))]
    return []


def _in(value: Any, site: _Site) -> Iterator[_Site]:
    def at(*steps: str | int) -> _Site:
        line = site.line if site.is_fixed else site.offset + line_of(value, steps)
        return replace(site, line=line, steps=(*site.steps, *steps))

    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _in(item, at(index))
    if not isinstance(value, dict):
        return
    site = replace(site, around=site.around.union(v for v in value.values() if isinstance(v, str)))
    if isinstance(value.get("target"), dict):
        site = replace(site, target=value["target"], keys=("target",))
    elif text(value, "metadata.name") and "kind" in value and site.keys != ("target", "patch"):
        site = replace(site, target={"kind": value["kind"], "name": text(value, "metadata.name")})
    path = _PATH.fullmatch(text(value, "path") or text(value, "name"))
    if path and (path[1] or path[2]) and "value" in value:
        entry = {path[2]: value["value"]} if path[2] else value["value"]
        yield replace(at("value"), entry=entry, is_whole=not path[2])
    for key, item in value.items():
        below = replace(at(key), keys=(*site.keys, key))
        if isinstance(item, list) and (_LIST.fullmatch(key) or (path and key == "value")):
            yield from (replace(at(key, n), entry=e, keys=site.keys) for n, e in enumerate(item))
        elif isinstance(item, str):
            first = at(key + BLOCK).line if key + BLOCK in getattr(value, "lines", ()) else 0
            yield from _in_text(item, replace(below, offset=first - 1, is_fixed=not first))
        elif isinstance(item, list) and key == "patchesStrategicMerge":
            for index, patch in enumerate(item):
                yield from _in_text(str(patch), replace(at(key, index), offset=at(key, index).line))
        else:
            yield from _in(item, below)


def _in_text(written: str, site: _Site) -> Iterator[_Site]:
    if "oleration" in written:
        with suppress(InputError):
            for document in list(yamltree.documents(written.encode(errors="replace"))):
                yield from _in(document, site)
