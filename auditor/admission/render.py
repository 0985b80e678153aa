"""The admission policies and bindings for a config."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from auditor.admission.definitions import Definition, replace_variables
from auditor.admission.instances import Instance, Purpose, instances
from auditor.admission.joins import Join, join_of
from auditor.inventory.kinds.admission import (
    CLUSTER_ANNOTATION,
    DIGEST_ANNOTATION,
    POOLS_ANNOTATION,
)
from auditor.kube.refs import WORKLOAD_KINDS
from auditor.kube.selectors import Selector
from auditor.policy.config.model import Config
from auditor.policy.config.written import digest

Json = dict[str, Any]
MANAGED_BY = {"app.kubernetes.io/managed-by": "taint-auditor"}
OWN_LABEL = {"taint-auditor/managed": "true"}  # A reconciler may rewrite the one above.
GROUP = "admissionregistration.k8s.io"
MUTATING_SINCE = {"v1": 36, "v1beta1": 34, "v1alpha1": 32}  # minor versions of Kubernetes


def validating(config: Config, *, enforce: bool) -> list[Json]:
    found = (policy for policy in instances(config) if policy.definition.validations)
    objects = (obj for policy in found for obj in policy_and_bindings(policy, enforce=enforce))
    return _annotated(objects, config)


def mutating(config: Config, version: str, purpose: Purpose) -> list[Json]:
    found = (policy for policy in instances(config) if policy.purpose == purpose)
    return _annotated((obj for policy in found for obj in mutation(policy, version)), config)


def _annotated(objects: Iterable[Json], config: Config) -> list[Json]:
    about = {DIGEST_ANNOTATION: digest(config)}
    about |= {CLUSTER_ANNOTATION: config.scope.cluster} if config.scope else {}
    for obj in (listed := list(objects)):
        obj["metadata"]["annotations"] = obj["metadata"].get("annotations", {}) | about
    return listed


def mutating_version(minor: int) -> str | None:
    return next((version for version, since in MUTATING_SINCE.items() if minor >= since), None)


def fact_key(name: str, validation: int) -> str:
    """In an audit log, the annotation has the policy's name and a slash before this."""
    return f"{name}-{validation}"


def policy_and_bindings(instance: Instance, *, enforce: bool) -> Iterator[Json]:
    definition = instance.definition
    deny = enforce and instance.purpose == "deny" and not definition.warn_only
    validations = [
        {
            "expression": _untyped(instance.fill(one.check)),
            "messageExpression": _untyped(instance.message(one)),
            "message": f"{definition.rule}: run taint-auditor rules {definition.rule}",
        }
        for one in definition.validations
    ]
    expressions = [one[key] for one in validations for key in ("expression", "messageExpression")]
    audited = [
        {"key": fact_key(name, index), "valueExpression": _untyped(expression)}
        for index, one in enumerate(definition.validations)
        for name, expression in instance.facts(one).items()
    ]
    expressions += (annotation["valueExpression"] for annotation in audited)
    join = join_of(instance) if definition.joins_nodes else Join(definition.object_selector, [])
    # Under Fail, an error in a policy denies the request even if its binding only warns.
    spec = _spec(instance, "Fail" if deny else "Ignore", join.objects, expressions)
    spec |= {"paramKind": {"apiVersion": "v1", "kind": "Node"}} if join.bindings else {}
    spec |= {"validations": validations, "auditAnnotations": audited}
    policy = _object("v1", "ValidatingAdmissionPolicy", instance.name, spec)
    guarded = (pool.name for pool in instance.pools if definition.per_pool)
    policy["metadata"]["annotations"] = {POOLS_ANNOTATION: " ".join(guarded)}
    yield policy

    plain = {
        "policyName": instance.name,
        "validationActions": ["Deny" if deny else "Warn", "Audit"],
    }
    for number, binding in enumerate(
        [plain | _joining(*pair) for pair in join.bindings] or [plain]
    ):
        name = f"{instance.name}-{number + 1}" if number else instance.name
        yield _object("v1", "ValidatingAdmissionPolicyBinding", name, binding)


def _joining(objects: Selector, nodes: Selector) -> Json:
    match = {"matchPolicy": "Equivalent", "objectSelector": _selector(objects)}
    return {"paramRef": {"selector": _selector(nodes), "parameterNotFoundAction": "Allow"}} | (
        {"matchResources": match} if objects else {}
    )


def mutation(policy: Instance, version: str) -> Iterator[Json]:
    # On Kubernetes 1.32, a mutating policy's `variables` are undefined at random.
    expressions = list(map(policy.inlined, policy.definition.mutations))
    spec = _spec(policy, "Ignore", (), []) | {
        "reinvocationPolicy": "IfNeeded",
        "mutations": [
            {"patchType": "JSONPatch", "jsonPatch": {"expression": e}} for e in expressions
        ],
    }
    yield _object(version, "MutatingAdmissionPolicy", policy.name, spec)
    yield _object(
        version, "MutatingAdmissionPolicyBinding", policy.name, {"policyName": policy.name}
    )


def _spec(policy: Instance, failure_policy: str, objects: Selector, expressions: list[str]) -> Json:
    match: Json = {"matchPolicy": "Equivalent", "resourceRules": _resource_rules(policy.definition)}
    match |= {"objectSelector": _selector(objects)} if objects else {}
    match |= {"namespaceSelector": _selector(policy.namespaces)} if policy.namespaces else {}
    variables = {name: _untyped(text) for name, text in policy.variables(expressions).items()}
    named = {"matchConditions": policy.conditions, "variables": variables}
    return {"failurePolicy": failure_policy, "matchConstraints": match} | {
        key: [{"name": name, "expression": text} for name, text in parts.items()]
        for key, parts in named.items()
        if parts
    }


def _untyped(expression: str) -> str:
    """The API server must not look up a variable's type while it serves a request.

    Before 1.36, all policies share one table of those types, without a lock. The server dies if a
    request reads the table while any policy is being compiled.
    """
    return replace_variables(expression, lambda name: f"dyn(variables).{name}")


def _resource_rules(definition: Definition) -> list[Json]:
    workloads = {name: version.rpartition("/")[0] for version, name, _ in WORKLOAD_KINDS.values()}
    groups = defaultdict(list)
    for written in definition.resources:
        for name in workloads if written == "workloads" else [written]:
            groups[workloads.get(name.partition("/")[0], "")].append(name)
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
    return (
        {"matchExpressions": [requirement.to_json() for requirement in selector]}
        if selector
        else {}
    )


def _object(version: str, kind: str, name: str, spec: Json) -> Json:
    metadata = {"name": name, "labels": MANAGED_BY | OWN_LABEL}
    return {"apiVersion": f"{GROUP}/{version}", "kind": kind, "metadata": metadata, "spec": spec}
