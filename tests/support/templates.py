"""Node templates, and what a scan makes of them."""

from tests.support.objects import POOL
from tests.support.run import codes, result, scan

LABEL = "node-restriction.kubernetes.io/pool"
FLAG = "allow-labeled-pods=only:NoSchedule"


def made(version, kind, name="x", **body):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **body}


def karpenter(labels=None, **spec):
    template = {"metadata": {"labels": labels}, "spec": spec}
    return made("karpenter.sh/v1", "NodePool", spec={"template": template})


def selecting(key, operator="In", *values):
    """A config whose one pool is selected by this requirement."""
    expression = {"key": key, "operator": operator} | ({"values": values} if values else {})
    return {"pools": [POOL | {"nodeSelector": {"matchExpressions": [expression]}}]}


def outcome_of(report):
    """`outside` if no template makes the pool's nodes."""
    found = result(report, "template-missing-taint")
    if "template-unknown" in codes(report):
        assert found == "notEvaluated"
        return "unknown"
    return found.replace("notEvaluated", "outside")


def outcome(*objects, config=None):
    return outcome_of(scan(*objects, config=config))
