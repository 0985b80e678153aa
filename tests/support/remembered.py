"""A pytest plugin for `make mutants`: the engines, which are not mutated, answer each thing once.

mutmut forks each run from the process that ran the tests first, so the runs inherit the answers.
"""

import pickle

import msgspec

from auditor.admission.simulator.expressions import Cel
from auditor.admission.simulator.server import Server
from auditor.policy.engines.embedded import Embedded
from auditor.scan.admission_check import AdmissionCheck

_answers = {}
_servers = {}
_load, _render, _review = Embedded.load, AdmissionCheck._servers, Server.review


def _once(key, work):
    if key not in _answers:
        _answers[key] = pickle.dumps(work())
    return pickle.loads(_answers[key])


def load(self, program):
    evaluate = _load(self, program)
    source = hash(tuple(each.source for each in (*program.modules, program.entry_point())))

    def answer(subject, facts):
        key = source, subject, msgspec.json.encode(facts)
        return _once(key, lambda: evaluate(subject, [facts])[0])

    return lambda subject, inputs: [answer(subject, each) for each in inputs]


def servers(self, today):
    key = repr(self._config), today
    if key not in _servers:
        _servers[key] = _render(self, today)
    return _servers[key]


def review(self, request, rules):
    key = id(self), repr(request), tuple(rules)
    return _once(key, lambda: list(_review(self, request, rules)))


def pytest_configure():
    Embedded.load, AdmissionCheck._servers, Server.review = load, servers, review
    Cel.close = lambda self: None
