"""What a judge says of an inventory. Reports, fixes and episodes are all made from this."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from auditor.inventory.coverage import Note
from auditor.kube.refs import Ref
from auditor.policy.config.model import Pool
from auditor.policy.engines.choice import EngineName
from auditor.policy.rules.catalog import Policy
from auditor.report.model import CrossCheck, Verdict
from auditor.scan.findings.grouping import FindingKey, JudgedFinding, group_findings
from auditor.scan.pools.traffic import Traffic, trace
from auditor.scan.pools.verdict import PoolVerdict, pool_verdicts, pools_concerned, verdict_from
from auditor.scan.subjects.situation import Occurrence, Situation

ENGINE_FAILED = "engine-failed"


@dataclass(frozen=True, kw_only=True)
class JudgeOptions:
    engine: EngineName = "embedded"
    opa_url: str | None = None
    custom: Policy | None = None
    allow_empty: bool = False  # an input with nothing to judge is no error
    needs_access: bool = False  # review access, whatever the config says


@dataclass(frozen=True)
class Judgement(Situation):
    options: JudgeOptions
    blocked: Set[Ref]  # the workloads that `admission --enforce` would refuse
    cross_check: CrossCheck
    notes: Sequence[Note]  # on all that was not read or not judged
    engine_version: str  # its name and version, or '' if there was nothing to ask it

    @cached_property
    def findings(self) -> Mapping[FindingKey, JudgedFinding]:
        return group_findings(self.answers.occurrences, self.config)

    @cached_property
    def traffic(self) -> Mapping[Pool, Traffic]:
        return trace(self)

    @cached_property
    def verdicts(self) -> Mapping[str, PoolVerdict]:
        """By the pool's name."""
        return dict(pool_verdicts(self, self.traffic, self.findings.values(), self.notes))

    def verdicts_from(self, occurrence: Occurrence) -> dict[str, Verdict]:
        """What this occurrence alone makes of each pool that it concerns."""
        ran = any(pod.state != "manifest" for pod in occurrence.pods[:1])
        verdict = None if occurrence.exemption else verdict_from(occurrence.rule, ran=ran)
        if not verdict:
            return {}
        # Where it names its pool, a replay is spared the tracing of traffic.
        traffic = {} if occurrence.violation.pool else self.traffic
        return dict.fromkeys(pools_concerned(occurrence, self, traffic), verdict)

    @property
    def failure(self) -> str:
        """Why the rules could not all be asked, or ''."""
        return next((note.message for note in self.notes if note.code == ENGINE_FAILED), "")
