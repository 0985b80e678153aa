"""Lines that are safe to paste into a shell, whatever the names in them."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from auditor.util import yamlout
from auditor.util.words import printable

_PLAIN_YAML = re.compile(r"""[-\w ./:*]*("[-\w ./:*{}]*")?""", re.ASCII)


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


def yaml_comment(value: object) -> Iterator[str]:
    """YAML to copy from a comment. Its quotes stay where they are all that a shell could act on."""
    for line in yamlout.block(value).splitlines():
        yield f"#   {line}" if _PLAIN_YAML.fullmatch(line) else comment(f"  {line}")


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
