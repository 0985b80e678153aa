"""RBAC objects, and a cluster whose key holders are known."""

from tests.support.objects import BLANKET, node, pod, workload
from tests.support.run import scan

VERSION = "rbac.authorization.k8s.io/v1"
TAINT = {"key": "pci", "value": "only", "effect": "NoSchedule"}
PCI = {
    "name": "pci",
    "nodeSelector": {"matchLabels": {"pool": "pci"}},
    "taints": [TAINT],
    "namespaces": ["pci"],
}
AGENT = {
    "rules": ["blanket-toleration", "unauthorized-pod"],
    "namespace": "monitoring",
    "kind": "DaemonSet",
    "name": "node-exporter",
    "reason": "Metrics",
}


def pci_node(name="p1"):
    return node(name, {"pool": "pci"}, [TAINT])


def agent():
    return workload("DaemonSet", "node-exporter", [BLANKET], namespace="monitoring")


def rule(text, names=()):
    """As in 'create,get pods/exec' or 'patch deployments.apps'."""
    verbs, written = text.split()
    whole, slash, subresource = written.partition("/")
    resource, _, group = whole.partition(".")
    found = {
        "verbs": verbs.split(","),
        "apiGroups": [group],
        "resources": [resource + slash + subresource],
    }
    return found | ({"resourceNames": list(names)} if names else {})


def _object(kind, name, namespace):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": VERSION, "kind": "Cluster" * (not namespace) + kind, "metadata": metadata}


def role(name, *rules, namespace=""):
    listed = [rule(each) if isinstance(each, str) else each for each in rules]
    return _object("Role", name, namespace) | {"rules": listed}


def subject(text):
    """'carl' is a user, '@devs' a group and 'ci/deployer' an account."""
    if text.startswith("@"):
        return {"kind": "Group", "name": text[1:]}
    namespace, slash, name = text.partition("/")
    if slash:
        return {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    return {"kind": "User", "name": text}


def binding(name, to, *subjects, namespace="", kind="ClusterRole"):
    return _object("RoleBinding", name, namespace) | {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": to},
        "subjects": [subject(each) if isinstance(each, str) else each for each in subjects],
    }


def granted(who, *rules, namespace="", name=None):
    """A role of its own, and its binding."""
    name = name or who.strip("@").replace("/", "-")
    kind = "Role" if namespace else "ClusterRole"
    return [
        role(name, *rules, namespace=namespace),
        binding(name, name, who, namespace=namespace, kind=kind),
    ]


def account(text):
    namespace, _, name = text.partition("/")
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}


def namespace(name, level=None):
    labels = {"pod-security.kubernetes.io/enforce": level} if level else {}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def spelled(holder):
    return "@" * (holder.kind == "Group") + holder.target


def holders(report, pool="pci", standing=("approved", "unapproved")):
    """Each subject, as `subject` spells it, with its routes."""
    (found,) = (each for each in report.pools if each.name == pool)
    return {
        spelled(each): " ".join(route.route for route in each.routes)
        for each in found.access
        if each.standing in standing
    }


def via(report, who, route, pool="pci"):
    (found,) = (each for each in report.pools if each.name == pool)
    (holder,) = (each for each in found.access if spelled(each) == who)
    return next(list(each.via) for each in holder.routes if each.route == route)


def _unique(obj):
    meta = obj["metadata"]
    return obj | {
        "metadata": meta | {"uid": f"{obj['kind']}/{meta.get('namespace')}/{meta['name']}"}
    }


def cluster_with(*objects):
    """A dump with a pool, a pod in it, and both kinds of role and binding."""
    base = [
        pci_node(),
        node("g1"),
        pod("ledger-0", "p1", [TAINT], namespace="pci", serviceAccountName="ledger"),
        *granted("watcher", "get pods"),
        *granted("watcher", "get pods", namespace="shop"),
    ]
    return [_unique(each) for each in (*base, *objects)]


def config_with(*access, **more):
    return {"pools": [PCI | {"access": [each | {"reason": "Agreed"} for each in access]}]} | more


def reviewed(*objects, config=None, **options):
    return scan(*cluster_with(*objects), config=config or {"pools": [PCI]}, **options)
