"""Lines that are safe to paste into a shell, whatever the names in them."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from auditor.text.words import printable


def command(*words: str) -> str:
    return shlex.join(map(printable, words))


def comment(text: str) -> str:
    """By default zsh runs a pasted comment, so this holds nothing that a shell would act on.

    A plain ${NAME} stays, since expanding it runs nothing and changes nothing.
    """
    unquoted = re.sub(
        r"""[`'")]|\$(?!\{[A-Za-z_][A-Za-z0-9_]*\})""",
        "",
        re.sub(r"\b'\b", "\u2019", printable(text)),
    )
    return "# " + re.sub(r"[|<>&\\!]", " ", re.sub(r" ?[;(] ?", ", ", unquoted))


@dataclass(frozen=True)
class Kubectl:
    flags: Sequence[str] = ()  # those that aim it at the scanned cluster

    def __call__(self, *words: str, namespace: str = "", names: Iterable[str] = ()) -> str:
        """`names` come last, and can never be taken for flags."""
        listed = list(names)
        scope = [f"--namespace={namespace}"] if namespace else []
        guard = ["--"] if any(name.startswith("-") for name in listed) else []
        if guard:
            return command("kubectl", *self.flags, *scope, *words, *guard, *listed)
        return command("kubectl", *self.flags, *scope, *words[:2], *listed, *words[2:])
