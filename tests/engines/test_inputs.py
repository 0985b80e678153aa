"""Reducing objects to few inputs never changes an answer, and hides no field from a rule."""

import gc
import random
import shutil
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from auditor.advise.audit import Options, audit_with
from auditor.api import scan_files
from auditor.inventory.sources.files import read_files
from auditor.policy.engines.base import Program
from auditor.policy.rules import catalog
from auditor.scan import cache, renaming
from auditor.scan.inputs import traits, views
from auditor.scan.inputs.details import WantedDetails, wanted_by
from auditor.scan.inputs.facts import Labels
from auditor.scan.judge import Judge
from auditor.scan.subjects import subject_of
from auditor.util.errors import IncompleteError
from tests.support import families, randomized
from tests.support.objects import AUTHORIZED, BLANKET, GUARD, POOL, guarded, listed, node, pod
from tests.support.run import NOW, config_of, dump, found, scan, scan_paths, write

RULE = """# METADATA
# title: New
# custom: {{severity: high, subject: {subject}{declared}}}
package taint_auditor.rules.added

findings contains {{"message": "Found."}} if {{
{body}
}}
"""


@pytest.fixture
def add_rule(tmp_path, monkeypatch):
    def add(subject, body, declared=""):
        shutil.copytree(catalog.POLICIES / "rego", tmp_path / "policies/rego")
        write(
            "policies/rego/added/rule.rego",
            RULE.format(subject=subject, body=body, declared=declared),
        )
        monkeypatch.setattr(catalog, "POLICIES", tmp_path / "policies")
        catalog.builtin.cache_clear()

    yield add
    catalog.builtin.cache_clear()


TWINS = [
    node("n1", {"rack": "a"}),
    node("n2", {"rack": "b"}, [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]),
    pod("a", "n1", namespace="dev"),
    pod("b", "n2", [{"key": "x"}], {"team": "red"}, namespace="prod", serviceAccountName="ci"),
]


@pytest.mark.parametrize(
    ("subject", "body"),
    [
        ("pod", 'input.pod.namespace == "prod"'),
        ("pod-pool", 'input.pod.serviceAccount == "ci"'),
        ("pod", 'it := input.pod\nit.labels.team == "red"'),
        ("pod", 'object.get(input.pod, "namespace", "") == "prod"'),
        ("pod", "count(input.pod.tolerations) > 0"),
        ("pod-node", 'input.node.labels.rack == "b"'),
        ("pod-node", 'input.node.name == "n2"'),
        ("pod", 'endswith(input.pod.namespace, "od")'),
        ("pod", "regex.match(`^p.{3}$`, input.pod.namespace)"),
        ("pod", "count(input.pod.namespace) == 4"),
        ("pod", 'input.pod.namespace > "o"'),
        ("pod-node", "count(input.node.taints) > 0"),
    ],
)
def test_a_new_rule_tells_apart_whatever_it_reads(add_rule, subject, body):
    add_rule(subject, body)
    for objects in (TWINS, TWINS[::-1]):
        assert found(scan(*objects), "added") == {"added high prod/b"}


def test_a_new_rule_may_build_a_text_from_a_name(add_rule):
    add_rule("pod-pool", 'input.pod.namespace == sprintf("team-%s", [input.pool.name])')
    objects = [guarded(), pod("a", None, namespace="team-restricted"), pod("b", namespace="team-x")]
    assert found(scan(*objects), "added") == {"added high team-restricted/a"}


@pytest.mark.parametrize(
    ("declared", "verdict"),
    [("", "clean"), (", claim: workloads", "exposed"), (", claim: occupants", "breached")],
)
def test_a_new_rule_moves_a_verdict_by_its_claim(add_rule, declared, verdict):
    add_rule("pod-node-pool", 'input.pod.namespace == "shop"', declared)
    write(
        path := "policies/rego/added/rule.rego",
        Path(path).read_text().replace('"Found."', '"Found.", "pool": input.pool.name'),
    )
    (pool,) = scan(guarded(), pod("a", "r1", [GUARD], AUTHORIZED)).pools
    assert pool.verdict == verdict
    assert pool.reasons == (["It fails added for 1 object: shop/a."] if declared else [])


def test_a_rule_that_declares_a_field_which_its_input_lacks_is_an_error(add_rule):
    add_rule("pod", 'input.pod.image == "x"', ", reads: [pod.image]")
    with pytest.raises(IncompleteError, match=r"reads input\.pod\.image"):
        scan_paths(dump(*TWINS))


def test_a_rule_without_a_subject_is_an_error(add_rule):
    add_rule("pods", "true")
    with pytest.raises(IncompleteError, match="there is no subject pods"):
        scan_paths(dump(*TWINS))


def test_no_built_in_rule_pays_for_a_detail():
    rules = catalog.builtin().rules
    assert wanted_by((rule, subject_of(rule).input) for rule in rules) == WantedDetails()


def near_twins(rng, pods):
    for number, original in enumerate(pods * 2):
        metadata = original["metadata"] | {"name": f"twin{number}"}
        metadata |= rng.choice(
            [
                {"namespace": rng.choice(randomized.NAMESPACES)},
                {"labels": randomized.labels(rng)},
                {},
            ]
        )
        spec = original["spec"] | rng.choice(
            [{"serviceAccountName": "ledger"}, {"nodeName": f"n{number % 8}"}, {}]
        )
        yield original | {"metadata": metadata, "spec": spec}


def violations(report):
    return {
        (f.rule, f.pool, f.status, f.namespace, obj.name)
        for f in report.findings
        for obj in f.objects
        if f.namespace
    }


@pytest.mark.parametrize("seed", range(100, 103))
def test_each_pod_alone_and_unreduced_gets_the_same_answer(seed, monkeypatch):
    rng = random.Random(seed)
    config, nodes, pods = randomized.cluster(rng, pods=15)
    config["exemptions"] = [{"rules": ["blanket-toleration"], "namespace": "pci-*", "reason": "x"}]
    pods += near_twins(rng, pods)
    together = violations(scan(*nodes, *pods, config=config))

    monkeypatch.setattr(traits.Mentioned, "labels", lambda self, labels: Labels(labels))
    monkeypatch.setattr(traits.Mentioned, "requirements", lambda self, selector: selector)
    monkeypatch.setattr(views.View, "_is_relevant", lambda self, each: True)
    with Judge(config_of(config), options := Options(engine="opa")) as judge:
        inventories = (read_files([dump(*nodes, each)]) for each in pods)
        reports = [audit_with(judge, inventory, NOW, options)[0] for inventory in inventories]
    assert all(report.complete for report in reports)
    assert set().union(*map(violations, reports)) == together
    assert len(together) > 10


@pytest.mark.parametrize("seed", range(3))
def test_renaming_changes_no_answer_and_spares_questions(seed, monkeypatch):
    rng = random.Random(seed)
    config, nodes, pods = families.with_family(rng, *randomized.cluster(rng, pods=25))
    config["pools"] += [
        POOL | {"name": f"extra-{n}", "taints": [f"extra.example/x{n}=v{n}:NoSchedule"]}
        for n in range(6)
    ]
    asked, read = [], Program.read
    monkeypatch.setattr(Program, "read", lambda *given: asked.append(1) or read(*given))
    renamed, fewer = scan(*nodes, *pods, config=config, engine="opa"), len(asked)
    monkeypatch.setattr(renaming.Renamer, "renamed", lambda _, question: (question, []))
    monkeypatch.setattr(views.Views, "_values_of", lambda *_: frozenset([views._ANY_VALUE]))
    assert scan(*nodes, *pods, config=config, engine="opa") == renamed
    assert 0 < fewer < (len(asked) - fewer) * 0.8


def test_another_tenant_only_adds_the_validation_of_its_taint_and_toleration(monkeypatch):
    def questions(tenants):
        objects = []
        for name in map(str, range(100, 100 + tenants)):
            taint = {"key": "tenant", "value": name, "effect": "NoSchedule"}
            objects += [node(name, {"tenant": name}, [taint]), pod(f"p{name}", name, [taint])]
        asked.clear()
        report = scan(*objects, config={"pools": [families.FAMILY]}, engine="opa")
        assert len(found(report, "unauthorized-pod")) == tenants
        return len(asked)

    asked, read = [], Program.read
    monkeypatch.setattr(Program, "read", lambda *given: asked.append(1) or read(*given))
    assert questions(12) - questions(4) == 2 * 8


def test_one_judge_keeps_nothing_of_the_inventories_that_it_has_judged(monkeypatch):
    monkeypatch.setattr(cache, "MOST_ANSWERS", 50)
    monkeypatch.setattr("auditor.admission.simulator.expressions._MOST_REMEMBERED", 10_000)

    def judge(number):
        taint = {"key": f"key-{number % 3}", "effect": "NoSchedule"}
        objects = [guarded(), node(f"n{number}", {f"l{number}": "x"}, [taint])] + [
            pod(f"p{n}", "r1", [BLANKET, GUARD, taint], namespace=f"ns-{number}-{n}")
            for n in range(5)
        ]
        inventory = read_files([dump(*objects)])
        assert len(found(audit_with(opened, inventory, NOW, Options())[0])) == 15
        return weakref.ref(inventory)

    gc.collect()
    gc.disable()  # as the command does
    try:
        with Judge(config_of(None), Options()) as opened:
            assert [judge(number)() for number in range(6)] == [None] * 6
            before = sys.getallocatedblocks()
            for number in range(6, 46):
                judge(number)
            grown = sys.getallocatedblocks() - before
    finally:
        gc.enable()
    assert grown < 40 * 200  # free lists fill up; the cycles of one audit alone take over 600


def test_scans_in_threads_get_their_own_answers():
    objects = [[guarded(), pod("a", "r1", [GUARD], labels)] for labels in ({}, AUTHORIZED)]
    paths = [write(f"{number}.json", listed(each)) for number, each in enumerate(objects)] * 6
    with ThreadPoolExecutor(4) as threads:
        verdicts = [each["pools"][0]["verdict"] for each in threads.map(scan_files, zip(paths))]
    assert verdicts == ["breached", "clean"] * 6
