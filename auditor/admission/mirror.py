"""Running the admission policies' own expressions on a scan's questions."""

from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import Any

from auditor.admission.definitions import variables_for
from auditor.admission.render import Instance, instances
from auditor.config.model import Config
from auditor.errors import IncompleteError
from auditor.shapes.sheet import Question

Json = dict[str, Any]
# The rules with a mirror, by the subject of their Rego.
_RULES = {
    "pod": "blanket-toleration",
    "pod-pool": "unauthorized-toleration",
    "pod-node-pool": "unauthorized-pod",
    "node-pool": "node-missing-taint",
}
_NODE_NAME = "node"


class Mirror:
    def __init__(self, config: Config, today: date) -> None:
        try:
            from cel_expr_python import cel
            from cel_expr_python.ext import ext_optional, ext_strings
        except ImportError as error:
            raise IncompleteError(f"the CEL runtime cannot load: {error}") from None
        names = ("object", "oldObject", "request", "params", "variables")
        environment = cel.NewEnv(
            variables=dict.fromkeys(names, cel.Type.DYN),
            extensions=[ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        )
        self._error_type = cel.Type.ERROR
        self._compile = cache(environment.compile)
        self._programs = {
            (each.definition.rule, each.pool): (
                each,
                variables_for(each.definition, ["variables.violation"], each.values),
            )
            for each in instances(config, today)
            if "violation" in each.definition.variables
        }

    def verdicts(self, question: Question) -> Iterator[tuple[str, bool]]:
        """Whether the object would violate the mirrored rule, if it were being created."""
        rule = _RULES.get(question.subject, "")
        uncovered = ("rejected",) if rule == "unauthorized-pod" else ("rejected", "finished")
        program = self._programs.get((rule, question.pool))
        if program and question.input.get("pod", {}).get("state") not in uncovered:
            yield rule, self._violates(*program, question)

    def _violates(self, policy: Instance, variables: dict[str, str], question: Question) -> bool:
        # The API server picks `params` with the pool's selector, outside CEL.
        pool = question.pool
        if (
            pool
            and policy.definition.joins_nodes
            and not pool.has(question.input["node"]["labels"])
        ):
            return False
        scope = _request(question.input)
        if not all(self._boolean(policy, text, scope) for text in policy.conditions.values()):
            return False
        for name, text in variables.items():
            scope["variables"][name] = self._evaluate(policy, text, scope)
        return self._boolean(policy, "variables.violation", scope)

    def _boolean(self, policy: Instance, expression: str, scope: Json) -> bool:
        value = self._evaluate(policy, expression, scope)
        if not isinstance(value, bool):
            raise IncompleteError(f"CEL of {policy.name} gave {value!r} in place of true or false")
        return value

    def _evaluate(self, policy: Instance, expression: str, scope: Json) -> Any:
        try:
            result = self._compile(expression).eval(data=scope)
        except RuntimeError as error:
            raise IncompleteError(f"CEL of {policy.name} failed: {error}") from None
        if result.type() == self._error_type:  # errors come back as values
            raise IncompleteError(f"CEL of {policy.name} failed: {result.plain_value()!s}")
        return result.plain_value()


def _present(entry: Json, **fields: str) -> Json:
    """The API's own fields. It leaves out empty ones, and CEL fails on null."""
    return {name: entry[key] for name, key in fields.items() if entry[key] not in ("", None)}


def _request(facts: Json) -> Json:
    if "pod" in facts:
        pod = facts["pod"]
        kind, namespace, labels = "Pod", pod["namespace"], pod["labels"]
        tolerations = [
            _present(
                t,
                key="key",
                operator="operator",
                value="value",
                effect="effect",
                tolerationSeconds="seconds",
            )
            for t in pod["tolerations"]
        ]
        spec = {"tolerations": tolerations, "serviceAccountName": pod["serviceAccount"]}
        spec |= {"nodeName": _NODE_NAME} if "node" in facts else {}
    else:
        kind, namespace, labels = "Node", "", facts["node"]["labels"]
        spec = {
            "taints": [
                _present(t, key="key", value="value", effect="effect")
                for t in facts["node"]["taints"]
            ]
        }
    return {
        "object": {"metadata": {"labels": labels}, "spec": spec},
        "oldObject": None,
        "request": {"kind": {"kind": kind}, "namespace": namespace, "operation": "CREATE"},
        "params": {"metadata": {"name": _NODE_NAME}},
        "variables": {},
    }
