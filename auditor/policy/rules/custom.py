"""The user's own rules, from `--policy DIR`."""

import re
from pathlib import Path

from auditor.policy.rules.catalog import (
    CUSTOM_PREFIX,
    ROOT_PACKAGE,
    Module,
    Policy,
    Rule,
    library,
    read_rule,
)
from auditor.util.errors import InputError

_PACKAGE = f"{ROOT_PACKAGE}.custom."
_RELEVANT = re.compile("relevant(Labels|Taints|Tolerations)")
_SUBJECTS = ("pod", "node")


def load_policy(folder: Path) -> Policy:
    if not folder.is_dir():
        raise InputError(f"--policy {folder}: no such folder")
    rules: dict[str, Rule] = {}
    # These rules get whole objects, where the built-in ones get the relevant parts.
    helpers = [
        Module(module.path, _RELEVANT.sub(lambda match: match[1].lower(), module.source))
        for module in library()
    ]
    for path in sorted(folder.rglob("*.rego")):
        # A mounted ConfigMap holds each file a second time, in a hidden folder.
        if path.stem.endswith("_test") or path.relative_to(folder).parts[0].startswith("."):
            continue
        try:
            module = Module(path, path.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as UTF-8 text: {error}") from None
        if (rule := _rule_in(module)) is None:
            helpers.append(module)
        elif rules.setdefault(rule.name, rule) is not rule:
            raise InputError(
                f"{path}:1: {rules[rule.name].module.path} already defines {rule.name}"
            )
    if not rules:
        raise InputError(f"--policy {folder}: no rule found; see docs/custom-rules.md")
    return Policy(tuple(rules.values()), tuple(helpers))


def _rule_in(module: Module) -> Rule | None:
    """The module's rule, or None for a module of helpers."""

    def fail(match: re.Match[str] | None, problem: str) -> InputError:
        line = module.source.count("\n", 0, match.start() if match else 0) + 1
        return InputError(f"{module.path}:{line}: {problem}; see docs/custom-rules.md")

    package = re.search(r"^package\s+(\S+)", module.source, re.M)
    if not package or not re.fullmatch(re.escape(_PACKAGE) + r"[a-z][a-z0-9_]*", package[1]):
        raise fail(package, f"the package must be {_PACKAGE}NAME, with NAME in lower case")
    rule = read_rule(module, CUSTOM_PREFIX)
    verdicts = re.search(r"^(findings|deny|violation|warn)\b", module.source, re.M)
    if rule is None:
        if verdicts:
            raise fail(verdicts, "a rule needs a METADATA block above its package")
    elif rule.subject not in _SUBJECTS:
        raise fail(package, f"custom.subject must be pod or node, not {rule.subject!r}")
    elif not re.search(r"^\s*findings\b", module.source, re.M):
        raise fail(package, "the rule defines no `findings`")
    return rule
