"""Rules as their Rego files describe them: METADATA is the only source of these facts."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from auditor.util import yamltree
from auditor.util.errors import InputError

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_METADATA = re.compile(r"^# METADATA\s*\n((?:#.*\n)+)\s*package\s+(\S+)", re.M)
Claim = Literal["occupants", "workloads", "confinement", "access", "enforcement"]
CLAIMS: tuple[Claim, ...] = get_args(Claim)
ROOT_PACKAGE = "taint_auditor"
CUSTOM_PREFIX = "custom/"

_PACKAGE = Path(__file__).parents[2]
# A wheel carries policies/ inside the package; a checkout has it beside the package.
POLICIES = next(p for p in (_PACKAGE / "_policies", _PACKAGE.parent / "policies") if p.is_dir())


class Cause(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """How a pool's verdict words the open findings of a rule."""

    sentence: str  # {} stands for their number and what they count, as in "2 nodes"
    counts: str = "object"
    order: int = 100  # among the causes of one verdict
    for_manifests: str = ""  # in place of `sentence`, for pods that have not run


class _Custom(msgspec.Struct, rename="camel"):
    severity: Severity
    subject: str
    controls: tuple[str, ...] = ()
    reads: tuple[str, ...] | None = None
    opaque_names: bool = False
    claim: Claim | None = None
    cause: Cause | None = None


class _Metadata(msgspec.Struct):
    title: str
    custom: _Custom
    description: str = ""


@dataclass(frozen=True)
class Module:
    path: Path
    source: str


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    package: str
    title: str
    description: str
    severity: Severity
    subject: str  # the kind of input that it reads
    controls: tuple[str, ...]
    module: Module
    reads: tuple[str, ...] | None  # the fields of its input that it uses. None gives it them all
    opaque_names: bool  # it only compares texts and prints them, so they may be renamed
    claim: Claim | None  # with one, its open findings lower the verdict of the pools they concern
    cause: Cause

    @property
    def is_custom(self) -> bool:
        return self.name.startswith(CUSTOM_PREFIX)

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
    found = _METADATA.search(module.source)
    if not found:
        return None
    try:
        metadata = msgspec.convert(metadata_of(module), _Metadata)
    except (msgspec.ValidationError, InputError) as error:
        line = module.source.count("\n", 0, found.start()) + 1
        raise InputError(f"{module.path}:{line}: in the METADATA block: {error}") from None
    name, custom = prefix + found[2].rpartition(".")[2].replace("_", "-"), metadata.custom
    return Rule(
        name=name,
        package=found[2],
        title=metadata.title,
        description=metadata.description.strip(),
        severity=custom.severity,
        subject=custom.subject,
        controls=custom.controls,
        module=module,
        reads=custom.reads,
        opaque_names=custom.opaque_names,
        claim=custom.claim,
        cause=custom.cause or Cause(f"It fails {name} for {{}}"),
    )


def metadata_of(module: Module) -> Any:
    found = _METADATA.search(module.source)
    block = re.sub(r"^# ?", "", found[1] if found else "", flags=re.M)
    return next(yamltree.documents(block.encode()), {})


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
