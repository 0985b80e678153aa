"""The taints that guard no pool: those open to all, and those that a new node soon loses."""

import re
from collections import defaultdict
from dataclasses import dataclass

from auditor.advise.drafting.entries import Item
from auditor.advise.drafting.hosts import Hosts, guarding
from auditor.advise.drafting.labels import short_name
from auditor.advise.drafting.workloads import Workloads, keyed
from auditor.inventory.inventory import Inventory
from auditor.kube.taints import Taint, tolerates
from auditor.util.words import some

_YES = "(true|yes|)"
_ARCHITECTURE = "(arm|arm64|aarch64|graviton|amd64|x8664|ppc64le|s390x|riscv64)"
# Each is held to `name=value`, without the key's domain, in lower case and without separators.
_OPEN = {
    "an architecture": rf"(cpu)?arch(itecture)?={_ARCHITECTURE}|{_ARCHITECTURE}={_YES}",
    "an operating system": rf"os=(windows.*|linux)|windows={_YES}",
    "spot capacity": rf"(gke|is)?(spot|preemptible)(instance|node|worker)?s?={_YES}"
    r"|(node|instance)?(lifecycle|capacity|capacitytype|type|scalesetpriority|provisioning)"
    r"=(ec2)?(spot|preemptible)",
}
_STARTING = r"(.*notready|unready|startup(taint)?|starting|uninitialized|initializing)=" + _YES


@dataclass(frozen=True)
class Unguarded:
    open: dict[Taint, Item]
    transient: dict[Taint, Item]


def find_unguarded(inventory: Inventory, hosts: Hosts, workloads: Workloads) -> Unguarded:
    valued = {taint.key for taint in hosts.carriers if taint.value}

    def item(taint: Taint, why: str) -> Item:
        # In a pattern, a value left out would match the values that guard pools.
        exact = not taint.value and taint.key in valued
        return Item(f"{taint.key}=:{taint.effect}" if exact else str(taint), why)

    transient = {taint: item(taint, why) for taint, why in _startup(inventory, hosts).items()}
    open_ = {}
    for taint in sorted(hosts.carriers.keys() - transient.keys()):
        for what, pattern in _OPEN.items():
            if re.fullmatch(pattern, _plain(taint)):
                users = (p for p in workloads.tolerating([taint]) if tolerates(keyed(p), [taint]))
                names = some(sorted(workloads.names(users)), 10) or "no workload"
                why = f"{taint} marks {what}, so anyone may tolerate it. Named by {names}."
                open_[taint] = item(taint, why)
    return Unguarded(open_, transient)


def _startup(inventory: Inventory, hosts: Hosts) -> dict[Taint, str]:
    listing: dict[Taint, set[str]] = defaultdict(set)
    for template in inventory.node_templates:
        for taint in guarding(template.startup_taints):
            listing[taint].add(str(template.ref))
    found = {
        taint: f"{taint} looks like a startup taint, judging only by its name."
        for taint in hosts.carriers
        if re.fullmatch(_STARTING, _plain(taint))
    }
    for taint, templates in listing.items():
        # What one template gives for good may guard a pool, whatever another does with it.
        if not any(host.template for host in hosts.carriers.get(taint, ())):
            found[taint] = f"{taint} is a startup taint of {some(sorted(templates))}."
    return dict(sorted(found.items()))


def _plain(taint: Taint) -> str:
    return re.sub(r"[-_.]", "", f"{short_name(taint.key)}={taint.value}".lower())
