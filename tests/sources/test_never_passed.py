"""However a violating object is wrapped, renamed or stripped, its rule never shows as passed."""

import gzip
import json
import random

import pytest
import yaml

from auditor.advise.audit import Options, audit_with
from auditor.inventory.sources.files import read_files
from auditor.policy.config.model import Config
from auditor.scan.judge import Judge
from tests.sources.test_forms import tar_of, zip_of
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    RESTRICTED,
    VERSIONS,
    guarded,
    listed,
    node,
    pod,
    workload,
)
from tests.support.run import NOW, result, write
from tests.support.wrappers import WRAPPERS, custom, snake_case, with_metadata, without

# They give every rule something to pass on. Their names and uids are there to be confused.
CLEAN = [
    guarded(),
    node("g1"),
    with_metadata(
        pod("x", "r1", [GUARD], AUTHORIZED, namespace="a"), uid="REDACTED", resourceVersion="9"
    ),
    workload("Deployment", "x"),
]


def in_any_kind(rng, toleration):
    built_in = workload(rng.choice(list(VERSIONS)), "x", [toleration])
    bare = {"tolerations": [toleration]}
    others = [
        custom("Rollout", workload("Deployment", "x", [toleration])["spec"]),
        custom("Prometheus", bare),
        custom("HelmRelease", {"values": {"agent": bare}}, "helm.toolkit.fluxcd.io/v2"),
    ]
    return rng.choice([built_in, built_in, *others])


VIOLATORS = {
    "unauthorized-pod": lambda rng: pod("x", "r1"),
    "node-missing-taint": lambda rng: node("r2", RESTRICTED),
    "blanket-toleration": lambda rng: in_any_kind(rng, BLANKET),
    "unauthorized-toleration": lambda rng: rng.choice(
        [pod("x", None, [GUARD], phase=None), in_any_kind(rng, GUARD)]
    ),
}


def with_finished_status(obj):
    """The API server drops the status of what it is asked to create."""
    conditions = [{"type": "Complete", "status": "True"}]
    return {"status": {"phase": "Succeeded", "conditions": conditions}} | obj


CHANGES = {
    "no status": lambda obj: without(obj, "status"),
    "no kind": lambda obj: without(obj, "kind"),
    "no version": lambda obj: without(obj, "apiVersion"),
    "no type": lambda obj: without(obj, "kind", "apiVersion"),
    "null kind": lambda obj: obj | {"kind": None},
    "lower case": lambda obj: obj | {"kind": (obj.get("kind") or "").lower()},
    "no namespace": lambda obj: obj | {"metadata": without(obj["metadata"], "namespace")},
    "blanked uid": lambda obj: with_metadata(obj, uid="REDACTED", resourceVersion="5"),
    "empty uid": lambda obj: with_metadata(obj, uid=""),
    "a status": with_finished_status,
}


def with_merge_keys(value):
    """Each map comes through a merge key, which in kubectl overrides the keys before it."""
    if isinstance(value, list):
        return f"[{', '.join(map(with_merge_keys, value))}]"
    if not isinstance(value, dict):
        return json.dumps(value)
    pairs = ", ".join(f"{json.dumps(key)}: {with_merge_keys(each)}" for key, each in value.items())
    return f"{{{'tolerations: [], ' * ('tolerations' in value)}<<: {{{pairs}}}}}"


SPELLINGS = [json.dumps, lambda value: json.dumps(value, indent=2), yaml.safe_dump, with_merge_keys]
DATA_NAMES = ["pods.json", "x.yaml", "X.YML", "x.log.yaml", "logs/x.jsonl", ".hidden/x.yaml"]
OTHER_NAMES = ["x.txt", "x", "x.yaml.orig", "x.log.json", "pods.log"]
PACKINGS = [
    lambda name, data: (name, data),
    lambda name, data: (name, data),
    lambda name, data: (f"{name}.gz", gzip.compress(data)),
    lambda name, data: ("x.tgz", tar_of({name: data}, "gz")),
    lambda name, data: ("x.zip", zip_of({name: data})),
]


def disguised(rng, obj):
    for change in rng.sample(list(CHANGES), rng.randint(0, 2)):
        obj = CHANGES[change](obj)
    if rng.random() < 0.1:
        obj = snake_case(obj)
    for wrapper in rng.sample(list(WRAPPERS), rng.randint(0, 2)):
        obj = WRAPPERS[wrapper](obj)
    text = rng.choice(SPELLINGS)(obj)
    data = text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
    return text, *rng.choice(PACKINGS)(rng.choice(DATA_NAMES * 2 + OTHER_NAMES), data)


@pytest.fixture(scope="module")
def judge():
    with Judge(Config(), Options()) as opened:
        yield opened


@pytest.mark.parametrize("rule", VIOLATORS)
def test_a_disguised_violation_never_passes(judge, rule):
    def result_with(*paths):
        return result(audit_with(judge, read_files([clean, *paths]), NOW, Options())[0], rule)

    clean = write("clean.json", listed(CLEAN))
    assert result_with() == "passed"
    rng, results, passed = random.Random(rule), [], []
    for number in range(80):
        text, name, data = disguised(rng, VIOLATORS[rule](rng))
        write(f"{number}/{name}", data)
        results.append(result_with(str(number)))
        passed += [(name, text)] * (results[-1] == "passed")
    assert passed == []
    assert results.count("failed") > 20
