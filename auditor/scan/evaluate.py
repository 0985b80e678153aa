"""Putting a scan's questions to Rego and to the CEL mirror."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from auditor.admission.drift import drift
from auditor.admission.mirror import Mirror
from auditor.config.exemptions import Exemptions
from auditor.config.model import Config
from auditor.engines.base import Answer, Engine
from auditor.findings.occurrences import Occurrence, ref_of, spread
from auditor.inventory.inventory import Inventory
from auditor.kube.refs import Ref
from auditor.report.model import CrossCheck, Disagreement
from auditor.rules.catalog import Policy, builtin
from auditor.shapes.custom import ask_custom
from auditor.shapes.questions import ABOUT_POOL_NODES, ask_about_exemptions, ask_all
from auditor.shapes.shapes import Shapes
from auditor.shapes.sheet import Question, Sheet


@dataclass
class Evaluation:
    """What has been judged so far. It keeps that if an engine then fails."""

    inventory: Inventory
    config: Config
    shapes: Shapes
    exemptions: Exemptions
    today: date
    occurrences: list[Occurrence] = field(default_factory=list)
    asked: dict[str, set[str | None]] = field(default_factory=dict)  # each rule's pools
    cross_check: CrossCheck = field(default_factory=lambda: CrossCheck(0, []))

    def run(self, engine: Engine, custom: Policy | None) -> None:
        sheet = ask_all(self.inventory, self.config, self.shapes)
        if self.inventory.admission is not None:
            facts = drift(self.inventory.admission, self.config, self.today)
            sheet.ask(
                "admission", (), [Ref("", "AdmissionMirror", "", "taint-auditor")], facts.copy
            )
        self._cross_check(*self._ask(engine, builtin(), sheet))
        if custom:
            engine.evaluate(custom, [])  # a broken rule is an error even with nothing to judge
            self._ask(engine, custom, ask_custom(self.inventory, self.config))
        self._ask(engine, builtin(), self._about_exemptions(custom))

    def _ask(
        self, engine: Engine, policy: Policy, sheet: Sheet
    ) -> tuple[list[Question], list[Answer]]:
        subjects = {question.subject for question in sheet.questions}
        rules = tuple(
            r for r in policy.rules if r.subject in subjects and self.config.enabled(r.name)
        )
        subjects = {rule.subject for rule in rules}
        questions = [question for question in sheet.questions if question.subject in subjects]
        # Custom rules may import one another.
        unasked = [] if policy is builtin() else [r.module for r in policy.rules if r not in rules]
        answers = (
            engine.evaluate(Policy(rules, (*policy.helpers, *unasked)), questions) if rules else []
        )
        self.occurrences += spread(questions, answers, self.exemptions)
        for subject, pool in {(question.subject, question.pool) for question in questions}:
            if pool and subject in ABOUT_POOL_NODES and not self.shapes.members[pool]:
                continue
            for rule in (rule for rule in rules if rule.subject == subject):
                self.asked.setdefault(rule.name, set()).add(pool.name if pool else None)
        return questions, answers

    def _cross_check(self, questions: Sequence[Question], answers: Sequence[Answer]) -> None:
        mirror = Mirror(self.config, self.today)
        sizes: Counter[tuple[str, str, bool]] = Counter()
        examples = {}
        for question, answer in zip(questions, answers, strict=True):
            for rule, cel in mirror.verdicts(question):
                self.cross_check.compared += question.size
                if cel != bool(answer[rule]):
                    key = rule, question.pool.name if question.pool else "", cel
                    sizes[key] += question.size
                    examples[key] = str(ref_of(question.groups[0][0]))
        self.cross_check.disagreements = [
            Disagreement(rule, pool or None, not cel, cel, examples[rule, pool, cel], size)
            for (rule, pool, cel), size in sorted(sizes.items())
        ]

    def _about_exemptions(self, custom: Policy | None) -> Sheet:
        matched = {
            index for each in self.occurrences if each.exemption for index in each.exemption.indexes
        }
        rules = {r.name for r in (*builtin().rules, *(custom.rules if custom else ()))}
        used = [
            index in matched or not set(each.rules) <= rules - {"stale-exemption"}
            for index, each in enumerate(self.config.exemptions)
        ]
        gaps = any(
            n.level != "info" or n.code == "workloads-forbidden" for n in self.inventory.notes
        )
        return ask_about_exemptions(
            self.config.exemptions, used, self.today, self.inventory.live and not gaps
        )
