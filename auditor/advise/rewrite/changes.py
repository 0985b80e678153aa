"""Which changes to files a report's fixes ask for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from auditor.advise.fixes import edits
from auditor.advise.fixes.edits import Edit
from auditor.advise.fixes.operations import Operation
from auditor.advise.rewrite.manifest import ManifestObject
from auditor.advise.rewrite.node_templates import add_taints
from auditor.advise.rewrite.splices import Unsafe
from auditor.inventory.kinds.node_template import NodeTemplate
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Origin
from auditor.report.model import Finding

_NEW_NODES = (
    "Its next nodes will refuse the pods that lack a toleration, and its controller may replace "
    "the present ones."
)


@dataclass(frozen=True)
class Change:
    finding: Finding
    origin: Origin
    target: ManifestObject
    part: str  # of the object. A part gets one change at a time
    words: str
    cautions: tuple[str, ...]
    plan: Callable[[Any], Sequence[Operation]]  # from the object's data
    record: Pod | NodeTemplate
    planned: Pod | None = None  # the pod as the change would leave it

    @property
    def doubt(self) -> str:
        """Why it could take a toleration from a workload that is right to have it."""
        if not (isinstance(self.record, Pod) and self.planned):
            return ""
        lost = {*self.record.placement.tolerations} - {*self.planned.placement.tolerations}
        return self.origin.doubt if any(toleration.key for toleration in lost) else ""


def changes_of(findings: Sequence[Finding], plans: Mapping[str, list[Edit]]) -> Iterator[Change]:
    for finding in findings:
        cautions: list[str] = []
        for edit in plans[finding.id]:
            if isinstance(edit, edits.Caution):
                cautions.append(edit.text)
            elif isinstance(edit, edits.ChangeFile) and edit.origin:
                target = ManifestObject(edit.kind, edit.name, edit.origin.line or 0)
                words, plan = ", and ".join(edit.words), partial(_as_planned, edit)
                said, cautions = tuple(cautions), []
                yield Change(
                    finding,
                    edit.origin,
                    target,
                    edit.part,
                    words,
                    said,
                    plan,
                    edit.before,
                    edit.after,
                )
            elif isinstance(edit, edits.TaintNodeTemplate):
                template = edit.template
                if template.origin and not template.from_cluster:
                    target = ManifestObject(
                        template.ref.kind, template.ref.name, template.origin.line or 0
                    )
                    words = f"add {' and '.join(map(str, edit.taints))} to {template.path}"
                    plan = partial(add_taints, template, edit.taints)
                    yield Change(
                        finding,
                        template.origin,
                        target,
                        template.path,
                        words,
                        (_NEW_NODES,),
                        plan,
                        template,
                    )


def _as_planned(edit: edits.ChangeFile, _: Any) -> Sequence[Operation]:
    if edit.operations is None:
        raise Unsafe(
            "it is inside a string, or needs a key that its chart or operator may not read"
        )
    return edit.operations
