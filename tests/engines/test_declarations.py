"""What a rule declares in its METADATA only saves work, and never changes an answer."""

import json
import random
import subprocess
from dataclasses import replace

import msgspec
import pytest
from msgspec import structs

from auditor.policy.rules import catalog
from auditor.scan import judge
from auditor.scan.inputs.details import wanted_by
from auditor.scan.inputs.facts import NodeFacts, PodFacts
from auditor.scan.subjects import subject_of
from auditor.util import yamltree
from tests.support import families, randomized, rbac
from tests.support.objects import POOL, guarded, workload
from tests.support.run import ROOT, scan, scan_paths, write

RULES = catalog.builtin().rules
OPTIONAL = {
    PodFacts.__name__: {"namespace", "serviceAccount", "labels", "tolerations"},
    NodeFacts.__name__: {"name", "labels", "taints"},
}


def findings():
    """Of inputs that break every rule which needs no live cluster."""
    examples = ROOT / "examples"
    config = next(yamltree.documents((examples / "taint-auditor.yaml").read_bytes()))
    reports = [
        scan_paths(examples / "cluster.yaml", examples / "manifests", config=config, engine="opa"),
        rbac.reviewed(*rbac.granted("joe", "* *"), config=rbac.config_with(), engine="opa"),
    ]
    with_agent = {"pools": [POOL | {"agents": ["edr/sensor"]}]}
    sensor = workload("DaemonSet", "sensor", namespace="edr")
    reports.append(scan(guarded(), sensor, config=with_agent, engine="opa"))
    for seed in range(2):
        rng = random.Random(seed)
        config, nodes, objects = families.with_family(rng, *randomized.workloads(rng, 15))
        reports.append(scan(*nodes, *objects, config=config, engine="opa"))
    # Which of a workload's pods serves as the evidence depends on how they were grouped.
    return [structs.replace(f, evidence=[]) for report in reports for f in report.findings]


def test_each_rule_finds_the_same_with_every_field_and_the_real_names(monkeypatch):
    as_declared = findings()
    undeclared = tuple(replace(rule, reads=None, opaque_names=False) for rule in RULES)
    monkeypatch.setattr(judge, "builtin", lambda: replace(catalog.builtin(), rules=undeclared))
    assert findings() == as_declared
    fired = {finding.rule for finding in as_declared}
    assert {rule.name for rule in RULES} - fired == {"admission-not-enforced", "workload-blocked"}


def schema_of(rule):
    """Its input, with only the fields that it declares."""
    kind = subject_of(rule).input
    wanted = wanted_by([(rule, kind)])
    given = {"PodFacts": wanted.pod, "NodeFacts": wanted.node}
    schema = msgspec.json.schema(kind, schema_hook=lambda _: {"type": "object"})
    for name, definition in schema["$defs"].items():
        declared = {field.replace("_a", "A") for field in given.get(name, ())}
        absent = OPTIONAL.get(name, set()) - declared
        if name == kind.__name__:
            absent = definition["properties"].keys() - {path.split(".")[0] for path in rule.reads}
        for field in absent:
            del definition["properties"][field]
        definition.pop("required", None)
    root = schema["$defs"][kind.__name__] | {"definitions": schema["$defs"]}
    return json.dumps(root).replace("#/$defs/", "#/definitions/")


def type_errors(rule, source):
    files = [catalog.POLICIES / "rego/lib", write("rule.rego", source)]
    command = ["opa", "check", "--ignore=*_test.rego", "-s", write("input.json", schema_of(rule))]
    return subprocess.run([*command, *files], capture_output=True, text=True).stderr


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_reads_only_what_it_declares(rule):
    assert type_errors(rule, rule.module.source) == ""


def test_an_undeclared_field_is_noticed():
    rule = next(rule for rule in RULES if rule.subject == "pod")
    source = f'{rule.module.source}\nadded if input.pod.namespace == "a"\n'
    assert "undefined ref: input.pod.namespace" in type_errors(rule, source)
