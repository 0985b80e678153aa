"""Reading a config file and checking that it makes sense."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path as FilePath

from msgspec import UNSET

from auditor.kube import names
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.kube.selectors import Requirement, Selector, from_labels
from auditor.kube.taints import Taint, TaintPattern
from auditor.policy.config import families
from auditor.policy.config.approvals import approvals_of
from auditor.policy.config.clusters import UNNAMED, for_cluster
from auditor.policy.config.model import ANY, DEFAULT_POOL, Config, Pool
from auditor.policy.config.schema import (
    Admission,
    ConfigFile,
    Exemption,
    Injection,
    LabelSelector,
    PoolEntry,
    Taints,
)
from auditor.policy.config.structure import Mistake, Path, convert
from auditor.policy.rules.catalog import CUSTOM_PREFIX, builtin
from auditor.policy.rules.names import ACCESS_RULE
from auditor.util import yamltree
from auditor.util.encoding import as_utf8
from auditor.util.errors import InputError
from auditor.util.limits import LARGEST_CONFIG, read_within
from auditor.util.words import suggest

DEFAULT_PATH = FilePath("taint-auditor.yaml")
_IMAGE_GLOB = r"[-A-Za-z0-9_.:/@+*?]+"
_EVERYONE = (
    "system:authenticated",
    "system:unauthenticated",
    "system:serviceaccounts",
    "system:serviceaccounts:kube-system",
    "system:nodes",
)
_WITHOUT_NAMESPACE = (
    "Node",
    "Pool",
    "Exemption",
    "Approval",
    "AdmissionMirror",
    "MutatingAdmissionPolicy",
    "ComputeClass",
    "TerraformResource",
    "NodePool",
    "ClusterConfig",
    "InitConfiguration",
    "JoinConfiguration",
)


def config_file(given: FilePath | None) -> FilePath | None:
    """None if there is none."""
    return given or (DEFAULT_PATH if DEFAULT_PATH.exists() else None)


def load_config(
    path: FilePath | None, custom_rules: Collection[str] | None = None, cluster: str = UNNAMED
) -> Config:
    """The config at `path`, else ./taint-auditor.yaml, else the default.

    Names of custom rules are checked only when `custom_rules` is given.
    """
    if (path := config_file(path)) is None:
        return Config()
    try:
        return parse_config(read_within(path, LARGEST_CONFIG), custom_rules, cluster)
    except OSError as error:
        raise InputError(f"config {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"config {path}: {error}") from None


def parse_config(
    data: bytes, custom_rules: Collection[str] | None = None, cluster: str = UNNAMED
) -> Config:
    trees = list(yamltree.documents(bytes(as_utf8(data)), strict=True))
    if len(trees) != 1:
        raise InputError(f"expected one YAML document, found {len(trees)}")
    try:
        build = partial(_build, custom_rules=custom_rules)
        return for_cluster(convert(trees[0]), cluster, build, _could_name_any)
    except Mistake as mistake:
        raise mistake.as_error(trees[0]) from None


def _build(file: ConfigFile, custom_rules: Collection[str] | None) -> Config:
    known = [rule.name for rule in builtin().rules] + list(custom_rules or ())

    def check_rule(name: str, path: Path) -> None:
        if name not in known and not (custom_rules is None and name.startswith(CUSTOM_PREFIX)):
            raise Mistake(path, f"unknown rule {name!r}. {suggest(name, known)}")

    pools = {DEFAULT_POOL.name: DEFAULT_POOL} if file.pools is None else {}
    for index, entry in enumerate(file.pools or ()):
        if entry.name in pools:
            raise Mistake(("pools", index, "name"), f"there is already a pool {entry.name!r}")
        pools[entry.name] = _pool(entry, ("pools", index))
    taints, admission = file.taints or Taints(), file.admission or Admission()
    open_, transient = (
        _patterns(taints.open, "open", pools),
        _patterns(taints.transient, "transient", pools),
    )
    for index, pool in enumerate(list(pools.values())):
        if pool.for_each:
            others = [other for other in pools.values() if other is not pool]
            pools[pool.name] = families.beside(pool, others, open_, ("pools", index))
    _check_break_glass(admission)
    if file.owner_label and (problem := names.label_problem(file.owner_label)):
        raise Mistake(("ownerLabel",), f"give a label's key alone. {problem}")
    for index, exemption in enumerate(file.exemptions or ()):
        for position, rule in enumerate(exemption.rules):
            check_rule(rule, ("exemptions", index, "rules", position))
        _check_exemption(exemption, pools, ("exemptions", index))
    for index, accepted in enumerate(file.pod_security or ()):
        for position, glob in enumerate(accepted.namespaces):
            _check_namespace(glob, ("podSecurity", index, "namespaces", position))
        if not accepted.reason.strip():
            raise Mistake(("podSecurity", index, "reason"), "must not be empty")
    for rule in file.rules or ():
        check_rule(rule, ("rules", rule))
    return Config(
        pools=tuple(pools.values()),
        exemptions=file.exemptions or (),
        rules=file.rules or {},
        system_exemption=file.system_exemption,
        admission=admission,
        injection=file.injection or Injection(),
        open_taints=open_,
        transient_taints=transient,
        owner_label=file.owner_label,
        access=approvals_of(file.pools or ()),
        pod_security=file.pod_security or (),
        draft=file.draft,
    )


def _example(text: str) -> str:
    """A family's text as one tenant would have it, so that its syntax can be checked."""
    return text.replace(ANY, "x")


def _pool(entry: PoolEntry, path: Path) -> Pool:
    families.check_placeholders(entry, path)
    if len(entry.name) > 63 or not re.fullmatch(names.DNS_LABEL, _example(entry.name)):
        raise Mistake((*path, "name"), "use at most 63 lower-case letters, digits and '-'")
    for index, namespace in enumerate(entry.namespaces):
        _check_namespace(namespace, (*path, "namespaces", index))
    for index, account in enumerate(entry.service_accounts):
        if not re.fullmatch(names.ACCOUNT_GLOB, _example(account)):
            raise Mistake((*path, "serviceAccounts", index), f"write {account!r} as NAMESPACE/NAME")
    for index, agent in enumerate(entry.agents):
        if not re.fullmatch(names.AGENT, agent):
            raise Mistake(
                (*path, "agents", index), f"write {agent!r} as NAMESPACE/NAME, with no glob"
            )
    nodes, label = _selector(entry.node_selector, (*path, "nodeSelector")), entry.for_each
    tenants = tuple(requirement for requirement in nodes if requirement.key == label)
    if label:
        if problem := names.label_problem(label):
            raise Mistake((*path, "forEach"), f"give a label's key alone. {problem}")
        if any(requirement.operator == "DoesNotExist" for requirement in tenants):
            raise Mistake((*path, "nodeSelector"), f"no node with the label {label} would be left")
        nodes = (Requirement(label, "In", (ANY,)), *(r for r in nodes if r.key != label))
    pool = Pool(
        name=entry.name,
        node_selector=nodes,
        taints=_taints(entry, (*path, "taints")),
        pod_selector=_selector(entry.pod_selector, (*path, "podSelector")),
        namespaces=entry.namespaces,
        service_accounts=entry.service_accounts,
        confine=None if entry.confine is UNSET else entry.confine,
        allow_empty=entry.allow_empty,
        severity=entry.severity,
        admission=entry.admission,
        for_each=label,
        tenants=tenants,
        agents=entry.agents,
    )
    if not pool.node_selector:
        raise Mistake(
            (*path, "nodeSelector"),
            "say which nodes are in the pool: an empty selector would select every node",
        )
    if not (pool.pod_selector or pool.namespaces or pool.service_accounts):
        raise Mistake(path, "say who is authorized: set podSelector, namespaces or serviceAccounts")
    if label:
        families.check_family(pool, path)
    return pool


def _patterns(
    texts: Sequence[str], key: str, pools: Mapping[str, Pool]
) -> tuple[TaintPattern, ...]:
    patterns = tuple(map(TaintPattern.parse, texts))
    for index, pattern in enumerate(patterns):
        if problem := pattern.problem():
            raise Mistake(("taints", key, index), problem)
        for pool in pools.values():
            if any(map(pattern.matches, pool.taints)):
                problem = (
                    f"it matches a taint that guards pool {pool.name}: narrow it, or remove it"
                )
                raise Mistake(("taints", key, index), problem)
            if pool.for_each:
                families.check_unguarded(pool, pattern, key, ("taints", key, index))
    return patterns


def _check_break_glass(admission: Admission) -> None:
    for key in ("groups", "users"):
        for index, name in enumerate(getattr(admission.break_glass, key)):
            place = ("admission", "breakGlass", key, index)
            if name in _EVERYONE:
                raise Mistake(place, f"{name} would switch enforcement off: name who is on call")
            if "*" in name:
                raise Mistake(place, "give a whole name: globs do not work here")


def _taints(entry: PoolEntry, path: Path) -> tuple[Taint, ...]:
    taints: list[Taint] = []
    for index, item in enumerate(entry.taints):
        taint = (
            Taint.parse(item) if isinstance(item, str) else Taint(item.key, item.value, item.effect)
        )
        if problem := Taint(_example(taint.key), _example(taint.value), taint.effect).problem():
            raise Mistake((*path, index), problem)
        if not taint.hard:
            raise Mistake(
                (*path, index), f"{taint.effect} keeps nobody out: use NoSchedule or NoExecute"
            )
        if not taint.lasting:
            raise Mistake(
                (*path, index), f"{taint} is a temporary taint, so it cannot guard a pool"
            )
        if any((other.key, other.effect) == (taint.key, taint.effect) for other in taints):
            raise Mistake((*path, index), "a node cannot have two taints with one key and effect")
        taints.append(taint)
    return tuple(taints)


def _selector(written: LabelSelector, path: Path) -> Selector:
    placed: list[tuple[Requirement, Path]] = [
        (label, (*path, "matchLabels", label.key))
        for label in from_labels(written.match_labels or {})
    ]
    for index, expression in enumerate(written.match_expressions or ()):
        requirement = Requirement(expression.key, expression.operator, expression.values or ())
        placed.append((requirement, (*path, "matchExpressions", index)))
    for requirement, place in placed:
        if problem := names.label_problem(requirement.key, *map(_example, requirement.values)):
            raise Mistake(place, problem)
        if bool(requirement.values) != (requirement.operator in ("In", "NotIn")):
            need = "takes no" if requirement.values else "needs"
            raise Mistake(place, f"{requirement.operator} {need} values")
    return tuple(requirement for requirement, _ in placed)


def _check_namespace(glob: str, path: Path) -> None:
    if not re.fullmatch(names.NAMESPACE_GLOB, _example(glob)):
        raise Mistake(
            path, f"{glob!r} is not a namespace name: use lower case, digits, '-', '*' and '?'"
        )


def _check_exemption(exemption: Exemption, pools: Mapping[str, Pool], path: Path) -> None:
    if ACCESS_RULE in exemption.rules:
        problem = f"{ACCESS_RULE} takes no exemption: approve the subject in the pool's access"
        raise Mistake((*path, "rules"), problem)
    if ANY in exemption.target and exemption.kind != "Pool":
        raise Mistake(path, f"{ANY} does not work in an exemption's names: use a glob")
    for kind in ("Pod", *WORKLOAD_KINDS, *_WITHOUT_NAMESPACE):
        if exemption.kind != kind and exemption.kind.lower() in (kind.lower(), f"{kind.lower()}s"):
            raise Mistake(
                (*path, "kind"), f"unknown kind {exemption.kind!r}. Did you mean {kind!r}?"
            )
    if exemption.kind in _WITHOUT_NAMESPACE:
        if exemption.namespace or not exemption.name:
            raise Mistake(
                path, f"an exemption for kind {exemption.kind} needs a name, and no namespace"
            )
    elif not exemption.namespace:
        raise Mistake(
            path, "the key 'namespace' is required (for a node, give kind: Node and name)"
        )
    else:
        _check_namespace(exemption.namespace, (*path, "namespace"))
    if "/" in exemption.service_account:
        raise Mistake(
            (*path, "serviceAccount"), "give the name alone; the namespace has its own key"
        )
    if exemption.images and exemption.kind in _WITHOUT_NAMESPACE:
        raise Mistake((*path, "images"), f"kind {exemption.kind} has no containers")
    for index, image in enumerate(exemption.images):
        if not re.fullmatch(_IMAGE_GLOB, image):
            problem = (
                f"{image!r} is not an image name: give one in each entry, with '*' and '?' as globs"
            )
            raise Mistake((*path, "images", index), problem)
    if not exemption.reason.strip():
        raise Mistake((*path, "reason"), "must not be empty")
    for index, name in enumerate(exemption.pools):
        if not any(_could_name(name, pool) for pool in pools.values()):
            raise Mistake((*path, "pools", index), f"unknown pool {name!r}. {suggest(name, pools)}")


def _could_name_any(glob: str, config: Config) -> bool:
    return any(_could_name(glob, pool) for pool in config.pools)


def _could_name(glob: str, pool: Pool) -> bool:
    """Whether it names the pool, or some member that a family may come to have."""
    return pool.is_named(glob) or (
        bool(pool.for_each) and families.could_name(pool, glob, pool.name)
    )
