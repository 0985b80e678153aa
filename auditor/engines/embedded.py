"""Rego in this process, through rego-cpp. It runs only the built-in rules."""

import ctypes
import json
import sys
from collections.abc import Sequence

from auditor.engines.base import Answer, entry_name, entry_point, read_answer
from auditor.errors import IncompleteError
from auditor.rules.catalog import ROOT_PACKAGE, Policy
from auditor.shapes.sheet import Question


class Embedded:
    name = "embedded"

    def __init__(self) -> None:
        try:
            if sys.platform == "linux":
                # rego-cpp brings its own operator new. Unless the C++ library's comes first, the
                # CEL runtime ends up freeing with one allocator what the other has allocated.
                ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
            import regopy
        except (ImportError, OSError) as error:
            raise IncompleteError(
                f"the embedded engine cannot load ({error}); use --engine opa"
            ) from None
        self._regopy = regopy

    def version(self) -> str:
        return f"rego-cpp {self._regopy.rego_version()}"

    def evaluate(self, policy: Policy, questions: Sequence[Question]) -> list[Answer]:
        entries = {r.subject: f"{ROOT_PACKAGE}/entry/{entry_name(r.subject)}" for r in policy.rules}
        try:
            rego = self._regopy.Interpreter()
            rego.log_level = self._regopy.LogLevel.NONE  # it would print errors on stdout
            for module in (*policy.modules, entry_point(policy)):
                rego.add_module(str(module.path), module.source)
            bundle = rego.build(None, list(entries.values()))
            answers = []
            for question in questions:
                # regopy's own Input does not escape quotes, and it misreads \u escapes.
                rego.set_input_term(json.dumps(question.input, ensure_ascii=False))
                output = rego.query_bundle_entrypoint(bundle, entries[question.subject])
                values = output[0].expressions if output.ok() else []
                answers.append(read_answer(values[0] if values else None, policy, question.subject))
        except (self._regopy.RegoError, ValueError) as error:
            raise IncompleteError(f"the embedded engine failed: {str(error)[:300]}") from None
        return answers
