"""The taints that the config, and not Kubernetes, calls transient."""

from dataclasses import replace
from functools import cache

from msgspec import structs

from auditor.inventory.inventory import Inventory
from auditor.kube.taints import Taint
from auditor.policy.config.model import Config


def with_transient_marked(inventory: Inventory, config: Config) -> Inventory:
    @cache
    def marked(taints: tuple[Taint, ...]) -> tuple[Taint, ...]:
        return tuple(
            structs.replace(
                taint, declared_transient=any(p.matches(taint) for p in config.transient_taints)
            )
            for taint in taints
        )

    if not config.transient_taints:
        return inventory
    return replace(
        inventory,
        nodes=[structs.replace(node, taints=marked(node.taints)) for node in inventory.nodes],
        node_templates=[
            structs.replace(template, taints=marked(template.taints))
            for template in inventory.node_templates
        ],
    )
