"""Putting each subject's questions to an engine, and gathering the answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import cast

import msgspec

from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.policy.engines.base import Answer, Engine, Evaluate, Program, Standing, Violation
from auditor.policy.rules.catalog import SEVERITIES, Policy, Rule, Severity
from auditor.policy.rules.names import ENTRY_RULES
from auditor.scan.access.holders import Holders
from auditor.scan.cache import AnswerCache
from auditor.scan.findings.lapses import lapse_of
from auditor.scan.inputs.facts import Facts
from auditor.scan.inputs.groups import Replicas, SomeGroups
from auditor.scan.renaming import Renamer, restored
from auditor.scan.subjects import subject_of
from auditor.scan.subjects.situation import About, Answers, Occurrence, Refusals, Situation
from auditor.scan.subjects.subject import Subject


@dataclass(frozen=True)
class LoadedRules:
    """The rules of one subject, in an engine."""

    subject: Subject
    rules: Sequence[Rule]
    evaluate: Evaluate[Answer]
    renamer: Renamer | None

    def answers(self, inputs: Sequence[Facts], cache: AnswerCache) -> list[Answer]:
        def ask(new: list[bytes]) -> list[Answer]:
            return self.evaluate(self.subject.name, list(map(msgspec.json.decode, new)))

        written = map(msgspec.json.encode, inputs)
        pairs = [self.renamer.renamed(text) if self.renamer else (text, []) for text in written]
        found = cache.answers(self.rules[0].name, [question for question, _ in pairs], ask)
        return [restored(answer, texts) for answer, (_, texts) in zip(found, pairs, strict=True)]


def load(engine: Engine, policy: Policy) -> Iterator[LoadedRules]:
    by_subject = defaultdict(list)
    for rule in policy.rules:
        by_subject[subject_of(rule)].append(rule)
    evaluate = engine.load(Program(policy, [s.name for s in by_subject if s.standing]))
    for subject, rules in by_subject.items():
        opaque = all(rule.opaque_names for rule in rules)
        renamer = Renamer([*policy.helpers, *(rule.module for rule in rules)]) if opaque else None
        yield LoadedRules(subject, rules, evaluate, renamer)


class Gatherer:
    """Spreads each answer over its objects, and applies the exemptions.

    It keeps what it has if an engine then fails.
    """

    def __init__(self, cache: AnswerCache) -> None:
        self.holders: dict[Pool, Holders] | None = None
        self.refusals: Refusals | None = None
        self._cache = cache
        self._occurrences: list[Occurrence] = []
        self._unreported: list[Occurrence] = []
        self._standings: dict[Pool, list[tuple[Standing, SomeGroups]]] = defaultdict(list)
        self._judged: dict[str, frozenset[str | None]] = {}
        self._let_in: dict[int, set[tuple[Ref, str]]] = defaultdict(set)
        self._used: set[int] = set()

    def answers(self, *, finished: bool = False) -> Answers:
        return Answers(
            tuple(self._occurrences),
            tuple(self._unreported),
            {pool: tuple(standings) for pool, standings in self._standings.items()},
            dict(self._judged),
            {index: frozenset(workloads) for index, workloads in self._let_in.items()},
            frozenset(self._used),
            self.holders,
            finished,
            self.refusals,
        )

    def ask(self, loaded: LoadedRules, situation: Situation) -> None:
        questions: dict[tuple[Facts, Pool | None], list[Iterable[About]]] = defaultdict(list)
        for question in loaded.subject.questions(situation):
            questions[question.input, question.pool].append(question.about)
        answers = loaded.answers([facts for facts, _ in questions], self._cache)
        config = situation.config
        ceilings: dict[str | None, Severity] = {pool.name: pool.severity for pool in config.pools}
        for ((_, pool), about), answer in zip(questions.items(), answers, strict=True):
            for rule in loaded.rules:
                for violation in answer.violations[rule.name]:
                    own = config.severity(rule.name) or violation.severity or rule.severity
                    severity = max(own, ceilings.get(violation.pool, own), key=SEVERITIES.index)
                    self._add_violation(situation, rule, violation, severity, chain(*about))
            if pool and answer.standing:
                for groups in cast(list[SomeGroups], about):
                    self._add_standing(situation, pool, answer.standing, groups)
        pools = {pool for _, pool in questions}.union(loaded.subject.also_judged(situation))
        for rule in loaded.rules:
            self._judged[rule.name] = frozenset(pool.name if pool else None for pool in pools)

    def _add_violation(
        self,
        situation: Situation,
        rule: Rule,
        violation: Violation,
        severity: Severity,
        objects: Iterable[About],
    ) -> None:
        exemptions, reported = situation.exemptions, situation.config.enabled(rule.name)
        for about in objects:
            target = about.first if isinstance(about, Replicas) else about
            match = exemptions.match([rule.name], violation.pool, target)
            lapse = None if match else lapse_of(rule.name, violation, target, exemptions)
            occurrence = Occurrence(rule, violation, about, severity, match, lapse)
            (self._occurrences if reported else self._unreported).append(occurrence)
            self._used.update(exemptions.in_doubt(target))
            if match and reported:
                self._used.update(match.indexes)

    def _add_standing(
        self, situation: Situation, pool: Pool, standing: Standing, about: SomeGroups
    ) -> None:
        self._standings[pool].append((standing, about))
        for pod in about.exempted() if standing.needs_exemption else ():
            match = situation.exemptions.match(ENTRY_RULES, pool.name, pod)
            for index in match.indexes if match else ():
                self._used.add(index)
                self._let_in[index].add((pod.workload, pool.name))
