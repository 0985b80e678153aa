"""The one judge. A scan, the replay of an audit log, `init` and `fix` all ask it."""

import gc
from collections.abc import Container, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from datetime import date
from typing import Self

from auditor.admission.definitions import definitions
from auditor.admission.drift import drift
from auditor.admission.simulator.expressions import Cel
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import NODE_UNKNOWN, Inventory
from auditor.policy.config.exemptions import Exemptions
from auditor.policy.config.model import Config
from auditor.policy.engines.choice import open_engine
from auditor.policy.rules.catalog import Policy, builtin
from auditor.scan import completeness
from auditor.scan.access.doubts import doubts_about, was_read
from auditor.scan.access.hosts import Hosts
from auditor.scan.access.roles import Roles
from auditor.scan.access.ways import AskRoutes, load_routes
from auditor.scan.admission_check import AdmissionCheck, Checked
from auditor.scan.cache import AnswerCache
from auditor.scan.evaluate import Gatherer, LoadedRules, load
from auditor.scan.inputs.details import wanted_by
from auditor.scan.inputs.groups import Groups
from auditor.scan.inputs.injection import with_injections
from auditor.scan.inputs.members import with_members
from auditor.scan.inputs.transient import with_transient_marked
from auditor.scan.inputs.views import Views
from auditor.scan.judgement import ENGINE_FAILED, Judgement, JudgeOptions
from auditor.scan.pools import access
from auditor.scan.refused import refusals
from auditor.scan.subjects import subject_of
from auditor.scan.subjects.situation import Answers, Situation
from auditor.scan.subjects.subject import Subject
from auditor.util.errors import IncompleteError


class Judge:
    """A config and its engines. It keeps their answers, and nothing of what it has judged."""

    def __init__(self, config: Config, options: JudgeOptions) -> None:
        self.config, self._options = config, options
        self._rules = (*builtin().rules, *(options.custom.rules if options.custom else ()))
        self._details = wanted_by((rule, subject_of(rule).input) for rule in builtin().rules)
        self._cache = AnswerCache()
        self.admission = AdmissionCheck(config, self._cache)
        # The engine is opened for the first inventory that has something to judge.
        self._open = ExitStack()
        self._engine_version = ""
        self._loaded: Sequence[LoadedRules] = ()
        self._routes: AskRoutes | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.admission.close()
        self._close_engine()

    def judge(
        self, inventory: Inventory, today: date, subjects: Container[str] | None = None
    ) -> Judgement:
        """A failure of an engine becomes a note, and leaves every verdict unknown at best.

        With `subjects`, only the rules about those are asked, and the admission policies are not.
        """
        situation, gatherer = self._situation(inventory, today), Gatherer(self._cache)
        inventory, checked, notes = situation.inventory, Checked(), situation.inventory.notes
        reviewed = (situation.needs_access or self.config.access) and situation.roles.bindings
        committed = situation.drift and not situation.drift.stored
        has_objects = any(
            (inventory.nodes, inventory.pods, inventory.node_templates, reviewed, committed)
        )
        try:
            if has_objects:
                self._ask(situation, gatherer, subjects)
                situation = replace(situation, answers=gatherer.answers(finished=True))
                checked = self.admission.run(situation) if subjects is None else checked
        except IncompleteError as error:
            notes.append(Note(ENGINE_FAILED, str(error), "error"))
            self._close_engine()  # the next inventory gets a new one
            answers = gatherer.answers(finished=situation.answers.finished)
            situation = replace(situation, answers=answers)
        asked = [s for s in dict.fromkeys(map(subject_of, self._rules)) if _is_among(s, subjects)]
        doubts = [note for subject in asked for note in subject.doubts(situation)]
        if any(note.code == NODE_UNKNOWN for note in doubts):  # which says it more sharply
            notes = [note for note in notes if note.code != "node-gone"]
        notes += [*doubts, *checked.notes, *completeness.of_scope(situation)]
        if not has_objects:
            notes += completeness.if_empty(notes, doubts, allow_empty=self._options.allow_empty)
        return Judgement(
            **{field.name: getattr(situation, field.name) for field in fields(Situation)},
            options=self._options,
            blocked=checked.blocked,
            cross_check=checked.cross_check,
            notes=tuple(notes),
            engine_version=self._engine_version,
        )

    def warm_up(self) -> None:
        """Load what every judge of this process shares."""
        if self._options.engine == "embedded":
            self._open_engine()
        definitions()
        Cel().close()

    def _situation(self, inventory: Inventory, today: date) -> Situation:
        inventory = with_transient_marked(with_injections(inventory, self.config), self.config)
        config, roles = with_members(self.config, inventory), Roles(inventory)
        exemptions = Exemptions(config, today)
        groups = Groups(inventory, config, exemptions, self._details)
        declared = [taint for pool in config.pools for taint in pool.taints]
        carried = [taint for group in groups.nodes for taint in group.traits.taints]
        return Situation(
            inventory=inventory,
            config=config,
            today=today,
            rules=self._rules,
            exemptions=exemptions,
            groups=groups,
            views=Views(declared + carried),
            roles=roles,
            hosts=Hosts(inventory, config, groups),
            rbac_doubts=tuple(doubts_about(roles)),
            drift=drift(inventory, config),
            needs_access=self._options.needs_access,
            answers=Answers(),
        )

    def _ask(
        self, situation: Situation, gatherer: Gatherer, subjects: Container[str] | None
    ) -> None:
        if self._loaded:
            # The embedded engine leaves cycles, and the command does not look for any.
            gc.collect(0)
        else:
            self._open_engine()
        asked = [r for r in self._loaded if _is_among(r.subject, subjects)]
        for loaded in (loaded for loaded in asked if not loaded.subject.last):
            gatherer.ask(loaded, situation)
        if (
            self._routes
            and (subjects is None or "holder" in subjects)
            and was_read(situation.roles)
        ):
            answered = replace(situation, answers=gatherer.answers())
            gatherer.holders = access.review(answered, self._routes)
        if subjects is None:
            answered = replace(situation, answers=gatherer.answers())
            gatherer.refusals = refusals(answered, self._cache)
        for loaded in (loaded for loaded in asked if loaded.subject.last):
            gatherer.ask(loaded, replace(situation, answers=gatherer.answers()))

    def _open_engine(self) -> None:
        options = self._options
        engine = self._open.enter_context(open_engine(options.engine, options.opa_url))
        self._engine_version = engine.version()
        # A built-in rule that is switched off makes no finding, but a pool's traffic needs it.
        loaded = list(load(engine, builtin()))
        if custom := options.custom:
            rules = tuple(rule for rule in custom.rules if self.config.enabled(rule.name))
            unasked = (rule.module for rule in custom.rules if rule not in rules)  # may be imported
            loaded += load(engine, Policy(rules, (*custom.helpers, *unasked)))
        self._loaded, self._routes = loaded, load_routes(engine)

    def _close_engine(self) -> None:
        self._loaded, self._routes = (), None
        self._open.close()


def _is_among(subject: Subject, names: Container[str] | None) -> bool:
    return names is None or subject.name in names
