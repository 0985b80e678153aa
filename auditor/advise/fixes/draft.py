"""The placement fields of one pod spec, as they were read and as a fix would leave them."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from typing import Any, Self

import msgspec
from msgspec import structs

from auditor.advise.fixes.operations import Operation, at, check, difference
from auditor.inventory.kinds import fields
from auditor.inventory.kinds.pod import Placement, Pod, Steps
from auditor.kube import selectors
from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint, Toleration, is_transient, tolerates
from auditor.policy.config.model import ANY, Pool
from auditor.util.words import some

REQUIRED: Steps = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
TERMS: Steps = (*REQUIRED, "nodeSelectorTerms")
_MOST_TERMS = 16


class Draft:
    def __init__(self, base: Pod) -> None:
        self.base = base
        self.words: list[str] = []  # each change, for a person
        # A DaemonSet gives each pod an affinity for its node, in place of the template's.
        self.sees_affinity = not (base.daemon and base.kind == "Pod")
        self.before, self._spec = self._read(), self._read()
        self._made: tuple[bytes, Pod] | None = None
        own = selectors.from_labels(fields.labels(self.before.get("nodeSelector")))
        self._given = tuple(
            requirement for requirement in base.placement.node_selector if requirement not in own
        )

    def copy(self) -> Self:
        """One whose changes leave this one as it is."""
        twin = copy(self)
        twin.words, twin._spec = list(self.words), deepcopy(self._spec)
        return twin

    def _read(self) -> dict[str, Any]:
        base, raw = self.base, self.base.as_read
        texts = {"tolerations": raw.tolerations, "nodeSelector": raw.node_selector}
        texts |= {"affinity": raw.affinity} if self.sees_affinity else {}
        spec = {key: msgspec.json.decode(text) for key, text in texts.items()}
        if base.state == "manifest":
            spec["nodeName"] = base.node_name or None
        elif isinstance(spec["tolerations"], list):
            listed = base.placement.tolerations
            written = [
                n + 1 for n, toleration in enumerate(listed) if not self._is_added(toleration)
            ]
            spec["tolerations"] = spec["tolerations"][: max(written, default=0)] or None
        return {key: value for key, value in spec.items() if value is not None}

    def _is_added(self, toleration: Toleration) -> bool:
        """Whether Kubernetes may have put it at the end of a stored pod's list."""
        usual = toleration.key.startswith("node.kubernetes.io/") and is_transient(toleration.key)
        lasts = None if self.base.daemon else 300
        return toleration.injected_by is not None or (usual and toleration.seconds == lasts)

    @property
    def pod(self) -> Pod:
        """The next pod."""
        text = msgspec.json.encode(self._spec)
        if self._made is None or self._made[0] != text:
            self._made = text, self._next_pod()
        return self._made[1]

    def _next_pod(self) -> Pod:
        base, spec = self.base, self._spec
        injected = tuple(
            toleration for toleration in base.placement.tolerations if toleration.injected_by
        )
        selector = selectors.from_labels(fields.labels(spec.get("nodeSelector"))) + self._given
        terms, pinned = fields.decode_affinity(msgspec.json.encode(spec.get("affinity")))
        return structs.replace(
            base,
            placement=Placement(self._tolerations + injected, selector, terms),
            state="manifest",
            node_name=spec.get("nodeName", ""),
            pinned_to=pinned,
        )

    @property
    def _tolerations(self) -> tuple[Toleration, ...]:
        return fields.decode_tolerations(msgspec.json.encode(self._spec.get("tolerations")))

    @property
    def operations(self) -> tuple[Operation, ...]:
        return tuple(difference(self.before, self._spec))

    def checks(self) -> Iterator[Operation]:
        """What the choice of changes rests on."""
        yield check({"nodeSelector": self.before.get("nodeSelector") or None}, ("nodeSelector",))
        if self.sees_affinity:
            yield check(self.before, TERMS)

    def drop(self, unwanted: Sequence[Toleration]) -> None:
        if found := [toleration for toleration in self._tolerations if toleration in unwanted]:
            pairs = zip(self._spec["tolerations"], self._tolerations, strict=True)
            self._spec["tolerations"] = [
                entry for entry, toleration in pairs if toleration not in found
            ]
            self.words.append(f"remove the toleration {' and '.join(map(str, found))}")

    def tolerate(self, taints: Sequence[Taint], words: str) -> None:
        if self._add_tolerations(taints):
            self.words.append(words)

    def tolerate_pools(self, pools: Sequence[Pool]) -> None:
        """A family's tolerations hold for its members too."""
        names: dict[str, None] = {}
        for own in ([p for p in pools if p.for_each], [p for p in pools if not p.for_each]):
            added = self._add_tolerations([taint for pool in own for taint in pool.taints])
            names |= {pool.name: None for pool in own if not added.isdisjoint(pool.taints)}
        if names:
            noun = "pools" if len(names) > 1 else "pool"
            self.words.append(f"tolerate the taints of {noun} {some(names, 5)}")

    def _add_tolerations(self, taints: Sequence[Taint]) -> set[Taint]:
        """For those of the taints that lack one, which it gives back."""
        own = self.pod.placement.tolerations if taints else ()
        lacking = [taint for taint in dict.fromkeys(taints) if not tolerates(own, [taint])]
        if lacking:
            added = [_toleration_of(taint).to_json() for taint in lacking]
            self._spec["tolerations"] = [*self._spec.get("tolerations", ()), *added]
        return set(lacking)

    def unpin(self) -> None:
        if self._spec.pop("nodeName", None):
            self.words.append("remove its nodeName")

    def select(self, labels: dict[str, str], words: str) -> None:
        own = self._spec.get("nodeSelector", {})
        if not labels.items() <= own.items():
            self._spec["nodeSelector"] = own | labels
            self.words.append(words)

    def require(self, ways: Sequence[Requirement], words: str) -> None:
        """One of these, in each term. Several multiply the terms."""
        # An empty term matches no node, and would match many once it had a requirement.
        terms = at(self._spec, TERMS) or []
        terms = terms if any(map(_has_content, terms)) else [{"matchExpressions": None}]
        wanted = [
            requirement.to_json() for requirement in ways[: max(1, _MOST_TERMS // len(terms))]
        ]
        first, more = [], []
        for term in terms:
            own = (term or {}).get("matchExpressions") or []
            if any(expression in own for expression in wanted) or not (
                _has_content(term) or len(terms) == 1
            ):
                first.append(term)
                continue
            one, *others = (
                {**term, "matchExpressions": [*own, expression]} for expression in wanted
            )
            first.append(one)
            more += others
        if first + more != terms:
            holder = self._spec
            for step in map(str, REQUIRED):
                holder[step] = holder.get(step) or {}
                holder = holder[step]
            holder[str(TERMS[-1])] = first + more
            self.words.append(words)

    def unselect(self, wanted: Sequence[Requirement], pool: str) -> None:
        """Take out what asks for nodes that meet these."""
        own = fields.labels(self._spec.get("nodeSelector"))
        if keys := sorted({r.key for r in wanted if r.key in own and r.holds(own[r.key])}):
            kept = {k: v for k, v in self._spec.pop("nodeSelector").items() if k not in keys}
            self._spec |= {"nodeSelector": kept} if kept else {}
            self.words.append(f"remove {' and '.join(keys)} from its nodeSelector")
        changed = emptied = False
        for term, read in zip(at(self._spec, TERMS) or (), self.pod.placement.affinity or ()):  # noqa: B905
            asks = [any(_asks_for(requirement, r) for r in wanted) for requirement in read.labels]
            if any(asks):
                pairs = zip(term["matchExpressions"], asks, strict=True)
                term["matchExpressions"] = [entry for entry, gone in pairs if not gone]
                changed, emptied = True, emptied or not _has_content(term)
        for size in (3, 2, 1) if emptied else ():  # one term without a requirement allows any node
            if size == 3 or not at(self._spec, REQUIRED[:size]):
                del at(self._spec, REQUIRED[: size - 1])[REQUIRED[size - 1]]
        if changed:
            self.words.append(f"remove its required affinity for pool {pool}")


def _toleration_of(taint: Taint) -> Toleration:
    """For a family's taint, one that holds for every tenant."""
    if ANY in taint.key + taint.value:
        return Toleration("" if ANY in taint.key else taint.key, "Exists", effect=taint.effect)
    return Toleration.of(taint)


def _has_content(term: Any) -> bool:
    return bool(term and (term.get("matchExpressions") or term.get("matchFields")))


def _asks_for(own: Requirement, wanted: Requirement) -> bool:
    values = selectors.values_to_try((own, wanted))
    meets = own.key == wanted.key and any(own.holds(v) and wanted.holds(v) for v in values)
    return meets and (not own.holds(None) or wanted.holds(None))
