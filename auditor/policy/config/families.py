"""The checks that keep a family's tenants apart from each other, and from the other pools."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec import structs

from auditor.kube.selectors import Requirement
from auditor.kube.taints import Taint, TaintPattern
from auditor.policy.config.exemptions import SYSTEM_NAMESPACE
from auditor.policy.config.model import ANY, Pool, value_in
from auditor.policy.config.schema import PoolEntry
from auditor.policy.config.structure import Mistake, Path
from auditor.util import globs

_ONE = "so two tenants could count as one"


def check_placeholders(entry: PoolEntry, path: Path) -> None:
    for text, place, allowed in _texts(entry):
        rest = text.replace(ANY, "", 1)
        if ANY in text and not entry.for_each:
            problem = f"{ANY} needs forEach: the node label that has one value for each tenant"
        elif ANY in text and not allowed:
            problem = f"{ANY} works in name, taints, namespaces, serviceAccounts, and the values "
            problem += "that podSelector requires"
        elif any(part.count(ANY) > 1 for part in (text.split("/") if allowed else [text])):
            problem = f"use {ANY} only once here"
        elif "{" in rest.replace(ANY, "") or "}" in rest.replace(ANY, ""):
            problem = f"{text!r}: the only placeholder is {ANY}"
        else:
            continue
        raise Mistake((*path, *place), problem)


def _texts(entry: PoolEntry) -> Iterator[tuple[str, Path, bool]]:
    """Each text, its place, and whether a tenant's value may stand in it."""
    yield entry.name, ("name",), True
    yield entry.for_each, ("forEach",), False
    for index, item in enumerate(entry.taints):
        taint = Taint.parse(item) if isinstance(item, str) else item
        yield from ((text, ("taints", index), True) for text in (taint.key, taint.value))
    for key, names in (
        ("namespaces", entry.namespaces),
        ("serviceAccounts", entry.service_accounts),
    ):
        yield from ((name, (key, index), True) for index, name in enumerate(names))
    for key, selector in (
        ("nodeSelector", entry.node_selector),
        ("podSelector", entry.pod_selector),
    ):
        for label, value in (selector.match_labels or {}).items():
            yield label, (key, "matchLabels", label), False
            yield value, (key, "matchLabels", label), key == "podSelector"
        for index, expression in enumerate(selector.match_expressions or ()):
            place = key, "matchExpressions", index
            yield expression.key, place, False
            for value in expression.values or ():
                yield value, place, key == "podSelector" and expression.operator == "In"


def check_family(family: Pool, path: Path) -> None:
    if ANY not in family.name:
        raise Mistake((*path, "name"), f"it lacks {ANY}, {_ONE}. Write {family.name}-{ANY}")
    if not any(ANY in str(taint) for taint in family.taints):
        example = f"{family.for_each}={ANY}:NoSchedule"
        raise Mistake((*path, "taints"), f"each tenant needs a taint of its own, as in {example}")
    for index, taint in enumerate(family.taints):
        if taint.key == ANY:
            problem = f"every key would name a tenant: add a prefix, as in example.com/{ANY}"
            raise Mistake((*path, "taints", index), problem)
    check_apart([(namespace,) for namespace in family.namespaces], (*path, "namespaces"))
    check_apart(
        [account.split("/") for account in family.service_accounts], (*path, "serviceAccounts")
    )
    for requirement in family.pod_selector:
        check_apart([(value,) for value in requirement.values], (*path, "podSelector"))
    listed = any(tenant.operator == "In" for tenant in family.tenants)
    if family.confine and not (family.pod_selector or listed) and _takes_in_system(family):
        raise Mistake(
            (*path, "confine"),
            f"{SYSTEM_NAMESPACE} would be a tenant's, and confined. Give the namespaces a "
            f"prefix, as in team-{ANY}, or list the tenants in nodeSelector",
        )


def _takes_in_system(family: Pool) -> bool:
    """Whether a tenant's value would stand for any of its namespace, or of its accounts."""

    def covers(pattern: str) -> bool:
        if ANY in pattern:
            return family.takes(value_in(pattern, SYSTEM_NAMESPACE))
        return globs.matches(SYSTEM_NAMESPACE, pattern)

    accounts = [account.split("/") for account in family.service_accounts]
    spaces = [space for space, name in accounts if ANY in space + name]
    if ANY not in "".join([*family.namespaces, *spaces, *(name for _, name in accounts)]):
        return False
    return all(any(map(covers, patterns)) for patterns in (family.namespaces, spaces) if patterns)


def check_unguarded(family: Pool, pattern: TaintPattern, key: str, path: Path) -> None:
    """An entry of `taints.open` can set one tenant aside by its name. No other may touch one."""
    for taint in (taint for taint in family.taints if pattern.effect in ("", taint.effect)):
        pairs = (
            (pattern.key, taint.key),
            ("*" if pattern.value is None else pattern.value, taint.value),
        )
        literal = not any(ANY in text and globs.is_glob(glob) for glob, text in pairs)
        if all(could_name(family, *pair) for pair in pairs) and not (literal and key == "open"):
            cure = "list each value" if key == "open" else "narrow it"
            problem = f"it matches taints that guard tenants of {family.name}: {cure}"
            raise Mistake(path, f"{problem}, or leave them out in the family's nodeSelector")


def could_name(family: Pool, glob: str, pattern: str) -> bool:
    """Whether the glob matches the pattern, with the value of some tenant in it."""
    fixed = re.split(r"[*?]", glob)
    if ANY not in pattern:
        return globs.matches(pattern, glob)
    if len(fixed) == 1:
        return family.takes(value_in(pattern, glob))
    for listed in (requirement for requirement in family.tenants if requirement.operator == "In"):
        return any(globs.matches(pattern.replace(ANY, value), glob) for value in listed.values)
    return may_meet(f"{fixed[0]}{ANY}{fixed[-1]}", pattern)


def check_apart(names: Sequence[Sequence[str]], path: Path) -> None:
    """No name may belong to two values. Each is given as its parts between slashes."""
    own = [(index, parts) for index, parts in enumerate(names) if ANY in "".join(parts)]
    for index, parts in own:
        if any(ANY in part and globs.is_glob(part) for part in parts):
            raise Mistake(
                (*path, index),
                f"a glob beside {ANY} also matches the names of a tenant with a longer value, "
                f"{_ONE}. List each name, as in [{ANY}-dev, {ANY}-prod]",
            )
    for (_, one), (index, other) in combinations(own, 2):
        pairs = list(zip(one, other, strict=True))
        if all(may_meet(*pair) for pair in pairs) and not any(
            a == b and ANY in a for a, b in pairs
        ):
            raise Mistake(
                (*path, index),
                f"{'/'.join(other)} can be another tenant's {'/'.join(one)}, {_ONE}. Give each "
                f"an ending of its own, as in [{ANY}-dev, {ANY}-prod]",
            )


def may_meet(one: str, other: str) -> bool:
    """Whether some name could match both. A glob is taken to match any."""
    if globs.is_glob(one + other):
        return True
    if ANY not in one or ANY not in other:
        return one == other or (value_in(one, other), value_in(other, one)) != (None, None)
    (start, _, end), (other_start, _, other_end) = one.partition(ANY), other.partition(ANY)
    return (start.startswith(other_start) or other_start.startswith(start)) and (
        end.endswith(other_end) or other_end.endswith(end)
    )


def beside(family: Pool, others: Sequence[Pool], open_: Sequence[TaintPattern], path: Path) -> Pool:
    """The family without the values whose taints are another pool's, or open to all."""
    plain = [pool for pool in others if not pool.for_each]
    named = [(t.key, t.value) for pool in plain for t in pool.taints]
    named += [(taint_pattern.key, taint_pattern.value or "") for taint_pattern in open_]
    taken = {
        value
        for key, text in named
        for value in family.values_in(key, text)
        for taints in [family.member(value).taints]
        if any({*taints} <= {*pool.taints} for pool in plain)
        or all(any(taint_pattern.matches(taint) for taint_pattern in open_) for taint in taints)
    }
    if family.name == ANY and family.takes(""):
        taken.add("")  # its pool would have no name
    if taken:
        without = Requirement(family.for_each, "NotIn", tuple(sorted(taken)))
        family = structs.replace(family, tenants=(*family.tenants, without))
    for other in others:
        value = value_in(family.name, other.name)
        if may_meet(family.name, other.name) if other.for_each else family.takes(value):
            raise Mistake(
                (*path, "name"),
                f"one of its pools could have the name of pool {other.name}, {_ONE}. Rename either",
            )
    return family
