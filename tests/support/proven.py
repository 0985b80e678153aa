"""A dump from which every claim of pool pci can be proven, as an API server would list it."""

from auditor.admission.render import validating
from tests.support import rbac
from tests.support.objects import node, owned, pod, workload
from tests.support.rbac import PCI, TAINT, pci_node
from tests.support.run import config_of, scan

IN_PCI = {"pool": "pci"}
CONFIG = {"pools": [PCI]}


def from_server(obj):
    meta = obj["metadata"]
    uid = f"{obj['kind']}/{meta.get('namespace')}/{meta['name']}"
    return obj | {"metadata": meta | {"uid": uid, "resourceVersion": "7"}}


def namespace(name, annotations=None, labels=None):
    metadata = {"name": name, "annotations": annotations or {}, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def policies(config=CONFIG, enforce=True):
    return validating(config_of(config), enforce=enforce)


def running(kind, name, on, tolerations=(), *, namespace="shop", **spec):
    """A workload, with what stands between it and its pod, and that pod."""
    made = [workload(kind, name, tolerations, namespace=namespace, **spec)]
    between = {"Deployment": ("ReplicaSet", f"{name}-a"), "CronJob": ("Job", f"{name}-29990000")}
    labels = {"pod-template-hash": "a"} if kind == "Deployment" else {}
    owner = between.get(kind, (kind, name))
    if kind in between:
        child = workload(*owner, tolerations, labels, namespace=namespace, **spec)
        made.append(owned(child, kind, name))
    own = pod(f"{name}-x", on, tolerations, labels, namespace=namespace, owner=owner, **spec)
    return [*made, own]


def dumped(*more, config=CONFIG, enforce=True):
    objects = [
        pci_node(),
        node("g1"),
        *map(namespace, ("pci", "shop")),
        *running("StatefulSet", "ledger", "p1", [TAINT], namespace="pci", nodeSelector=IN_PCI),
        *running("Deployment", "cart", "g1"),
        *rbac.granted("watcher", "get pods"),
        *rbac.granted("watcher", "get pods", namespace="shop"),
        *policies(config, enforce),
        *more,
    ]
    return list(map(from_server, objects))


def pci(*more, config=CONFIG, without=(), enforce=True, **options):
    """The pool, in a scan of that dump with more objects, and without some kinds."""
    objects = [o for o in dumped(*more, config=config, enforce=enforce) if o["kind"] not in without]
    return scan(*objects, config=config, **options).pools[0]


def not_holding(pool):
    return {name: claim.state for name, claim in pool.claims.items() if claim.state != "holds"}
