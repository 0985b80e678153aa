"""The workloads whose next pod the installed policies refuse.

Those policies are run as they are, since they may be of another config or release.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import json

from auditor.admission.drift import Drift
from auditor.admission.simulator.expressions import Cel
from auditor.admission.simulator.requests import OUTSIDE, Request, Requests
from auditor.admission.simulator.server import Policy, Server
from auditor.admission.values import PINNED_MARK
from auditor.inventory.kinds.pod import Pod
from auditor.inventory.scheduling import NodeSet
from auditor.kube.taints import is_transient
from auditor.policy.config.model import Pool
from auditor.policy.rules.names import CONFINE_RULE
from auditor.scan.blocked import next_pod_makers
from auditor.scan.cache import AnswerCache
from auditor.scan.inputs.groups import Replicas
from auditor.scan.subjects.situation import Refusals, Situation
from auditor.util.errors import IncompleteError


def refusals(situation: Situation, cache: AnswerCache) -> Refusals | None:
    """None unless the input shows installed policies that deny."""
    drift = situation.drift
    if not (drift and drift.stored and (policies := list(_denying(drift)))):
        return None
    installed = json.encode([(found.kind, found.name, found.spec) for found in drift.installed])
    key, marks = hashlib.sha256(installed).hexdigest(), _has_marks(drift)
    requests = Requests(situation.inventory, situation.config, merging=True)
    cel = Cel()
    try:
        server = Server(cel, policies)

        def refuses(request: Request) -> bool:
            sent = _marked(request) if marks else request
            return cache.answers(key, [json.encode(sent)], lambda _: [server.refuses(sent)])[0]

        found = [
            Replicas(pod.key, [pod])
            for pod, pinned in next_pod_makers(situation, _may_be_refused(situation))
            if any(map(refuses, _next_pods(situation, requests, pod, pinned=pinned)))
        ]
    except (IncompleteError, LookupError, TypeError, AttributeError):  # somebody has edited them
        return Refusals((), failed=True)
    finally:
        cel.close()
    return Refusals(found)


def _denying(drift: Drift) -> Iterator[Policy]:
    for policy, bindings in drift.bound:
        key = f"{policy.kind}/{policy.name}"
        known = (one for one in (drift.current, drift.earlier) if one.states.get(key) == "current")
        instance = next((one.instances[key] for one in known), None)
        # What --mutate adds is not foreseen, and it gives a pod the selector that this one wants.
        is_met = drift.mutates and instance and instance.definition.rule == CONFINE_RULE
        denying = [spec for spec in bindings if "Deny" in spec.get("validationActions", ())]
        if denying and not is_met:
            yield Policy(policy.name, policy.spec, denying, instance)


def _has_marks(drift: Drift) -> bool:
    marking = {found.kind for found in drift.installed if found.name.endswith(".mark-node-name")}
    return len(marking) == 2  # the policy and its binding


def _marked(request: Request) -> Request:
    if not request.object["spec"].get("nodeName"):
        return request
    metadata = request.object["metadata"]
    labels = metadata["labels"] | {PINNED_MARK: "true"}
    return replace(request, object=request.object | {"metadata": metadata | {"labels": labels}})


def _may_be_refused(situation: Situation) -> Iterator[Pod]:
    """Beyond those that the config's own policies could refuse."""
    if situation.drift and {*situation.drift.states.values()} != {"current"}:
        for replicas in situation.groups.replicas:
            if not all(is_transient(t.key) for t in replicas.first.placement.tolerations):
                yield replicas.first


def _next_pods(
    situation: Situation, requests: Requests, pod: Pod, *, pinned: bool
) -> Iterator[Request]:
    if pod.kind == "Pod" and not (pod.owner and pod.state != "manifest"):
        return  # nothing makes another
    for node in _nodes_of(situation, pod) if pod.kind == "DaemonSet" else [OUTSIDE]:
        made = requests.with_its_pod(requests.creating(pod, pinned=pinned), pod, node)
        yield from (request for request in made if request.kind == "Pod")


def _nodes_of(situation: Situation, template: Pod) -> Sequence[str]:
    """One of each kind of node on which a DaemonSet runs."""
    groups = situation.groups
    by_pools: dict[tuple[Pool, ...], NodeSet] = defaultdict(int)
    allowed = groups.scheduler.allowed(template)
    for group in groups.nodes:
        by_pools[groups.pools_of(group.traits)] |= group.nodes & allowed
    return [groups.scheduler.nodes[own.bit_length() - 1].name for own in by_pools.values() if own]
