"""A whole scan: judge an inventory, plan a fix for each finding, and make the report."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime

from auditor.advise.fixes.commands import Invocation, as_commands, install_command
from auditor.advise.fixes.edits import Edit, InstallPolicies
from auditor.advise.fixes.plan import Planner
from auditor.inventory.coverage import Note
from auditor.inventory.inventory import Inventory
from auditor.policy.config.load import DEFAULT_PATH
from auditor.policy.config.model import Config
from auditor.report.model import ClaimResult, PoolPicture, Report
from auditor.scan.judge import Judge
from auditor.scan.judgement import Judgement, JudgeOptions
from auditor.scan.reporting.findings import Fix, finding_id
from auditor.scan.reporting.report import report_of
from auditor.util import clock
from auditor.util.words import count

FILES_CLUSTER = "local"


@dataclass(frozen=True, kw_only=True)
class Options(JudgeOptions):
    cluster: str = FILES_CLUSTER
    allow_partial: bool = False
    invocation: Invocation = field(default_factory=Invocation)


def audit(inventory: Inventory, config: Config, now: datetime, options: Options) -> Report:
    with Judge(config, options) as judge:
        return audit_with(judge, inventory, now, options)[0]


def audit_with(
    judge: Judge, inventory: Inventory, now: datetime, options: Options
) -> tuple[Report, dict[str, list[Edit]]]:
    """Also gives the edits behind each fix, by the id of its finding."""
    judgement = judge.judge(*_dated(inventory, now))
    invocation, planner = replace(options.invocation, paths=paths_of(inventory)), Planner(judgement)
    if judge.config.unsaved:  # so that no command falls back on the built-in pool
        invocation = replace(invocation, config_flags=(f"--config={DEFAULT_PATH}",))
    plans, fixes = {}, {}
    for key, finding in judgement.findings.items():
        edits = plans[finding_id(key, judgement, options.cluster)] = planner.plan(finding)
        fixes[key] = Fix(as_commands(edits, invocation), planner.manager(finding, edits))
    report = report_of(judgement, fixes, options.cluster, now, allow_partial=options.allow_partial)
    for pool in report.pools:
        if step := _step_to_enforce(judgement, pool, planner, invocation):
            reason = f"{pool.claims['enforcement'].reason} {step}"
            pool.claims["enforcement"] = ClaimResult("unproven", reason)
    return report, plans


def paths_of(inventory: Inventory) -> tuple[str, ...]:
    """The arguments with which another command reads the same files."""
    sources = [] if inventory.live else inventory.sources[:20]
    return tuple("-" if source == "stdin" else source for source in sources)


def _step_to_enforce(
    judgement: Judgement, pool: PoolPicture, planner: Planner, invocation: Invocation
) -> str:
    """For a pool that only lacks the policies. A judgement knows nothing of commands."""
    is_wanted = judgement.pools[pool.name].admission == "deny"
    if (
        not is_wanted
        or pool.enforcement in ("unknown", "deny")
        or pool.claims["enforcement"].state != "unproven"
    ):
        return ""
    if judgement.blocked:  # They are not named, since a tenant may be given this pool's report.
        blocked = count(len(judgement.blocked), "workload")
        return f"Before you enforce them, fix or exempt the {blocked} that they would refuse."
    match planner.install():
        case InstallPolicies() as edit:
            command = install_command(edit, invocation)
            return f"Enforce them, or leave out --enforce to get warnings first: `{command}`"
        case edit:
            return edit.text


def _dated(inventory: Inventory, now: datetime) -> tuple[Inventory, date]:
    """The day on which exemptions are judged. A live cluster is read today, whatever the date."""
    if not (inventory.live and clock.override()):
        return replace(inventory, read_at=now), now.date()
    ran = clock.system().date()
    today = max(ran, now.date())
    message = (
        f"{clock.override()} dates this live scan {now:%Y-%m-%d %H:%M} UTC. It ran on {ran}, and "
        f"judged exemptions as of {today}"
    )
    notes = [*inventory.source_notes, Note("clock-overridden", message)]
    return replace(inventory, source_notes=notes, read_at=clock.system()), today
