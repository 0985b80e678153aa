"""What bears on pods, and no rule can judge."""

from auditor.inventory.kinds.kind import Record
from auditor.kube.refs import Ref

UNREADABLE = (
    "tolerations-unreadable",
    "the tolerations of {} are a template, or not a list of maps. Scan what is rendered from them",
)
CHOSEN_BY_VARIABLE = (
    "nodes-unreadable",
    "a variable in the nodeSelector or affinity of {} chooses its nodes. Fill it in, and scan that",
)
OTHER_FORM = (
    "tolerations-unreadable",
    "tolerations are set in a form that is not judged by {}. Scan the pods that get them, and "
    "then leave the file out with --exclude",
)


class Unjudged(Record):
    """Something that may give pods tolerations."""

    workload: Ref
    code: str
    message: str  # in which {} stands for the workloads


class UnjudgedNodeName(Record):
    """A nodeName that is a template, or stands apart from the rest of its pod."""

    workload: Ref
    node: str  # '' if it is a template
