"""Why a workload may or may not use a node."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec import Struct, structs

from auditor.inventory.kinds.fields import decode_labels
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.scheduling import IGNORES, Scheduler, taints_of
from auditor.kube.selectors import describe, from_labels
from auditor.kube.taints import Taint, Toleration, evicted_after, first_match
from auditor.policy.config.model import Config, Pool
from auditor.util.columns import paragraph
from auditor.util.words import closest, count, some

Outcome = Literal["allowed", "avoided", "refused", "stays", "evicted"]
_IF_NOT_TOLERATED = {
    "NoSchedule": "NoSchedule stops new placements, and moves nothing that is already there",
    "NoExecute": "NoExecute stops new placements, and evicts what is already there",
    "PreferNoSchedule": "PreferNoSchedule only lowers the node's score, and forbids nothing",
}


class TaintCheck(Struct, rename="camel"):
    taint: str
    tolerated: bool
    toleration: int | None  # the index of the one that matches, or else comes closest
    differs: str | None
    text: str


class Check(Struct):
    name: str
    holds: bool
    text: str


class Case(Struct, rename="camel"):
    """Nodes on which the same reasoning holds."""

    nodes: list[str]
    taints: list[TaintCheck]
    checks: list[Check]
    verdict: Outcome
    after_seconds: int | None
    sentence: str


class Injected(Struct):
    toleration: int  # its index
    source: str


class Explanation(Struct):
    kind: str
    namespace: str
    name: str
    tolerations: list[str]
    injected: list[Injected]
    cases: list[Case]


def explain(pods: Sequence[Pod], nodes: Sequence[Node], config: Config) -> list[Explanation]:
    """One explanation for each distinct placement among the workload's pods."""
    current = [pod for pod in pods if pod.state in ("pending", "running")]
    templates = [pod for pod in pods if pod.state == "manifest"]
    variants: dict[object, list[Pod]] = {}
    for pod in current or templates or pods:
        authorized = tuple(pool.authorizes(pod) for pool in config.pools)
        pin = pod.node_name if pod.state == "manifest" else ""
        variants.setdefault((pod.placement, authorized, pin), []).append(pod)
    explanations = []
    for alike in variants.values():
        pod, ref = alike[0], alike[0].workload
        if pod.daemon and pod.pinned_to:  # each pod is tied to its node; the DaemonSet is not
            affinity = templates[0].placement.affinity if templates else None
            pod = structs.replace(
                pod, pinned_to="", placement=structs.replace(pod.placement, affinity=affinity)
            )
        hosts = {pod.node_name for pod in alike if pod.state == "running"}
        cases: dict[bytes, Case] = {}
        for node in nodes:
            case = _case(pod, node, node.name in hosts, config.pools)
            cases.setdefault(msgspec.json.encode(case), case).nodes.append(node.name)
        tolerations = pod.placement.tolerations
        injected = [
            Injected(i, str(t.injected_by)) for i, t in enumerate(tolerations) if t.injected_by
        ]
        written = list(map(str, tolerations))
        explanations.append(
            Explanation(ref.kind, ref.namespace, ref.name, written, injected, list(cases.values()))
        )
    return explanations


def _case(pod: Pod, node: Node, running: bool, pools: Sequence[Pool]) -> Case:
    tolerations, taints = pod.placement.tolerations, taints_of(node)
    scheduler = Scheduler([node])
    checks = list(_checks(pod, node, scheduler))
    allowed, after = bool(scheduler.allowed(pod)), evicted_after(tolerations, taints)
    barring = [f"the taint {t}" for t in taints if t.hard and first_match(tolerations, t) is None]
    why = " and ".join(barring + [f"its {check.name}" for check in checks if not check.holds])
    bypasses = pod.state == "manifest" and bool(pod.node_name)

    verdict: Outcome
    if pod.static:
        verdict, after = "allowed" if running else "refused", None
        sentence = (
            "Allowed: a static pod is started by its own kubelet, whatever the taints."
            if running
            else "Refused: a static pod runs only where its manifest is."
        )
    elif after is not None and (running or allowed):
        verdict = "evicted"
        sentence = (
            f"Evicted after {count(after, 'second')}, counted from when both the pod and the "
            "NoExecute taint were on the node."
        )
    elif not allowed:
        verdict, after = "stays" if running else "refused", None
        sentence = f"Refused, because of {why}."
        if running:
            sentence = (
                f"Stays but would not return, because of {why}. That is checked only when the "
                "scheduler places a pod: this one came earlier, or was bound with nodeName."
            )
    elif scheduler.repelled(tolerations, "PreferNoSchedule") and not bypasses:
        verdict = "avoided"
        sentence = (
            "Avoided if possible: the node scores lower, and is still used when it scores best "
            "overall or no other fits."
        )
    else:
        verdict = "allowed"
        sentence = (
            "Allowed: nodeName skips the scheduler, so NoSchedule is never checked."
            if bypasses
            else "Allowed: nothing keeps it off."
        )
    for pool in (pool for pool in pools if pool.has(node.labels)):
        authorized = pool.authorizes(pod)
        possible = pool.admits_namespace(pod) and pool.admits_account(pod)
        unknown = possible and pool.depends_on_unknown(pod)
        verb = "may or may not be" if unknown else "is" if authorized else "is not"
        text = f"{verb} authorized for {pool.name}, which is for {pool.audience()}"
        checks.append(Check("pool", authorized, text))
    return Case(
        [], [_taint_check(tolerations, t) for t in taints], checks, verdict, after, sentence
    )


def _taint_check(tolerations: tuple[Toleration, ...], taint: Taint) -> TaintCheck:
    if (match := first_match(tolerations, taint)) is not None:
        index = tolerations.index(match)
        timed = f", for {count(match.seconds, 'second')}" if match.seconds is not None else ""
        source = f", which comes from {match.injected_by}" if match.injected_by else ""
        text = f"tolerated by tolerations[{index}] {match}{timed}{source}"
        return TaintCheck(str(taint), True, index, None, text)
    effect = _IF_NOT_TOLERATED.get(taint.effect, "its effect is not valid")
    near = [
        t for t in tolerations if t.differs(taint) != "key" or closest(t.key, [taint.key], 0.85)
    ]
    if not near:
        return TaintCheck(
            str(taint), False, None, "key", f"not tolerated: no toleration has its key. {effect}"
        )
    nearest = min(near, key=lambda toleration: toleration.key != taint.key)
    index, field = tolerations.index(nearest), nearest.differs(taint)
    theirs = f", not {getattr(taint, field)!r}" if field != "operator" else ", which is not valid"
    text = (
        f"not tolerated: tolerations[{index}] has {field} {getattr(nearest, field)!r}{theirs}. "
        f"{effect}"
    )
    return TaintCheck(str(taint), False, index, field, text)


def _checks(pod: Pod, node: Node, scheduler: Scheduler) -> Iterator[Check]:
    placement, raw = pod.placement, pod.as_read
    own = from_labels(decode_labels(raw.node_selector, "nodeSelector"))
    for requirement in placement.node_selector:
        what = (
            str(requirement)
            if requirement in own
            else f"{requirement}, from RuntimeClass {raw.runtime_class},"
        )
        holds = bool(scheduler.selected([requirement]))
        has = (
            f"{requirement.key}={node.labels[requirement.key]}"
            if requirement.key in node.labels
            else "no such label"
        )
        yield Check(
            "nodeSelector", holds, f"{what} holds" if holds else f"{what} fails: the node has {has}"
        )
    if placement.affinity is not None:
        terms = [
            (describe(t.labels + t.fields) or "empty", bool(scheduler.in_term(t)))
            for t in placement.affinity
        ]
        listed = "; ".join(f"[{text}] {'holds' if holds else 'fails'}" for text, holds in terms)
        yield Check(
            "affinity",
            any(holds for _, holds in terms),
            f"one term must hold: {listed or 'it has none'}",
        )
    pins = {"affinity": pod.pinned_to, "nodeName": pod.node_name if pod.state == "manifest" else ""}
    for name, pinned in pins.items():
        if pinned:
            yield Check(name, pinned == node.name, f"names the node {pinned}")


def as_text(explanations: Sequence[Explanation]) -> str:
    lines = []
    for explanation in explanations:
        lines += paragraph(f"{explanation.kind} {explanation.namespace}/{explanation.name}")
        sources = {added.toleration: f", from {added.source}" for added in explanation.injected}
        for index, toleration in enumerate(explanation.tolerations):
            lines += paragraph(toleration + sources.get(index, ""), f"  tolerations[{index}]  ")
        for case in explanation.cases:
            lines += ["", *paragraph(f"On {some(case.nodes, 5)}")]
            for taint in case.taints:
                lines += paragraph(f"{taint.taint} is {taint.text}", "  taint", 16)
            lines += [] if case.taints else paragraph("none", "  taint", 16)
            for check in case.checks:
                lines += paragraph(check.text, f"  {check.name}", 16)
            lines += paragraph(case.sentence, "  verdict", 16)
        lines.append("")
    return "\n".join([*lines, IGNORES]) + "\n"
