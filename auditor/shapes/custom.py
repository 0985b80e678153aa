"""The questions for the user's own rules, which see every label. See docs/custom-rules.md."""

from collections import defaultdict
from functools import cache, partial

from auditor.config.model import Config
from auditor.inventory.inventory import Inventory
from auditor.kinds.pod import Placement, Pod
from auditor.shapes import inputs
from auditor.shapes.inputs import Json
from auditor.shapes.sheet import Sheet

INPUT_VERSION = 1


def ask_custom(inventory: Inventory, config: Config) -> Sheet:
    sheet = Sheet()
    named: dict[str, list[Json]] = defaultdict(list)
    for node in inventory.nodes:
        facts = inputs.node(node.labels.items(), node.taints) | {
            "name": node.name,
            "pools": [pool.name for pool in config.pools if pool.has(node.labels)],
        }
        named[node.name].append(facts)
        sheet.ask("node", id(node), [node], {"version": INPUT_VERSION, "node": facts}.copy)

    @cache
    def tolerations(placement: Placement) -> list[Json]:
        return [inputs.toleration(*each) for each in enumerate(placement.tolerations)]

    def build(pod: Pod, node: Json | None) -> Json:
        facts = inputs.pod(pod, pod.labels.items(), tolerations(pod.placement)) | {
            "workload": {"kind": pod.workload.kind, "name": pod.workload.name},
            "nodeSelector": {each.key: each.values[0] for each in pod.placement.node_selector},
            "authorizedFor": [pool.name for pool in config.pools if pool.authorizes(pod)],
        }
        return {"version": INPUT_VERSION, "pod": facts, "node": node}

    for pod in inventory.pods:
        key = (
            pod.workload,
            id(pod.labels),
            pod.service_account,
            pod.placement,
            pod.state,
            pod.static,
        )
        hosts: list[Json | None] = [*named.get(pod.node_name, ())] or [None]
        for host in hosts:
            sheet.ask("pod", (key, id(host)), [pod], partial(build, pod, host))
    return sheet
