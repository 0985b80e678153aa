"""The one cache of a judge's answers, which makes judging again cost about what has changed."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any, TypeVar

T = TypeVar("T")
MOST_ANSWERS = 50_000


class AnswerCache:
    """It keeps a digest of each question, and forgets the answers that were used least lately."""

    def __init__(self) -> None:
        self._answers: OrderedDict[tuple[str, bytes], Any] = OrderedDict()

    def answers(
        self, topic: str, questions: Sequence[bytes], ask: Callable[[list[bytes]], Sequence[T]]
    ) -> list[T]:
        """`ask` gets only the questions on this topic that are new, each once."""
        keys = {text: (topic, blake2b(text, digest_size=16).digest()) for text in questions}
        found = {text: self._answers.pop(key) for text, key in keys.items() if key in self._answers}
        if new := [text for text in keys if text not in found]:
            found.update(zip(new, ask(new), strict=True))
        self._answers.update((keys[text], answer) for text, answer in found.items())
        while len(self._answers) > MOST_ANSWERS:
            self._answers.popitem(last=False)
        return [found[text] for text in questions]
