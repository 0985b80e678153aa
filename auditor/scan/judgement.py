"""What a judge says of an inventory. Reports, fixes and episodes are all made from this."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from auditor.config.model import Pool
from auditor.engines.choice import EngineName
from auditor.findings.grouping import FindingKey, JudgedFinding
from auditor.inventory.coverage import Note
from auditor.kube.refs import Ref
from auditor.pools.traffic import Traffic
from auditor.pools.verdict import PoolVerdict, pools_concerned, verdict_from
from auditor.report.model import CrossCheck, Verdict
from auditor.rules.catalog import Policy
from auditor.subjects.situation import Occurrence, Situation

ENGINE_FAILED = "engine-failed"


@dataclass(frozen=True)
class JudgeOptions:
    engine: EngineName = "embedded"
    opa_url: str | None = None
    custom: Policy | None = None
    allow_empty: bool = False  # an input with nothing to judge is no error
    needs_access: bool = False  # review access, whatever the config says


@dataclass(frozen=True)
class Judgement(Situation):
    options: JudgeOptions
    findings: Mapping[FindingKey, JudgedFinding]
    traffic: Mapping[Pool, Traffic]
    verdicts: Mapping[str, PoolVerdict]  # by the pool's name
    blocked: Set[Ref]  # the workloads that `admission --enforce` would refuse
    cross_check: CrossCheck
    notes: Sequence[Note]  # on all that was not read or not judged
    engine_version: str  # its name and version, or '' if there was nothing to ask it

    def verdicts_from(self, occurrence: Occurrence) -> dict[str, Verdict]:
        """What this occurrence alone makes of each pool that it concerns."""
        ran = any(pod.state != "manifest" for pod in occurrence.pods[:1])
        verdict = None if occurrence.exemption else verdict_from(occurrence.rule, ran=ran)
        return dict.fromkeys(pools_concerned(occurrence, self.traffic), verdict) if verdict else {}

    @property
    def failure(self) -> str:
        """Why the rules could not all be asked, or ''."""
        return next((note.message for note in self.notes if note.code == ENGINE_FAILED), "")
