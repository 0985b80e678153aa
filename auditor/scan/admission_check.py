"""What a scan learns from running the admission policies: the cross-check, and who is blocked."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from datetime import date

from msgspec import json, structs

from auditor.admission.simulator.expressions import Cel
from auditor.admission.simulator.requests import Request, Requests
from auditor.admission.simulator.server import Evaluation, Server, rendered
from auditor.inventory.coverage import Note
from auditor.inventory.kinds.node import Node
from auditor.inventory.kinds.pod import Pod
from auditor.kube.refs import Ref
from auditor.policy.config.model import Config, Pool, filed_pools
from auditor.policy.config.schema import Exemption
from auditor.report.model import BLOCKED_NOTE, CrossCheck, Disagreement
from auditor.scan.blocked import blocked_workloads, next_pod_makers, next_requests
from auditor.scan.cache import AnswerCache
from auditor.scan.cross_check import cross_check
from auditor.scan.hazards import hazards
from auditor.scan.subjects.situation import Situation
from auditor.util.words import count, some


@dataclass(frozen=True)
class Checked:
    cross_check: CrossCheck = field(default_factory=lambda: CrossCheck(0, []))
    blocked: Set[Ref] = frozenset()
    notes: Sequence[Note] = ()


class AdmissionCheck:
    def __init__(self, config: Config, cache: AnswerCache) -> None:
        self._config, self._cache = config, cache
        self._cel: Cel | None = None
        self._rendered: tuple[list[Exemption], Server, Server] | None = None

    def run(self, situation: Situation) -> Checked:
        inventory, config = situation.inventory, situation.config
        exact, configured = self._servers(situation.today)
        rendering = f"policies with {len(config.exemptions_on(situation.today))} exemptions"

        def review(request: Request, rules: Iterable[str]) -> list[Evaluation]:
            asked = [json.encode([request, rules])]
            return self._cache.answers(
                rendering, asked, lambda _: [list(exact.review(request, rules))]
            )[0]

        def refuses(request: Request) -> bool:
            asked = [json.encode(request)]
            return self._cache.answers(rendering, asked, lambda _: [configured.refuses(request)])[0]

        compared, refused = cross_check(situation, review, Requests(inventory, config))
        if any(pool.admission != "deny" for pool in self._config.pools):
            refused = set()
        requests = Requests(inventory, config, merging=True)
        blocked = blocked_workloads(situation, refuses, requests, refused)
        notes = list(map(_disagreement, compared.disagreements))
        if unmarked := sorted(blocked - {found.ref for found in situation.answers.occurrences}):
            message = (
                f"admission --enforce would also refuse {count(len(unmarked), 'workload')} without "
                f"a finding: {some(map(str, unmarked), 10)}"
            )
            notes.append(Note(BLOCKED_NOTE, message))
        return Checked(compared, blocked, [*notes, *hazards(situation)])

    def objections(
        self,
        situation: Situation,
        pods: Iterable[tuple[Pod | None, Pod]],
        nodes: Iterable[tuple[Node | None, Node]],
    ) -> dict[Ref, dict[str, set[str]]]:
        """The rules by which enforcement would refuse each workload, and each change of a node.

        Each rule comes with its pools. `pods` and `nodes` are each before and after a write.
        """
        requests = Requests(situation.inventory, situation.config, merging=True)
        asked = [(node.ref, requests.changing(before, node)) for before, node in nodes]
        for old, pod in pods:
            if not old:
                asked.append((pod.workload, requests.creating(pod)))
            elif old.node_name == pod.node_name:  # a binding's sender is not known
                asked.append((pod.workload, requests.updating(old, pod)))
        for pod, pinned in next_pod_makers(situation, ()):
            asked += ((pod.workload, request) for request in next_requests(pod, pinned, requests))
        found: dict[Ref, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for ref, request in asked:
            for refusal in self._servers(situation.today)[1].refusals(request):
                found[ref][refusal.rule].update(
                    filter(None, filed_pools(refusal.objections).values())
                )
        return dict(found)

    def close(self) -> None:
        if self._cel:
            self._cel.close()
        self._cel = self._rendered = None

    def _servers(self, today: date) -> tuple[Server, Server]:
        """One that refuses exactly the violations, and one that is as configured."""
        config, current = self._config, self._config.exemptions_on(today)
        if not self._rendered or self._rendered[0] != current:
            self.close()
            self._cel = Cel()
            # Marks only spare the other requests a join, and refuse what `pool` refuses.
            pinning = "cluster" if config.admission.pinning == "cluster" else "pool"
            config = structs.replace(config, exemptions=tuple(current))
            as_configured = _with(config, pinning, config.pools)
            denying = tuple(structs.replace(pool, admission="deny") for pool in config.pools)
            strict = _with(config, "pool", denying)
            exact = Server(self._cel, rendered(strict))
            configured = (
                exact if as_configured == strict else Server(self._cel, rendered(as_configured))
            )
            self._rendered = current, exact, configured
        return self._rendered[1:]


def _with(config: Config, pinning: str, pools: tuple[Pool, ...]) -> Config:
    admission = structs.replace(config.admission, pinning=pinning)
    return structs.replace(config, admission=admission, pools=pools)


def _disagreement(disagreement: Disagreement) -> Note:
    finds, misses = ("Rego", "CEL") if disagreement.rego else ("CEL", "Rego")
    message = (
        f"the engines disagree on {disagreement.rule} for {count(disagreement.objects, 'object')}, "
        f"such as {disagreement.example}: {finds} finds a violation and {misses} does not"
    )
    return Note("engines-disagree", message, "error")
