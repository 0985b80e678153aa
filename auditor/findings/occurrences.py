"""Spreading each answer back over the objects that it holds for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from auditor.config.exemptions import ExemptionMatch, Exemptions
from auditor.engines.base import Answer, Remedy, Violation
from auditor.kinds import Target
from auditor.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.shapes.sheet import Question


@dataclass
class Occurrence:
    """One violation, on some objects of one workload."""

    rule: str
    violation: Violation
    ref: Ref
    targets: list[Target]
    exemption: ExemptionMatch | None

    @property
    def pods(self) -> list[Pod]:
        return [target for target in self.targets if isinstance(target, Pod)]

    @property
    def remedy(self) -> Remedy:
        fix = self.violation.fix
        return Remedy(advice=fix) if isinstance(fix, str) else fix


def ref_of(target: Target) -> Ref:
    if isinstance(target, Pod):
        return target.workload
    return target if isinstance(target, Ref) else target.ref


def spread(
    questions: Sequence[Question], answers: Sequence[Answer], exemptions: Exemptions
) -> Iterator[Occurrence]:
    for question, answer in zip(questions, answers, strict=True):
        violations = [(rule, violation) for rule, found in answer.items() for violation in found]
        alike: dict[object, list[Target]] = defaultdict(list)  # to an exemption
        for group in question.groups if violations else ():
            for target in group:
                if isinstance(target, Pod):
                    alike[target.workload, target.controller, target.service_account].append(target)
                else:
                    alike[ref_of(target)].append(target)
        for targets in alike.values():
            for rule, violation in violations:
                exemption = exemptions.match(rule, violation.pool, targets[0])
                yield Occurrence(rule, violation, ref_of(targets[0]), targets, exemption)
