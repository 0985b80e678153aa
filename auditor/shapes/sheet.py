"""The distinct questions of a scan, each with all the objects that its answer holds for."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from auditor.config.model import Pool
from auditor.kinds import Target
from auditor.shapes.inputs import Json


@dataclass
class Question:
    subject: str
    input: Json
    pool: Pool | None
    groups: list[Sequence[Target]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(map(len, self.groups))


class Sheet:
    def __init__(self) -> None:
        self._questions: dict[Hashable, Question] = {}

    def ask(
        self,
        subject: str,
        key: Hashable,
        targets: Sequence[Target],
        build: Callable[[], Json],
        pool: Pool | None = None,
    ) -> None:
        """`build` runs at once, and only the first time that this key is seen."""
        question = self._questions.get((subject, pool, key))
        if question is None:
            question = self._questions[subject, pool, key] = Question(subject, build(), pool)
        question.groups.append(targets)

    @property
    def questions(self) -> list[Question]:
        return list(self._questions.values())
