"""What every Rego engine offers, and what they share."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from auditor.policy.rules.catalog import ROOT_PACKAGE, Module, Policy, Severity
from auditor.util.errors import IncompleteError

_STANDING = "#standing"  # no rule can have this name


class Remedy(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """What would close a finding. `auditor.advise.fixes` turns it into edits."""

    taint: tuple[str, ...] = ()  # add these to the node
    label: bool = False  # label the node into the pool
    drop_tolerations: tuple[int, ...] = ()
    tolerate: bool = False  # add the pool's tolerations
    let_in: bool = False  # the same, and an exemption for them
    confine: bool = False  # add the pool's node selector
    keep_out: bool = False  # add an affinity that rules the pool out
    unpin: bool = False  # remove nodeName
    recreate: bool = False  # delete the pods
    admit: bool = False  # install the admission mirror
    revoke: tuple[str, ...] = ()  # take these routes away from the subject
    correct: str = ""  # what is wrong in a file
    advice: str = ""
    command: str = ""


class Violation(Struct, frozen=True, forbid_unknown_fields=True):
    """What a rule says about one input."""

    message: str
    evidence: tuple[str, ...] = ()
    fix: Remedy | str = ""
    pool: str | None = None
    severity: Severity | None = None
    route: str | None = None

    @property
    def remedy(self) -> Remedy:
        return Remedy(advice=self.fix) if isinstance(self.fix, str) else self.fix


class Standing(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """How a pod stands with a pool, from `lib.standing`."""

    authorized: bool
    let_in: bool
    # Only for a pod that is not authorized:
    undecided: bool = False  # it may be, by what is unknown about it
    route: str = ""  # the one that it would take
    fits: bool = False  # it tolerates the pool's taints, and does not rule its nodes out
    needs_exemption: bool = False  # only that keeps unauthorized-toleration from firing


class Answer(Struct, frozen=True):
    violations: dict[str, list[Violation]]  # by rule
    standing: Standing | None = None


A = TypeVar("A")
A_co = TypeVar("A_co", covariant=True)


class Loadable(Protocol[A_co]):
    """Rego that gives an answer for each input."""

    @property
    def modules(self) -> Sequence[Module]: ...

    @property
    def entries(self) -> Mapping[str, str]:
        """The name of each subject's rule in the entry point."""

    def entry_point(self) -> Module: ...

    def read(self, result: Any, subject: str, /) -> A_co: ...


@dataclass(frozen=True)
class Program:
    """A policy's rules, as an engine loads them."""

    policy: Policy
    with_standing: Collection[str] = ()  # subjects

    @property
    def modules(self) -> list[Module]:
        return self.policy.modules

    @property
    def entries(self) -> dict[str, str]:
        return {r.subject: "about_" + r.subject.replace("-", "_") for r in self.policy.rules}

    def entry_point(self) -> Module:
        """A module with one rule per subject. If any `findings` is undefined, so is that rule."""
        lines = [f"package {ROOT_PACKAGE}.entry"]
        for subject, name in self.entries.items():
            rules = (rule for rule in self.policy.rules if rule.subject == subject)
            parts = {rule.name: f"data.{rule.package}.findings" for rule in rules}
            if subject in self.with_standing:
                parts[_STANDING] = f"data.{ROOT_PACKAGE}.lib.standing(input.pod, input.pool)"
            pairs = ", ".join(f"{json.dumps(key)}: {value}" for key, value in parts.items())
            lines.append(f"{name} := {{{pairs}}}")
        return Module(Path("entry.rego"), "\n\n".join(lines) + "\n")

    def read(self, result: Any, subject: str) -> Answer:
        """Anything but a well-formed result for every rule is a failure, never a pass."""
        rules, found = [rule for rule in self.policy.rules if rule.subject == subject], {}
        for rule in rules:
            if not isinstance(result, dict) or rule.name not in result:
                places = ", ".join(f"{rule.module.path}:1" for rule in rules)
                raise IncompleteError(f"`findings` is undefined, or failed, in one of: {places}")
            try:
                violations = msgspec.convert(result[rule.name], list[Violation])
                if rule.is_custom and any(
                    isinstance(violation.fix, Remedy) for violation in violations
                ):
                    raise msgspec.ValidationError("`fix` must be text")
            except msgspec.ValidationError as error:
                line = rule.module.source.partition("\nfindings")[0].count("\n") + 2
                raise IncompleteError(
                    f"{rule.module.path}:{line}: malformed `findings`: {error}"
                ) from None
            found[rule.name] = sorted(violations, key=msgspec.json.encode)
        if subject in self.with_standing:
            return Answer(found, msgspec.convert(result[_STANDING], Standing))
        return Answer(found)


# From a subject and its inputs to an answer for each.
Evaluate = Callable[[str, Sequence[object]], list[A]]


class Engine(Protocol):
    def version(self) -> str: ...

    def load(self, program: Loadable[A]) -> Evaluate[A]:
        """It stays loaded for as long as the engine is open."""
        ...
