"""Evaluating a policy's CEL, with its `variables` computed on first use, as the API server does.

An expression asks for all that it reads through a function. So its result is known to hold for any
request that would give it the same answers, and it is not evaluated again for those.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import msgpack

from auditor.admission.definitions import replace_variables, used_variables
from auditor.util.errors import IncompleteError

Json = dict[str, Any]
_OF_A_REQUEST = ("object", "oldObject", "request", "params", "namespaceObject")
# What tells the pods of a workload apart. Most expressions that go through every pool need none.
_OF_A_REPLICA = ("nodeName", "matchFields", "metadata.name", "metadata.?name")
_MOST_REMEMBERED = 6 * 2**20
_SIZE_OF_A_STEP = 100
_EVALUATIONS_IN_ONE_ARENA = 40  # the runtime frees nothing while an activation lives
_TABLES = 64  # the runtime wants their names beforehand. A config has about ten.
_pack, _unpack = msgpack.Encoder(order="deterministic").encode, msgpack.Decoder().decode
_TRUE, _FALSE = _pack(True), _pack(False)


@dataclass(eq=False, slots=True)
class _Read:
    """What an evaluation read next. Each value leads to a result, or to another read."""

    name: str
    then: dict[bytes, "_Read | bytes"] = field(default_factory=dict)


@dataclass(eq=False)
class Variable:
    """Policies share one wherever its text, and all that it depends on, are the same."""

    expression: str
    uses: "Variables"  # by their names in the program
    memory: "_Memory"
    table: str = ""  # the runtime's name for its rows: a long list is more than the parser takes
    holds_rows: bool = False  # it reads a table, or what was picked from one
    is_alike_for_replicas: bool = False
    program: Any = None
    remembered: _Read = field(default_factory=lambda: _Read(""))


Variables = Mapping[str, Variable]


@dataclass
class _Memory:
    """What some of the variables use up."""

    variables: list[Variable] = field(default_factory=list)
    activation: Any = None
    evaluations: int = 0  # with that activation
    remembered: int = 0  # in bytes

    def free_if_full(self) -> None:
        if self.evaluations > _EVALUATIONS_IN_ONE_ARENA:
            self.activation, self.evaluations = None, 0
        if self.remembered > _MOST_REMEMBERED:
            self.remembered = 0
            for variable in self.variables:
                variable.remembered.then.clear()


class Cel:
    def __init__(self) -> None:
        try:
            from cel_expr_python import cel
            from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings
        except ImportError as error:
            raise IncompleteError(f"the CEL runtime cannot load: {error}") from None
        dyn, text = cel.Type.DYN, cel.Type.STRING
        self._environment = cel.NewEnv(
            extensions=[
                ext_bindings.ExtBindings(),
                ext_optional.ExtOptional(),
                ext_strings.ExtStrings(),
            ],
            functions=[cel.FunctionDecl("read", [cel.Overload("read", dyn, [text])])],
            variables={f"table{number}": dyn for number in range(_TABLES)},
            options=cel.Options(enable_pratt_parser=True),
        )
        self._functions = [cel.Function("read", [text], False, self._read)]
        self._error_type = cel.Type.ERROR
        self._shared: dict[tuple[object, ...], Variable] = {}
        self._tables: Json = {}
        # Taking in a table is slow, so what reads one is not freed along with all the rest.
        self._with_tables, self._without_tables = _Memory(), _Memory()
        # For the current request.
        self._data: Json = {}
        self._values: dict[object, bytes] = {}
        self._running: list[tuple[Variable, list[tuple[str, bytes]]]] = []  # with their reads

    def declare(self, variables: list[Json], tables: Json) -> Variables:
        """`tables` has the values of those that are lists from the config."""
        declared: dict[str, Variable] = {}
        for variable in variables:
            name = variable["name"]
            declared[name] = self._variable(variable["expression"], declared, tables.get(name))
        return declared

    def begin(self, data: Json) -> None:
        """Evaluate with this object, oldObject, request and params from now on."""
        self._data, self._values = data, {}
        self._with_tables.free_if_full()
        self._without_tables.free_if_full()

    def holds(self, expression: str, variables: Variables) -> bool:
        value = self._value(self._variable(expression, variables))
        if value not in (_TRUE, _FALSE):
            raise RuntimeError(f"it gave {_unpack(value)!r} in place of true or false")
        return value == _TRUE

    def value(self, name: str, variables: Variables) -> Any:
        variable = variables[name]
        return self._tables[variable.table] if variable.table else _unpack(self._value(variable))

    def close(self) -> None:
        """The runtime holds on to our callback, where no garbage collector can see that."""
        self._functions = []
        self._with_tables.activation = self._without_tables.activation = None

    def _variable(self, expression: str, declared: Variables, rows: Any = None) -> Variable:
        table = "" if rows is None else self._table(_unpack(_pack(rows)))
        expression = table or expression  # each policy writes only the fields that it needs
        names = used_variables(expression)
        key = expression, *map(declared.__getitem__, names)
        if (variable := self._shared.get(key)) is None:
            uses = {f"the_{name}": declared[name] for name in names}
            reads_a_table = any(used.table for used in uses.values())
            memory = self._with_tables if reads_a_table else self._without_tables
            variable = self._shared[key] = Variable(expression, uses, memory, table)
            memory.variables.append(variable)
            variable.holds_rows = any(own.table or own.holds_rows for own in uses.values())
            variable.is_alike_for_replicas = variable.holds_rows and not any(
                words in expression for words in _OF_A_REPLICA
            )
        return variable

    def _table(self, rows: list[Json]) -> str:
        for name, known in self._tables.items():
            if known == rows:
                return name
        name = f"table{len(self._tables)}"
        self._tables[name], self._with_tables.activation = rows, None
        return name

    def _value(self, variable: Variable) -> bytes:
        if (value := self._values.get(variable)) is None:
            value = self._values[variable] = self._recall(variable) or self._evaluate(variable)
        return value

    def _recall(self, variable: Variable) -> bytes | None:
        step = variable.remembered.then.get(b"")
        try:
            while isinstance(step, _Read):
                step = step.then.get(self._input(variable, step.name))
        except RuntimeError:
            return None  # the expression may get past it, as in `error || true`
        return step

    def _input(self, reader: Variable, name: str) -> bytes:
        if (variable := reader.uses.get(name)) is None:
            if name not in self._values:
                self._values[name] = _pack(self._data.get(name))
            return self._values[name]
        if name != "the_pod" or not reader.is_alike_for_replicas:
            return self._value(variable)
        if (key := (variable, "any replica")) not in self._values:
            self._values[key] = _pack(_any_replica(_unpack(self._value(variable))))
        return self._values[key]

    def _read(self, name: str) -> Any:
        reader, reads = self._running[-1]
        reads.append((name, value := self._input(reader, name)))
        return _unpack(value)

    def _evaluate(self, variable: Variable) -> bytes:
        variable.program = variable.program or self._environment.compile(_reading(variable))
        memory = variable.memory
        memory.activation = memory.activation or self._environment.Activation(
            data=self._tables, functions=self._functions
        )
        memory.evaluations += 1
        self._running.append((variable, []))
        try:
            result = variable.program.eval(memory.activation)
        finally:
            _, reads = self._running.pop()
        value = result.plain_value()
        if type(value) is not bool and result.type() == self._error_type:  # it is not raised
            raise RuntimeError(str(value))
        return self._remember(variable, reads, _pack(value))

    def _remember(self, variable: Variable, reads: list[tuple[str, bytes]], value: bytes) -> bytes:
        step, got, size = variable.remembered, b"", len(value)
        for name, answer in reads:
            following = step.then.setdefault(got, _Read(name))
            if not isinstance(following, _Read) or following.name != name:
                return value  # a map's keys came in another order this time
            size += len(answer) + _SIZE_OF_A_STEP if answer not in following.then else 0
            step, got = following, answer
        step.then[got] = value
        variable.memory.remembered += size
        return value


def _reading(variable: Variable) -> str:
    """Its expression, which reads each of its inputs once, when it first needs it."""
    uses = variable.uses
    text = replace_variables(
        variable.expression, lambda name: uses[f"the_{name}"].table or f"the_{name}"
    )
    names = [name for name, used in uses.items() if not used.table]
    names += (name for name in _OF_A_REQUEST if name in variable.expression)
    for name in names:
        text = f"cel.bind({name}, read('{name}'), {text})"
    return text


def _any_replica(pod: Json) -> Json:
    pod.get("metadata", {}).pop("name", None)
    spec = pod.get("spec", {})
    spec.pop("nodeName", None)
    for required in spec.get("affinity", {}).get("nodeAffinity", {}).values():
        for term in required.get("nodeSelectorTerms", ()):
            term.pop("matchFields", None)
    return pod
