"""Taints, tolerations, and how they match."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from auditor.kube import names
from auditor.util import globs
from auditor.util.words import suggest

HARD_EFFECTS = ("NoSchedule", "NoExecute")
EFFECTS = (*HARD_EFFECTS, "PreferNoSchedule")

# Set for a while by Kubernetes and its add-ons: neither protection nor a breach.
_TRANSIENT_KEYS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "remediator.kubernetes.azure.com/unschedulable",
    "node.cloudprovider.kubernetes.io/*",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    "startup-taint.cluster-autoscaler.kubernetes.io/*",
    "status-taint.cluster-autoscaler.kubernetes.io/*",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "karpenter.sh/unregistered",
    "node.cluster.x-k8s.io/uninitialized",
    "node.cluster.x-k8s.io/outdated-revision",
    "kops.k8s.io/scheduled-for-update",
    "*/agent-not-ready",
    "cni.istio.io/not-ready",
    "readiness.k8s.io/*",
    "aws-node-termination-handler/*",
    "cloud.google.com/impending-node-termination",
    "NodeWithImpairedVolumes",
)
# With any other value, these keys are lasting.
_TRANSIENT_PAIRS = frozenset({("eks.amazonaws.com/nodegroup", "unschedulable")})


@lru_cache(maxsize=4096)
def is_transient(key: str) -> bool:
    """Whether a taint with this key is transient, whatever its value."""
    return globs.matches(key, *_TRANSIENT_KEYS)


def as_int64(text: str) -> int | None:
    """The number that `Gt` and `Lt` compare, if the text is a canonical int64."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None


class Taint(Struct, frozen=True, order=True, cache_hash=True):
    key: str
    value: str = ""
    effect: str = ""
    mistyped: tuple[str, ...] = ()  # fields that the file did not give as strings
    declared_transient: bool = False  # by the config

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"

    @classmethod
    def parse(cls, text: str) -> "Taint":
        """Read `key[=value]:Effect`, without judging the parts."""
        pair, _, effect = text.strip().partition(":")
        key, _, value = pair.partition("=")
        return cls(key, value, effect)

    @property
    def hard(self) -> bool:
        return self.effect in HARD_EFFECTS

    @property
    def lasting(self) -> bool:
        known = is_transient(self.key) or (self.key, self.value) in _TRANSIENT_PAIRS
        return not (known or self.declared_transient)

    def problem(self) -> str:
        """Why a taint that the user typed is not valid, or ''."""
        if not self.effect:
            return "a taint needs an effect, as in key=value:NoSchedule"
        if self.effect not in EFFECTS:
            return f"{self.effect!r} is not an effect. {suggest(self.effect, EFFECTS)}"
        return names.label_problem(self.key, self.value)

    def to_json(self) -> dict[str, str]:
        value = {"value": self.value} if self.value else {}
        return {"key": self.key, **value, "effect": self.effect}


class TaintPattern(Struct, frozen=True):
    """`key[=value][:Effect]`, with globs in the key and the value. A part left out matches any."""

    key: str
    value: str | None
    effect: str

    @classmethod
    def parse(cls, text: str) -> "TaintPattern":
        taint = Taint.parse(text)
        return cls(taint.key, taint.value if "=" in text else None, taint.effect)

    def matches(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and globs.matches(taint.key, self.key)
            and (self.value is None or globs.matches(taint.value, self.value))
        )

    def problem(self) -> str:
        key, value = (re.sub(r"[*?]", "x", text) for text in (self.key, self.value or ""))
        return Taint(key, value, self.effect or "NoSchedule").problem()


class Injector(Struct, frozen=True, order=True):
    """What adds a toleration to a new pod. `webhook`: only the running pods show that it is."""

    kind: Literal["RuntimeClass", "Namespace", "ComputeClass", "resource", "webhook"]
    name: str

    def __str__(self) -> str:
        lead = {
            "resource": "its request for",
            "Namespace": "an annotation of namespace",
            "webhook": "whatever added it to the running pods of",
        }
        return f"{lead.get(self.kind, self.kind)} {self.name}"


class Toleration(Struct, frozen=True, cache_hash=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None
    mistyped: tuple[str, ...] = ()  # fields that the file gave with the wrong type
    unknown: tuple[str, ...] = ()  # fields that Kubernetes does not have
    injected_by: Injector | None = None

    def __str__(self) -> str:
        return "{" + ", ".join(f"{key}: {value}" for key, value in self.to_json().items()) + "}"

    @classmethod
    def of(cls, taint: Taint) -> "Toleration":
        return cls(taint.key, "Equal", taint.value, taint.effect)

    def differs(self, taint: Taint) -> str:
        """The first field that keeps this from tolerating the taint, or ''."""
        if self.key not in ("", taint.key):
            return "key"
        if self.effect not in ("", taint.effect):
            return "effect"
        if self.operator == "Exists":
            return ""
        if self.operator == "Equal":
            return "" if self.value == taint.value else "value"
        if self.operator not in ("Gt", "Lt"):
            return "operator"
        theirs, ours = as_int64(taint.value), as_int64(self.value)
        if theirs is None or ours is None:
            return "value"
        return "" if (theirs > ours if self.operator == "Gt" else theirs < ours) else "value"

    def to_json(self) -> dict[str, str | int]:
        fields = {
            "key": self.key,
            "operator": self.operator,
            "value": self.value,
            "effect": self.effect,
            "tolerationSeconds": self.seconds,
        }
        return {key: value for key, value in fields.items() if value is not None and value != ""}


def first_match(tolerations: Iterable[Toleration], taint: Taint) -> Toleration | None:
    return next((toleration for toleration in tolerations if not toleration.differs(taint)), None)


def tolerates(tolerations: tuple[Toleration, ...], taints: Iterable[Taint]) -> bool:
    return all(first_match(tolerations, taint) is not None for taint in taints)


def evicted_after(tolerations: tuple[Toleration, ...], taints: Iterable[Taint]) -> int | None:
    """Seconds until the taint-eviction controller deletes the pod, or None if it never does."""
    waits = []
    for taint in taints:
        if taint.effect == "NoExecute":
            match = first_match(tolerations, taint)
            waits.append(0 if match is None else match.seconds)
    return min((max(wait, 0) for wait in waits if wait is not None), default=None)
