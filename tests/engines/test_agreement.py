"""Seeded clusters get the same findings from both engines, from CEL, and without any caching."""

import random

import pytest

from auditor.admission.definitions import definitions
from auditor.shapes import lens, shapes, sheet
from tests.support import randomized
from tests.support.objects import BLANKET, POOL, RESTRICTED, guarded, node, pod
from tests.support.run import EXAMPLE, cli, codes, dump, scan, scan_paths


@pytest.mark.parametrize("seed", range(8))
def test_opa_the_embedded_engine_and_cel_agree(seed):
    config, nodes, pods = randomized.cluster(random.Random(seed))
    embedded = scan(*nodes, *pods, config=config)
    assert len({finding.rule for finding in embedded.findings}) >= 5
    assert embedded.complete
    assert embedded.cross_check.agreed == embedded.cross_check.compared > len(pods)
    assert scan(*nodes, *pods, config=config, engine="opa").findings == embedded.findings


def test_the_engines_agree_on_the_example_which_breaks_every_rule_for_files():
    embedded, opa = (
        cli("scan", *EXAMPLE, "--format", "csv", "--engine", e, code=1).stdout
        for e in ("embedded", "opa")
    )
    assert embedded == opa
    assert (
        len({line.split(",")[1] for line in embedded.splitlines() if line.startswith('"local"')})
        == 16
    )


@pytest.mark.parametrize(
    "text", ['q"\\', "é😀", "%s%d", "a\nb\t\x01", "\\u0041", '", "x": "', "\u2028", "\\"]
)
def test_odd_text_survives_both_engines(text):
    odd = {"key": text, "value": text, "effect": text}
    objects = [
        node(
            text,
            RESTRICTED | {text: text},
            [odd, odd | {"key": "allow-labeled-pods"}, odd | {"effect": "NoSchedule"}],
        ),
        pod(
            text,
            text,
            [odd | {"operator": text, text: 1}],
            {"pod-type": text},
            namespace=text,
            serviceAccountName=text,
        ),
    ]
    config = {"pools": [POOL | {"serviceAccounts": ["a/*"]}]}
    embedded = scan(*objects, config=config)
    assert embedded.complete
    assert embedded.findings == scan(*objects, config=config, engine="opa").findings


@pytest.mark.parametrize("seed", range(100, 106))
def test_shapes_never_change_a_result(seed, monkeypatch):
    config, nodes, pods = randomized.cluster(random.Random(seed), pods=20)
    rng = random.Random(seed)
    for number, original in enumerate(pods * 2):  # near twins, which a careless key would merge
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
        pods.append(original | {"metadata": metadata, "spec": spec})
    cached = scan(*nodes, *pods, config=config)

    def every_pod(self, pods):
        named = {group[0].name: group[0] for group in self.nodes}
        return [shapes.PodShape([each], named.get(each.node_name)) for each in pods]

    ask = sheet.Sheet.ask
    monkeypatch.setattr(
        sheet.Sheet, "ask", lambda self, subject, _, *rest: ask(self, subject, object(), *rest)
    )
    monkeypatch.setattr(
        shapes.Shapes, "_group_nodes", lambda self, nodes: [[each] for each in nodes]
    )
    monkeypatch.setattr(shapes.Shapes, "_group_pods", every_pod)
    monkeypatch.setattr(lens._LabelLens, "__call__", lambda self, labels: tuple(labels.items()))
    monkeypatch.setattr(
        lens.Lens,
        "_find_tolerations",
        lambda self, placement: tuple(enumerate(placement.tolerations)),
    )
    plain = scan(*nodes, *pods, config=config, engine="opa")
    assert (plain.findings, plain.pools, plain.cross_check) == (
        cached.findings,
        cached.pools,
        cached.cross_check,
    )


@pytest.mark.parametrize(
    ("expression", "code"),
    [("false", "engines-disagree"), ("object.nothing", "engine-failed"), ("1", "engine-failed")],
)
def test_a_broken_mirror_makes_the_scan_incomplete(monkeypatch, expression, code):
    (definition,) = (each for each in definitions() if each.name == "blanket-toleration")
    monkeypatch.setitem(definition.variables, "violation", expression)
    report = scan_paths(dump(guarded(), pod("a", "r1", [BLANKET]), pod("b", "r1", [BLANKET])))
    assert (report.exit_code("never"), codes(report)) == (3, [code])
    if code == "engines-disagree":
        (each,) = report.cross_check.disagreements
        assert (each.rule, each.rego, each.cel, each.objects) == (
            "blanket-toleration",
            True,
            False,
            2,
        )
