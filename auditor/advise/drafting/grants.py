"""Who seems to belong in a pool, and who does not."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from auditor.advise.drafting.entries import DraftedPool, Item, every
from auditor.advise.drafting.reservations import Reservation, size_of
from auditor.advise.drafting.workloads import Workloads, blanket_tolerations, keyed
from auditor.inventory.kinds.pod import Pod
from auditor.kube import names
from auditor.kube.selectors import Requirement
from auditor.kube.taints import tolerates
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.config.model import Pool
from auditor.util import globs

# A config must say who is authorized. No pod can meet this, whatever labels its author writes.
NOBODY = tuple(Requirement("taint-auditor/nobody", op) for op in ("Exists", "DoesNotExist"))
NOBODY_KNOWN = (
    "REVIEW: nothing is known to belong here, so this podSelector matches no pod. Replace it with "
    "namespaces or serviceAccounts."
)
PLAIN_NAME = r"[-a-z0-9.]+"  # a name that no config reads as a pattern
# Those of Kubernetes, its distributions and their network plugins.
_SYSTEM_NAMESPACES = (
    SYSTEM_NAMESPACE,
    "openshift-*",
    "calico-apiserver",
    "calico-system",
    "tigera-operator",
    "kube-flannel",
    "cattle-system",
    "cattle-fleet-system",
    "cap?-system",
    "capi-*-system",
    "eksa-system",
    "vmware-system-*",
    "local-path-storage",
)
_ADD_ONS_KEY = "CriticalAddonsOnly"


@dataclass(frozen=True, eq=False)
class Audience:
    found: Reservation
    welcome: dict[str, list[Pod]]  # by namespace, or by NAMESPACE/ACCOUNT
    by_account: bool
    unwelcome: list[Pod]
    remarks: list[str]


def audience_of(found: Reservation, workloads: Workloads) -> Audience:
    welcome, refused = _sort_out(found, workloads)
    unwelcome = [pod for pods in refused.values() for pod in pods]
    # Where a namespace also holds an intruder, only service accounts can tell the two apart.
    shared, taken = {pod.namespace for pod in unwelcome}, set(map(_account, unwelcome))
    welcome = [p for p in welcome if not (p.namespace in shared and workloads.is_agent(p))]
    refused["since they share a service account with one of those"] = [
        pod for pod in welcome if _account(pod) in taken
    ]
    welcome = [pod for pod in welcome if _account(pod) not in taken]
    by_account = any(pod.namespace in shared for pod in welcome)
    grants = defaultdict(list)
    for pod in welcome:
        whole = f"{pod.namespace}/*" if by_account else pod.namespace
        grants[_account(pod) if pod.namespace in shared else whole].append(pod)
    remarks = [not_authorized(why, workloads.names(pods)) for why, pods in refused.items() if pods]
    return Audience(found, dict(sorted(grants.items())), by_account, unwelcome, remarks)


def plain_pool(name: str, audience: Audience, workloads: Workloads) -> DraftedPool:
    found, granted = audience.found, tuple(audience.welcome)
    pool = Pool(
        name=name,
        node_selector=(found.label,),
        taints=found.taints,
        pod_selector=() if granted else NOBODY,
        namespaces=() if audience.by_account else granted,
        service_accounts=granted if audience.by_account else (),
        allow_empty=found.may_be_empty,
    )
    inside = by_namespace(workloads.on(found.selected))
    grants = []
    for text, behind in audience.welcome.items():
        namespace, _, account = text.partition("/")
        near = (*inside[namespace], *workloads.tolerating(found.taints, namespace))
        others = (pod for pod in near if account in ("", "*", pod.service_account))
        grants.append(grant(text, workloads.names(behind), workloads.names(others)))
    remarks = [f"{size_of(found.selected)}.", *found.doubts(), *audience.remarks]
    if not granted:
        usual = f" A control plane usually needs {SYSTEM_NAMESPACE}." if found.control_plane else ""
        remarks.append(NOBODY_KNOWN + usual)
    return DraftedPool(pool, grants, remarks)


def grant(text: str, behind: set[str], covered: set[str]) -> Item:
    """`covered` are all that it authorizes, of those that are in the pool or could get in."""
    also = f" That also authorizes {every(covered - behind)}." if covered - behind else ""
    return Item(text, f"{text} is granted for {every(behind)}.{also}")


def not_authorized(why: str, workloads: Iterable[str]) -> str:
    return f"REVIEW: not authorized, {why}: {every(workloads)}"


def by_namespace(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    found = defaultdict(list)
    for pod in pods:
        found[pod.namespace].append(pod)
    return found


def _sort_out(found: Reservation, workloads: Workloads) -> tuple[list[Pod], dict[str, list[Pod]]]:
    """The pods that are a reason for a grant, and those inside that are not, by why not."""
    control_plane = found.control_plane

    def objection(pod: Pod) -> str:
        reserved = control_plane or workloads.on_control_plane(pod)
        if not _can_be_named(pod):
            return "since their namespace or service account is unknown or not valid"
        if reserved and not _is_system(pod):
            return "since the control plane is only for system namespaces"
        if control_plane and (pod.terminated or workloads.is_agent(pod)):
            return ""
        lasting_blanket = any(toleration.seconds is None for toleration in blanket_tolerations(pod))
        if lasting_blanket or not tolerates(keyed(pod), found.taints):
            return "since they have only a blanket toleration, or none"
        return ""

    welcome, refused = [], defaultdict(list)
    for pod in workloads.on(found.selected):
        if workloads.is_agent(pod):  # it gets an exemption, unless it is the control plane itself
            own = pod.static or pod.namespace == SYSTEM_NAMESPACE or workloads.helper_glob(pod)
            welcome += [pod] if control_plane and own and not objection(pod) else []
        elif why := objection(pod):
            refused[why].append(pod)
        else:
            welcome.append(pod)
    waiting = [pod for pod in workloads.requiring(found.label) if not pod.node_name]
    if control_plane or found.taints[0].key == _ADD_ONS_KEY:  # CoreDNS, wherever it happens to run
        waiting += filter(_is_system, workloads.tolerating(found.taints))
    welcome += (pod for pod in waiting if not (workloads.is_agent(pod) or objection(pod)))
    return welcome, dict(sorted(refused.items()))


def _is_system(pod: Pod) -> bool:
    return globs.matches(pod.namespace, *_SYSTEM_NAMESPACES)


def _can_be_named(pod: Pod) -> bool:
    if pod.embedded and (pod.bare or not pod.embedded.namespace_known):
        return False
    return bool(re.fullmatch(f"{names.DNS_LABEL}/{PLAIN_NAME}", _account(pod)))


def _account(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.service_account}"
