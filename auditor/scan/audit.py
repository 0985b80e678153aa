"""inventory -> shapes -> Rego and CEL -> findings -> report"""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import datetime

import msgspec

from auditor import __version__
from auditor.config.exemptions import Exemptions
from auditor.config.model import Config
from auditor.engines.choice import EngineName, open_engine
from auditor.errors import IncompleteError
from auditor.findings.build import build_findings, group
from auditor.findings.pools import picture_pools
from auditor.fixes.commands import Invocation, as_commands
from auditor.fixes.plan import Planner
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.report.model import SCHEMA_VERSION, Cluster, Provenance, Report
from auditor.rules.catalog import POLICIES, Policy, builtin
from auditor.scan import summary
from auditor.scan.evaluate import Evaluation
from auditor.shapes.shapes import Shapes
from auditor.shapes.templates import unknown_templates
from auditor.text.words import count

FILES_CLUSTER = "local"


@dataclass(frozen=True)
class Options:
    cluster: str = FILES_CLUSTER
    engine: EngineName = "embedded"
    opa_url: str | None = None
    custom: Policy | None = None
    allow_partial: bool = False
    invocation: Invocation = field(default_factory=Invocation)


def audit(inventory: Inventory, config: Config, now: datetime, options: Options) -> Report:
    """A failure of an engine becomes a note, and makes the report incomplete."""
    cluster, today = options.cluster, now.date()
    notes = [*inventory.notes, *unknown_templates(inventory.node_templates, config.pools)]
    evaluation = Evaluation(
        inventory, config, Shapes(inventory, config), Exemptions(config, today), today
    )
    engine_version = ""
    if inventory.nodes or inventory.pods or inventory.node_templates:
        try:
            with open_engine(options.engine, options.opa_url) as engine:
                engine_version = engine.version()
                evaluation.run(engine, options.custom)
        except IncompleteError as error:
            notes.append(Note("engine-failed", str(error), "error"))
    elif not any(note.level == "error" for note in notes):
        notes.append(
            Note(
                "nothing-to-audit", "nothing to audit: no node, pod or workload was found", "error"
            )
        )
    for each in evaluation.cross_check.disagreements:
        each.cluster = cluster
        sides = (
            "Rego finds a violation and CEL does not"
            if each.rego
            else "CEL finds a violation and Rego does not"
        )
        message = (
            f"the engines disagree on {each.rule} for {count(each.objects, 'object')}, such as "
            f"{each.example}: {sides}"
        )
        notes.append(Note("engines-disagree", message, "error"))

    fatal = ("error",) if options.allow_partial else ("error", "partial")
    complete = not any(note.level in fatal for note in notes)
    rules = {
        rule.name: rule
        for rule in (*builtin().rules, *(options.custom.rules if options.custom else ()))
    }
    groups = group(evaluation.occurrences)
    planner = Planner(inventory, config)
    sources = [] if inventory.live else inventory.sources[:20]
    paths = tuple("-" if source == "stdin" else source for source in sources)
    invocation = replace(options.invocation, paths=paths)
    findings = build_findings(
        groups,
        rules,
        config,
        lambda *about: as_commands(planner.plan(*about), invocation),
        cluster,
        now,
    )
    provenance = Provenance(
        tool=f"taint-auditor {__version__}",
        engine=engine_version,
        config_digest=_digest(config),
        policy_digest=_policy_digest(options.custom),
    )
    return Report(
        schema_version=SCHEMA_VERSION,
        complete=complete,
        engine=options.engine,
        clusters=[Cluster(cluster, now, complete, provenance=provenance)],
        coverage=summary.coverage_of(inventory, notes, cluster),
        cross_check=evaluation.cross_check,
        rules=summary.rule_results(rules.values(), evaluation, findings, notes, cluster, complete),
        findings=findings,
        pools=picture_pools(evaluation.shapes, evaluation.exemptions, findings, cluster),
        exemptions=summary.register(config, groups, cluster, today),
    )


def _digest(value: object) -> str:
    return "sha256:" + hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()


def _policy_digest(custom: Policy | None) -> str:
    rego = [module.source for module in (*builtin().modules, *(custom.modules if custom else ()))]
    cel = [
        path.read_text(encoding="utf-8") for path in sorted((POLICIES / "admission").glob("*.yaml"))
    ]
    return _digest(rego + cel)
