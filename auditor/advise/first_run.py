"""Which pools a scan judges when there is no config."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from msgspec import structs

from auditor.advise.audit import Options, paths_of
from auditor.inventory.inventory import Inventory
from auditor.policy.config.load import DEFAULT_PATH, parse_config
from auditor.policy.config.model import DEFAULT_POOL, Config
from auditor.util.errors import IncompleteError
from auditor.util.shell import command


def config_for(inventory: Inventory, now: datetime, options: Options) -> Config:
    """What `init` would draft, unless the input has no nodes or is made for the built-in pool."""
    if inventory.nodes and not _uses_built_in_pool(inventory):
        from auditor.advise.draft import draft_config  # which most scans need not import

        with suppress(IncompleteError):  # the engine failed, and the scan will say so
            drafted = draft_config(inventory, now, replace(options, custom=None))
            if (config := parse_config(drafted.encode())).pools:
                words = *options.invocation.cluster_flags, *paths_of(inventory)
                saving = f"{command('taint-auditor', 'init', *words)} > {DEFAULT_PATH}"
                return structs.replace(config, unsaved=saving)
    return Config()


def _uses_built_in_pool(inventory: Inventory) -> bool:
    (key,) = {taint.key for taint in DEFAULT_POOL.taints}
    hosts = [(node.labels, node.taints) for node in inventory.nodes]
    hosts += ((template.labels, template.taints) for template in inventory.node_templates)
    placements = {pod.placement for pod in inventory.pods}
    return any(
        DEFAULT_POOL.has(labels) or any(taint.key == key for taint in taints)
        for labels, taints in hosts
    ) or any(t.key == key for placement in placements for t in placement.tolerations)
