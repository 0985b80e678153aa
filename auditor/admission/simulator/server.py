"""Which of the rendered policies a request would meet, and what they would answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from auditor.admission.instances import instances
from auditor.admission.render import policy_and_bindings
from auditor.admission.simulator.expressions import Cel, Json, Variables
from auditor.admission.simulator.requests import Request
from auditor.policy.config.model import Config
from auditor.util.errors import IncompleteError


class Evaluation(NamedTuple):
    """One policy, evaluated for one request."""

    rule: str
    # The pools for which it objects, each with its family or ''. None stands for no pool.
    objections: dict[str | None, str]
    denies: bool  # it objects, and the binding makes that a refusal


@dataclass(frozen=True)
class _Policy:
    name: str
    rule: str
    selector: Sequence[Json]
    bindings: Sequence[Json]
    conditions: Sequence[str]
    variables: Variables
    validations: Sequence[tuple[str, str]]  # each with the variable that has its pools, or ''


class Server:
    """Admission on an API server that has the policies of `admission --enforce`."""

    def __init__(self, cel: Cel, config: Config, today: date) -> None:
        self._cel = cel
        # By operation, resource and rule; those that join nodes apart from the rest.
        self._policies: dict[tuple[str, str, str, bool], list[_Policy]] = defaultdict(list)
        self._rules: dict[str, None] = {}
        for instance in (
            one
            for one in instances(config, today)
            if one.purpose == "deny" and one.definition.validations
        ):
            spec, *bindings = (o["spec"] for o in policy_and_bindings(instance, enforce=True))
            match = spec["matchConstraints"]
            written = zip(spec["validations"], instance.definition.validations, strict=True)
            policy = _Policy(
                instance.name,
                instance.definition.rule,
                _expressions(match.get("objectSelector")),
                bindings,
                [condition["expression"] for condition in spec.get("matchConditions", ())],
                cel.declare(spec.get("variables", []), instance.tables),
                [(rendered["expression"], defined.pools) for rendered, defined in written],
            )
            self._rules[policy.rule] = None
            for rule in match["resourceRules"]:
                for operation in rule["operations"]:
                    for resource in rule["resources"]:
                        key = operation, resource, policy.rule, "paramKind" in spec
                        self._policies[key].append(policy)

    def review(self, request: Request, rules: Iterable[str]) -> Iterator[Evaluation]:
        """Each policy of these rules that the request meets. Run one review at a time.

        A policy that joins nodes gets only those that the request names: no other passes its match
        conditions.
        """
        scope: list[Json | None] = [None, *request.nodes]
        labels = [o["metadata"]["labels"] for o in (request.object, request.old_object) if o]
        for node in scope:
            begun = False
            for rule in rules:
                key = request.operation, request.resource, rule, node is not None
                for policy in self._policies.get(key, ()):
                    binding = _binding(policy, labels, node)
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
        return any(evaluation.denies for evaluation in self.review(request, self._rules))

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


def _binding(policy: _Policy, labels: Sequence[Json], node: Json | None) -> Json | None:
    """A binding through which the policy applies. Either the old or the new object may match."""
    if policy.selector and not any(_selects(policy.selector, label) for label in labels):
        return None
    for binding in policy.bindings:
        own = "matchResources" in binding and _expressions(
            binding["matchResources"]["objectSelector"]
        )
        if own and not any(_selects(own, label) for label in labels):
            continue
        if not node or _selects(
            _expressions(binding["paramRef"]["selector"]), node["metadata"]["labels"]
        ):
            return binding
    return None


def _expressions(selector: Json | None) -> Sequence[Json]:
    return selector["matchExpressions"] if selector else ()


def _selects(expressions: Sequence[Json], labels: Json) -> bool:
    for expression in expressions:
        has = expression["key"] in labels and (
            "values" not in expression or labels[expression["key"]] in expression["values"]
        )
        if has != (expression["operator"] in ("In", "Exists")):
            return False
    return True
