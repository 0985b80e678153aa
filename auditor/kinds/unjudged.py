"""What bears on pods, and no rule can judge."""

from auditor.kinds.kind import Record
from auditor.kube.refs import Ref

UNREADABLE = (
    "tolerations-unreadable",
    "the tolerations of {} are a template, or not a list of maps. Scan what is rendered from them",
)


class Unjudged(Record):
    """Something that bears on pods, and that no rule can judge."""

    workload: Ref
    code: str
    message: str  # in which {} stands for the workloads
