"""Spreading each answer back over the objects that it holds for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from auditor.engines.base import Answer, Remedy, Verdict
from auditor.findings.exemptions import Cover, Exemptions
from auditor.kube.records import Pod, Ref
from auditor.shapes.sheet import Question, Target


@dataclass
class Hit:
    """One verdict, on some objects of one workload."""

    rule: str
    verdict: Verdict
    ref: Ref
    targets: list[Target]
    cover: Cover | None

    @property
    def pods(self) -> list[Pod]:
        return [target for target in self.targets if isinstance(target, Pod)]

    @property
    def remedy(self) -> Remedy:
        fix = self.verdict.fix
        return Remedy(advice=fix) if isinstance(fix, str) else fix


def ref_of(target: Target) -> Ref:
    if isinstance(target, Pod):
        return target.workload
    return target if isinstance(target, Ref) else target.ref


def spread(
    questions: Sequence[Question], answers: Sequence[Answer], exemptions: Exemptions
) -> Iterator[Hit]:
    for question, answer in zip(questions, answers, strict=True):
        verdicts = [(rule, verdict) for rule, found in answer.items() for verdict in found]
        alike: dict[object, list[Target]] = defaultdict(list)  # to an exemption
        for group in question.groups if verdicts else ():
            for target in group:
                if isinstance(target, Pod):
                    alike[target.workload, target.controller, target.service_account].append(target)
                else:
                    alike[ref_of(target)].append(target)
        for targets in alike.values():
            for rule, verdict in verdicts:
                cover = exemptions.cover(rule, verdict.pool, targets[0])
                yield Hit(rule, verdict, ref_of(targets[0]), targets, cover)
