"""The admission policies and bindings for a config."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from auditor.admission.definitions import Definition, definitions, fill, variables_for
from auditor.admission.values import ExemptionValues, general_values, pool_values
from auditor.config.exemptions import BLANKET_RULE
from auditor.config.model import Config, Pool
from auditor.errors import InputError
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.kube.selectors import Selector

Json = dict[str, Any]
PREFIX = "taint-auditor."
MANAGED_BY = {"app.kubernetes.io/managed-by": "taint-auditor"}
POOL_LABEL = "taint-auditor/pool"
_GROUP = "admissionregistration.k8s.io"


@dataclass(frozen=True)
class Instance:
    """A definition, for one pool or for all."""

    definition: Definition
    pool: Pool | None
    values: dict[str, str]

    @property
    def name(self) -> str:
        return f"{PREFIX}{self.pool.name + '.' if self.pool else ''}{self.definition.name}"

    @property
    def conditions(self) -> dict[str, str]:
        return {
            name: fill(text, self.values) for name, text in self.definition.match_conditions.items()
        }


def instances(config: Config, today: date) -> Iterator[Instance]:
    general, exemptions = general_values(config), config.exemptions_on(today)
    exempted = ExemptionValues(exemptions, config)
    accepts_blanket = not config.enabled(BLANKET_RULE) or any(
        each.lifts(BLANKET_RULE, None) for each in exemptions
    )
    for pool in (None, *config.pools):
        values = general | (pool_values(pool, config) if pool else {})
        for definition in definitions():
            if definition.per_pool != (pool is not None) or not config.enabled(definition.rule):
                continue
            if pool and definition.on_relabel and not pool.pod_selector:
                continue  # a pod's namespace and service account cannot change
            if pool and definition.only_confining and not pool.confine:
                continue
            if definition.only_with_accepted_blanket and not accepts_blanket:
                continue
            rule = definition.rule or "node-missing-taint"
            exempt = exempted.of(rule, pool)
            yield Instance(definition, pool, values | exempt)


def validating(config: Config, today: date, *, enforce: bool) -> list[Json]:
    found = (each for each in instances(config, today) if each.definition.validations)
    return [obj for each in found for obj in policy_and_bindings(each, config, enforce=enforce)]


def mutating(config: Config, today: date, minor: int) -> list[Json]:
    if minor < 32:
        raise InputError("--mutate needs Kubernetes 1.32 or newer")
    version = "v1alpha1" if minor < 34 else "v1beta1" if minor < 36 else "v1"
    found = (each for each in instances(config, today) if each.definition.mutations)
    return [obj for each in found for obj in _mutating(each, version)]


def policy_and_bindings(each: Instance, config: Config, *, enforce: bool) -> Iterator[Json]:
    definition, pool = each.definition, each.pool
    deny = enforce and not definition.warn_only
    validations = [
        {"expression": fill(one.expression, each.values), "message": fill(one.message, each.values)}
        for one in definition.validations
    ]
    # Under Fail, an error in a policy denies the request even if its binding only warns.
    spec = _spec(each, "Fail" if deny else "Ignore", [one["expression"] for one in validations])
    binding: Json = {
        "policyName": each.name,
        "validationActions": ["Deny" if deny else "Warn", "Audit"],
    }
    joins = ("always", "byPinning") if config.admission.pinning == "pool" else ("always",)
    if pool and definition.joins_nodes in joins:
        spec["paramKind"] = {"apiVersion": "v1", "kind": "Node"}
        binding["paramRef"] = {
            "selector": _selector(pool.node_selector),
            "parameterNotFoundAction": "Allow",
        }
    yield _object(
        "v1", "ValidatingAdmissionPolicy", each.name, each, spec | {"validations": validations}
    )

    # An objectSelector matches if the old or the new object does. With the pool's selector on the
    # policy and a negated requirement on a binding, both match only when that label flips.
    bindings = {each.name: binding}
    if pool and definition.on_relabel:
        bindings = {
            f"{each.name}-{number}": binding
            | {
                "matchResources": {
                    "matchPolicy": "Equivalent",
                    "objectSelector": _selector((one.negated(),)),
                }
            }
            for number, one in enumerate(pool.pod_selector, 1)
        }
    for name, spec in bindings.items():
        yield _object("v1", "ValidatingAdmissionPolicyBinding", name, each, spec)


def _mutating(each: Instance, version: str) -> Iterator[Json]:
    expressions = [fill(text, each.values) for text in each.definition.mutations]
    spec = _spec(each, "Ignore", expressions) | {
        "reinvocationPolicy": "IfNeeded",
        "mutations": [
            {"patchType": "JSONPatch", "jsonPatch": {"expression": e}} for e in expressions
        ],
    }
    yield _object(version, "MutatingAdmissionPolicy", each.name, each, spec)
    yield _object(
        version, "MutatingAdmissionPolicyBinding", each.name, each, {"policyName": each.name}
    )


def _spec(each: Instance, failure_policy: str, expressions: list[str]) -> Json:
    definition, pool = each.definition, each.pool
    match: Json = {"matchPolicy": "Equivalent", "resourceRules": _resource_rules(definition)}
    if pool and "nodes" in definition.resources:
        match["objectSelector"] = _selector(pool.node_selector)
    elif pool and pool.pod_selector and (definition.on_relabel or definition.mutations):
        match["objectSelector"] = _selector(pool.pod_selector)
    elif definition.object_selector:
        match["objectSelector"] = _selector(definition.object_selector)
    named = {
        "matchConditions": each.conditions,
        "variables": variables_for(definition, expressions, each.values),
    }
    return {"failurePolicy": failure_policy, "matchConstraints": match} | {
        key: [{"name": name, "expression": text} for name, text in parts.items()]
        for key, parts in named.items()
        if parts
    }


def _resource_rules(definition: Definition) -> list[Json]:
    groups = defaultdict(list, {"": [name for name in definition.resources if name != "workloads"]})
    for version, resource, _ in (
        WORKLOAD_KINDS.values() if "workloads" in definition.resources else ()
    ):
        groups[version.rpartition("/")[0]].append(resource)
    return [
        {
            "apiGroups": [group],
            "apiVersions": ["v1"],
            "operations": definition.operations,
            "resources": resources,
            "scope": "*",
        }
        for group, resources in groups.items()
    ]


def _selector(selector: Selector) -> Json:
    return {"matchExpressions": [each.to_json() for each in selector]}


def _object(version: str, kind: str, name: str, each: Instance, spec: Json) -> Json:
    labels = MANAGED_BY | ({POOL_LABEL: each.pool.name} if each.pool else {})
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": f"{_GROUP}/{version}", "kind": kind, "metadata": metadata, "spec": spec}
