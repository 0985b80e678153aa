"""Notes on the mutating admission policies that place pods, which no scan can run."""

import re
from collections.abc import Iterator

from auditor.inventory.coverage import Note, placed
from auditor.inventory.kinds import admission
from auditor.inventory.kinds.admission import AdmissionObject
from auditor.policy.rules.names import TOLERATION_RULE
from auditor.scan.subjects.situation import Situation

_MUTATING, _BINDING = (kind.name for kind in admission.MUTATING)
_WRITES = re.compile(r"tolerations|/nodeName|\bnodeName\s*:")


def writing_tolerations(situation: Situation) -> Iterator[AdmissionObject]:
    """The mutating policies that may, apart from those that the config renders."""
    objects, found = situation.inventory.of(AdmissionObject), situation.drift
    bound = {
        str(o.spec.get("policyName"))
        for o in objects
        if o.kind == _BINDING and isinstance(o.spec, dict)
    }
    for policy in (policy for policy in objects if policy.kind == _MUTATING):
        if found and found.states.get(f"{policy.kind}/{policy.name}") == "current":
            continue
        acts = policy.name in bound or not situation.inventory.has_listed(admission.MUTATING)
        spec = policy.spec if isinstance(policy.spec, dict) else {}
        if acts and _WRITES.search(str([spec.get("mutations"), spec.get("variables")])):
            yield policy


def notes(situation: Situation) -> Iterator[Note]:
    rules = situation.claiming("pod", "pod-pool")
    for policy in sorted(writing_tolerations(situation), key=lambda policy: policy.name):
        pools = tuple(
            pool.name
            for pool in situation.config.pools
            if not situation.exemptions.match([TOLERATION_RULE], pool.name, policy.ref)
        )
        if pools or not situation.config.pools:
            message = (
                f"{placed([(policy.ref, policy.origin)])} may give tolerations or a node to any "
                f"new pod. If it gives none of a pool's, exempt it from {TOLERATION_RULE}, by its "
                "kind and name"
            )
            yield Note("mutating-policy", message, unjudged="workloads", pools=pools, rules=rules)
