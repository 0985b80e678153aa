"""Rules as their Rego files describe them: METADATA is the only source of these facts."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import msgspec

from auditor.errors import InputError
from auditor.text import yamltree

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
ROOT_PACKAGE = "taint_auditor"
CUSTOM_PREFIX = "custom/"

_PACKAGE = Path(__file__).parents[1]
# A wheel carries policies/ inside the package; a checkout has it beside the package.
POLICIES = next(p for p in (_PACKAGE / "_policies", _PACKAGE.parent / "policies") if p.is_dir())


class _Custom(msgspec.Struct):
    severity: Severity
    subject: str
    controls: tuple[str, ...] = ()


class _Metadata(msgspec.Struct):
    title: str
    custom: _Custom
    description: str = ""


@dataclass(frozen=True)
class Module:
    path: Path
    source: str


@dataclass(frozen=True)
class Rule:
    name: str
    package: str
    title: str
    description: str
    severity: Severity
    subject: str  # the kind of input that it reads
    controls: tuple[str, ...]
    module: Module

    def page(self) -> str:
        body = self.module.path.with_name("README.md").read_text(encoding="utf-8")
        heading, _, rest = body.partition("\n")
        return f"{heading}\n\n{self.title}. Default severity: {self.severity}.\n{rest}"


@dataclass(frozen=True)
class Policy:
    rules: tuple[Rule, ...]
    helpers: tuple[Module, ...]

    @property
    def modules(self) -> list[Module]:
        return [*self.helpers, *(rule.module for rule in self.rules)]


def read_rule(module: Module, prefix: str = "") -> Rule | None:
    """The rule that the METADATA above the module's package describes, if there is one."""
    found = re.search(r"^# METADATA\s*\n((?:#.*\n)+)\s*package\s+(\S+)", module.source, re.M)
    if not found:
        return None
    try:
        block = re.sub(r"^# ?", "", found[1], flags=re.M)
        metadata = msgspec.convert(next(yamltree.documents(block.encode()), {}), _Metadata)
    except (msgspec.ValidationError, InputError) as error:
        line = module.source.count("\n", 0, found.start()) + 1
        raise InputError(f"{module.path}:{line}: in the METADATA block: {error}") from None
    return Rule(
        name=prefix + found[2].rpartition(".")[2].replace("_", "-"),
        package=found[2],
        title=metadata.title,
        description=metadata.description.strip(),
        severity=metadata.custom.severity,
        subject=metadata.custom.subject,
        controls=metadata.custom.controls,
        module=module,
    )


@cache
def library() -> tuple[Module, ...]:
    """Each after those that it needs."""
    paths = (
        POLICIES / "rego" / "lib" / f"{name}.rego" for name in ("lib", "standing", "validation")
    )
    return tuple(Module(path, path.read_text(encoding="utf-8")) for path in paths)


@cache
def builtin() -> Policy:
    paths = sorted((POLICIES / "rego").glob("*/rule.rego"))
    modules = [Module(path, path.read_text(encoding="utf-8")) for path in paths]
    rules = sorted(
        filter(None, map(read_rule, modules)), key=lambda r: SEVERITIES.index(r.severity)
    )
    return Policy(tuple(rules), library())
