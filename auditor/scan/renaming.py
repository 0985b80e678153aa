"""Asking once what differs only in its names.

Fifty pools make fifty times the questions, and nearly all have one shape. A rule that declares
`opaqueNames` only compares texts and prints them, and only puts numbers in order. It cannot tell
two such inputs apart, so each text is replaced by a token, and put back in the answer.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from auditor.policy.config.model import ANY
from auditor.policy.engines.base import Answer
from auditor.policy.rules.catalog import Module

_TEXT = re.compile(rb'"((?:[^"\\]|\\.)*+)"')
_TOKEN = re.compile(rb"@@(\d{5})@@")
_NUMBER = re.compile(rb'(?<="number":)(-?\d+)')  # of a taint or toleration whose value is one


class Renamer:
    def __init__(self, modules: Iterable[Module]) -> None:
        """A text that these modules spell out, such as NoSchedule or a field's name, stays."""
        source = "\n".join(module.source for module in modules).encode()

        @lru_cache(2**16)
        def is_free(text: bytes) -> bool:
            # An escaped text may be spelt otherwise in the source, and would sort otherwise too.
            return text not in source and b"\\" not in text and ANY.encode() not in text

        self._is_free = is_free

    def renamed(self, question: bytes) -> tuple[bytes, list[bytes]]:
        """The JSON with tokens, which sort as their texts do, and those texts."""
        if b"@@" in question:
            return question, []
        parts = _TEXT.split(_ranked(question))
        texts = sorted(filter(self._is_free, set(parts[1::2])))
        tokens = {text: b"@@%05d@@" % number for number, text in enumerate(texts)}
        parts[1::2] = [tokens.get(text, text) for text in parts[1::2]]
        return b'"'.join(parts), texts


def restored(answer: Answer, texts: list[bytes]) -> Answer:
    if not (texts and any(answer.violations.values())):
        return answer
    written = _TOKEN.sub(lambda token: texts[int(token[1])], msgspec.json.encode(answer))
    return msgspec.json.decode(written, type=Answer)


def _ranked(question: bytes) -> bytes:
    """Each number is replaced by its rank."""
    parts = _NUMBER.split(question)
    order = sorted(set(parts[1::2]), key=int)
    parts[1::2] = [b"%d" % order.index(number) for number in parts[1::2]]
    return b"".join(parts)
