"""Rego in this process, through rego-cpp. It runs only the built-in rules."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import msgspec

from auditor.policy.engines.base import A, Evaluate, Loadable
from auditor.policy.rules.catalog import ROOT_PACKAGE, Module
from auditor.util.errors import IncompleteError

# System libraries that slim images lack, each with its package on Debian and on Fedora.
_PACKAGES = {
    "libatomic.so.1": ("libatomic1", "libatomic"),
    "libstdc++.so.6": ("libstdc++6", "libstdc++"),
}
_ONE_AT_A_TIME = Lock()  # an interpreter holds one input, and scans in threads share it


def _remedy(cause: str) -> str:
    for library, (deb, rpm) in _PACKAGES.items():
        if library in cause:
            return f"run `apt-get install {deb}` or `dnf install {rpm}`, or scan with --engine opa"
    return "scan with --engine opa"


@cache
def _compiled(
    regopy: Any, modules: tuple[Module, ...], entries: tuple[str, ...]
) -> tuple[Any, Any]:
    """Once in a process: compiling the rules takes longer than a small scan."""
    rego = regopy.Interpreter()
    rego.log_level = regopy.LogLevel.NONE  # it would print errors on stdout
    for module in modules:
        rego.add_module(str(module.path), module.source)
    return rego, rego.build(None, list(entries))


class Embedded:
    def __init__(self) -> None:
        try:
            if sys.platform == "linux":
                # rego-cpp brings its own operator new. Unless the C++ library's comes first, the
                # CEL runtime ends up freeing with one allocator what the other has allocated.
                ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
            import regopy
        except (ImportError, OSError) as error:
            raise IncompleteError(
                f"the embedded engine cannot load ({error}); {_remedy(str(error))}"
            ) from None
        self._regopy = regopy

    def version(self) -> str:
        return f"rego-cpp {self._regopy.rego_version()}"

    def load(self, program: Loadable[A]) -> Evaluate[A]:
        entries = {key: f"{ROOT_PACKAGE}/entry/{name}" for key, name in program.entries.items()}
        modules = (*program.modules, program.entry_point())
        with self._in_use():
            rego, bundle = _compiled(self._regopy, modules, tuple(entries.values()))

        def answer(subject: str, facts: object) -> A:
            # regopy's own Input does not escape quotes, and it misreads \u escapes.
            rego.set_input_term(msgspec.json.encode(facts).decode())
            output = rego.query_bundle_entrypoint(bundle, entries[subject])
            values = output[0].expressions if output.ok() else []
            return program.read(values[0] if values else None, subject)

        def evaluate(subject: str, inputs: Sequence[object]) -> list[A]:
            with self._in_use():
                return [answer(subject, facts) for facts in inputs]

        return evaluate

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with _ONE_AT_A_TIME:
                yield
        except (self._regopy.RegoError, ValueError) as error:
            _compiled.cache_clear()
            raise IncompleteError(f"the embedded engine failed: {str(error)[:300]}") from None
