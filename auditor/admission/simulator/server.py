"""Which of the rendered policies a request would meet, and what they would answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from auditor.admission.instances import Instance, instances
from auditor.admission.render import policy_and_bindings
from auditor.admission.simulator.expressions import Cel, Json, Variables
from auditor.admission.simulator.requests import Request
from auditor.kube.names import NAMESPACE_NAME
from auditor.policy.config.model import Config
from auditor.util.errors import IncompleteError


class Evaluation(NamedTuple):
    """One policy, evaluated for one request."""

    rule: str
    # The pools for which it objects, each with its family or ''. None stands for no pool.
    objections: dict[str | None, str]
    denies: bool  # it objects, and the binding makes that a refusal


class Policy(NamedTuple):
    """A validating policy, and the specs of its bindings."""

    name: str
    spec: Json
    bindings: Sequence[Json]
    instance: Instance | None  # what it was rendered from, if it is known

    @property
    def rule(self) -> str:
        return self.instance.definition.rule if self.instance else self.name


def rendered(config: Config) -> Iterator[Policy]:
    """The policies of `admission --enforce` that can refuse a request."""
    for instance in instances(config):
        if instance.purpose == "deny" and instance.definition.validations:
            spec, *bindings = (o["spec"] for o in policy_and_bindings(instance, enforce=True))
            yield Policy(instance.name, spec, bindings, instance)


@dataclass(frozen=True)
class _Policy:
    name: str
    match: Json
    bindings: Sequence[Json]
    conditions: Sequence[str]
    variables: Variables
    validations: Sequence[tuple[str, str]]  # each with the variable that has its pools, or ''


class Server:
    """Admission on an API server that has these policies."""

    def __init__(self, cel: Cel, policies: Iterable[Policy]) -> None:
        self._cel = cel
        # By operation, resource and rule; those that join nodes apart from the rest.
        self._policies: dict[tuple[str, str, str, bool], list[_Policy]] = defaultdict(list)
        self._rules: dict[str, None] = {}
        for given in policies:
            spec, instance, match = given.spec, given.instance, given.spec["matchConstraints"]
            checks = [validation["expression"] for validation in spec.get("validations", ())]
            pools = [v.pools for v in instance.definition.validations] if instance else []
            policy = _Policy(
                given.name,
                match,
                given.bindings,
                [condition["expression"] for condition in spec.get("matchConditions", ())],
                cel.declare(spec.get("variables", []), instance.tables if instance else {}),
                list(zip_longest(checks, pools, fillvalue="")),
            )
            self._rules[given.rule] = None
            for rule in match["resourceRules"]:
                for operation in rule["operations"]:
                    for resource in rule["resources"]:
                        key = operation, resource, given.rule, "paramKind" in spec
                        self._policies[key].append(policy)

    def review(self, request: Request, rules: Iterable[str]) -> Iterator[Evaluation]:
        """Each policy of these rules that the request meets. Run one review at a time.

        A policy that joins nodes gets only those that the request names: no other passes its match
        conditions.
        """
        scope: list[Json | None] = [None, *request.nodes]
        for node in scope:
            begun = False
            for rule in rules:
                key = request.operation, request.resource, rule, node is not None
                for policy in self._policies.get(key, ()):
                    binding = _binding(policy, request, node)
                    if binding is None:
                        continue
                    if not begun:
                        self._cel.begin(request.data() | {"params": node})
                        begun = True
                    found = self._objections(policy)
                    yield Evaluation(
                        rule, found, bool(found) and "Deny" in binding["validationActions"]
                    )

    def refuses(self, request: Request) -> bool:
        return any(self.refusals(request))

    def refusals(self, request: Request) -> Iterator[Evaluation]:
        return (evaluation for evaluation in self.review(request, self._rules) if evaluation.denies)

    def _objections(self, policy: _Policy) -> dict[str | None, str]:
        cel = self._cel
        found: dict[str | None, str] = {}
        try:
            if all(cel.holds(condition, {}) for condition in policy.conditions):
                for expression, name in policy.validations:
                    if not cel.holds(expression, policy.variables):
                        pools = cel.value(name, policy.variables) if name else ()
                        found |= {p["name"]: p["family"] for p in pools} or {None: ""}
        except RuntimeError as error:
            raise IncompleteError(f"CEL of {policy.name} failed: {error}") from None
        return found


def _binding(policy: _Policy, request: Request, node: Json | None) -> Json | None:
    """A binding through which the policy applies."""
    for binding in policy.bindings if _matches(policy.match, request) else ():
        nodes = binding.get("paramRef", {}).get("selector")
        if _matches(binding.get("matchResources"), request) and (
            not node or _selects(nodes, node["metadata"]["labels"])
        ):
            return binding
    return None


def _matches(match: Json | None, request: Request) -> bool:
    """The old or the new object may match. Of a namespace's labels, only its name is known."""
    if not match:
        return True
    objects = (obj["metadata"]["labels"] for obj in (request.object, request.old_object) if obj)
    return any(_selects(match.get("objectSelector"), labels) for labels in objects) and _selects(
        match.get("namespaceSelector"), {NAMESPACE_NAME: request.namespace}
    )


def _selects(selector: Json | None, labels: Json) -> bool:
    for expression in selector.get("matchExpressions", ()) if selector else ():
        has = expression["key"] in labels and (
            not expression.get("values") or labels[expression["key"]] in expression["values"]
        )
        if has != (expression["operator"] in ("In", "Exists")):
            return False
    return not selector or selector.get("matchLabels", {}).items() <= labels.items()
