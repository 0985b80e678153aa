"""Evaluating a policy's CEL, with its `variables` computed on first use, as the API server does."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from auditor.admission.definitions import replace_variables, used_variables
from auditor.util.errors import IncompleteError

Json = dict[str, Any]
# These are read again for each pool, and hold no error that laziness would hide.
_HOISTED = ("pod", "held", "mirrorPod")


@dataclass(eq=False)
class Variable:
    """Policies share one wherever its text, and all that it depends on, are the same."""

    expression: str
    constant: Any  # a table's rows: a long list of exemptions is more than the parser takes


Variables = Mapping[str, Variable]


class Cel:
    def __init__(self) -> None:
        try:
            from cel_expr_python import cel
            from cel_expr_python.ext import ext_optional, ext_strings
        except ImportError as error:
            raise IncompleteError(f"the CEL runtime cannot load: {error}") from None
        dyn, text = cel.Type.DYN, cel.Type.STRING
        self._environment = cel.NewEnv(
            variables=dict.fromkeys(
                ("object", "oldObject", "request", "params", "namespaceObject"), dyn
            ),
            extensions=[ext_optional.ExtOptional(), ext_strings.ExtStrings()],
            functions=[cel.FunctionDecl("variable", [cel.Overload("variable", dyn, [text])])],
        )
        self._functions = [cel.Function("variable", [text], False, self._variable)]
        self._error_type = cel.Type.ERROR
        self._programs: dict[str, Any] = {}
        self._shared: dict[tuple[object, ...], Variable] = {}
        self._activation: Any = None
        self._values: dict[Variable, Any] = {}
        self._in_scope: Variables = {}

    def declare(self, variables: list[Json], tables: Json) -> Variables:
        """`tables` has the values of those that are lists from the config."""
        declared: dict[str, Variable] = {}
        for variable in variables:
            text = variable["expression"]
            key = text, *(declared[name] for name in used_variables(text))
            if key not in self._shared:
                self._shared[key] = Variable(
                    text, json.loads(json.dumps(tables.get(variable["name"])))
                )
            declared[variable["name"]] = self._shared[key]
        return declared

    def begin(self, data: Json) -> None:
        """Evaluate with this object, oldObject, request and params from now on."""
        self._activation = self._environment.Activation(data=data, functions=self._functions)
        self._values = {}

    def holds(self, expression: str, variables: Variables) -> bool:
        self._in_scope = variables
        value = self._evaluate(expression)
        if not isinstance(value, bool):
            raise RuntimeError(f"it gave {value!r} in place of true or false")
        return value

    def value(self, name: str, variables: Variables) -> Any:
        self._in_scope = variables
        return self._variable(name)

    def close(self) -> None:
        """The runtime holds on to our callback, where no garbage collector can see that."""
        self._functions, self._activation = [], None

    def _variable(self, name: str) -> Any:
        variable = self._in_scope[name]
        if variable.constant is not None:
            return variable.constant
        if variable not in self._values:
            self._values[variable] = self._evaluate(variable.expression)
        return self._values[variable]

    def _evaluate(self, expression: str) -> Any:
        program = self._programs.get(expression)
        if program is None:
            program = self._programs[expression] = self._environment.compile(_calling(expression))
        result = program.eval(self._activation)
        value = result.plain_value()
        if type(value) is not bool and result.type() == self._error_type:  # it is not raised
            raise RuntimeError(str(value))
        return value


def _calling(expression: str) -> str:
    """With a call for each variable. A call copies its value, so some are made only once."""
    hoisted = [name for name in _HOISTED if name in used_variables(expression)]

    def use(name: str) -> str:
        return f"the_{name}" if name in hoisted else f"variable('{name}')"

    text = replace_variables(expression, use)
    for name in hoisted:
        text = f"[variable('{name}')].map(the_{name}, {text})[0]"
    return text
