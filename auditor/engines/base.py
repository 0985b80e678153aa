"""What every Rego engine offers, and what they share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from auditor.errors import IncompleteError
from auditor.rules.catalog import CUSTOM_PREFIX, ROOT_PACKAGE, Module, Policy, Severity
from auditor.shapes.sheet import Question


class Remedy(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """What would close a finding. `auditor.findings.fixes` turns it into commands."""

    taint: tuple[str, ...] = ()  # add these to the node
    label: bool = False  # label the node into the pool
    drop_tolerations: tuple[int, ...] = ()
    tolerate: bool = False  # add the pool's tolerations
    confine: bool = False  # add the pool's node selector
    unpin: bool = False  # remove nodeName
    recreate: bool = False  # delete the pods
    admit: bool = False  # install the admission mirror
    correct: str = ""  # what is wrong in a file
    advice: str = ""
    command: str = ""


class Violation(Struct, frozen=True, forbid_unknown_fields=True):
    message: str
    evidence: tuple[str, ...] = ()
    fix: Remedy | str = ""
    pool: str | None = None
    severity: Severity | None = None
    route: str | None = None


Answer = dict[str, list[Violation]]  # by rule


class Engine(Protocol):
    name: str

    def version(self) -> str: ...

    def evaluate(self, policy: Policy, questions: Sequence[Question]) -> list[Answer]:
        """One answer for each question, from all of the policy's rules on its subject."""
        ...


def entry_point(policy: Policy) -> Module:
    """A module with one rule per subject. If any `findings` is undefined, so is that rule."""
    lines = [f"package {ROOT_PACKAGE}.entry"]
    for subject in dict.fromkeys(rule.subject for rule in policy.rules):
        rules = (rule for rule in policy.rules if rule.subject == subject)
        pairs = ", ".join(f"{json.dumps(r.name)}: data.{r.package}.findings" for r in rules)
        lines.append(f"{entry_name(subject)} := {{{pairs}}}")
    return Module(Path("entry.rego"), "\n\n".join(lines) + "\n")


def entry_name(subject: str) -> str:
    return "about_" + subject.replace("-", "_")


def read_answer(result: Any, policy: Policy, subject: str) -> Answer:
    """Anything but a well-formed result for every rule is a failure, never a pass."""
    answer = {}
    for rule in (rule for rule in policy.rules if rule.subject == subject):
        if not isinstance(result, dict) or rule.name not in result:
            places = ", ".join(f"{r.module.path}:1" for r in policy.rules if r.subject == subject)
            raise IncompleteError(f"`findings` is undefined, or failed, in one of: {places}")
        try:
            violations = msgspec.convert(result[rule.name], list[Violation])
            if rule.name.startswith(CUSTOM_PREFIX) and any(
                isinstance(v.fix, Remedy) for v in violations
            ):
                raise msgspec.ValidationError("`fix` must be text")
        except msgspec.ValidationError as error:
            line = rule.module.source.partition("\nfindings")[0].count("\n") + 2
            raise IncompleteError(
                f"{rule.module.path}:{line}: malformed `findings`: {error}"
            ) from None
        answer[rule.name] = sorted(violations, key=msgspec.json.encode)
    return answer
