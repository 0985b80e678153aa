"""What every subject says about itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from auditor.admission.simulator.requests import Request, Requests
from auditor.inventory.coverage import Note, Part
from auditor.inventory.inventory import Inventory
from auditor.inventory.kinds import Target
from auditor.policy.config.model import Pool
from auditor.scan.inputs.facts import Facts
from auditor.scan.subjects.situation import About, Occurrence, Situation


class Question(NamedTuple):
    """An input, and the objects that its answer holds for. Equal inputs are evaluated once."""

    input: Facts
    about: Iterable[About]
    pool: Pool | None = None


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    input: type[Facts]
    questions: Callable[[Situation], Iterable[Question]]
    needs: str  # completes "not evaluated: needs ..."
    # What an audit log must show for its rules to be judged between scans, if a log can show it.
    follows: Literal["", "pods", "pods on nodes", "nodes"] = ""
    per_pool: bool = False  # its rules have a result for each pool
    # The pools that were judged although no question names them.
    also_judged: Callable[[Situation], Iterable[Pool]] = lambda _: ()
    # The pools for which an answer holds too, so that they were not asked about its object.
    also_holds_for: Callable[[Situation, Occurrence], Iterable[str]] = lambda _situation, _: ()
    # Whether having no question means that nothing is wrong, and not that nothing was seen.
    vacuous: Callable[[Inventory], bool] = lambda _: False
    part: Part | None = None  # its rules cannot pass while some of this was not judged
    doubts: Callable[[Situation], Iterable[Note]] = lambda _: ()  # neither passed nor failed
    # If admission has one of its rules: the requests that it must refuse exactly when the object
    # has an open violation.
    requests: Callable[[Requests, Target], Iterable[Request]] | None = None
    # Whether its rules' findings refute this pool's claims.
    is_binding: Callable[[Situation, Pool], bool] = lambda _situation, _pool: True
    standing: bool = False  # its answers also say how the pod stands with the pool
    last: bool = False  # it asks about the other subjects' answers
