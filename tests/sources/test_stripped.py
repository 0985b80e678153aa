"""A stored object that has lost its spec is missing input, and not a harmless object."""

import pytest

from tests.support.objects import BLANKET, VERSIONS, guarded, node, pod, stored, workload
from tests.support.run import codes, found, result, scan
from tests.support.wrappers import without

HEALTHY = (guarded(), node("g1"), stored(pod("web", "g1")))
INTRUDER = stored(pod("bad", "r1", [BLANKET]))
RUNNING = {"phase": "Running", "hostIP": "192.0.2.1"}


@pytest.mark.parametrize(
    "obj",
    [
        without(INTRUDER, "spec"),
        without(INTRUDER, "spec", "status"),
        without(pod("bad", "r1"), "spec"),
        INTRUDER | {"spec": {}},
        INTRUDER | {"spec": None},
        stored(pod("bad")) | {"status": RUNNING},
        *(without(stored(workload(kind, "bad")), "spec") for kind in VERSIONS),
        stored(workload("Deployment", "bad")) | {"spec": {"template": {"metadata": {}}}},
    ],
)
def test_it_makes_the_input_partial(obj):
    report = scan(*HEALTHY, obj)
    (note,) = report.coverage.notes
    assert note.level == "partial"
    assert note.message.startswith("dump.json: ")
    assert f"{obj['kind']} shop/bad is missing" in note.message
    assert (result(report, "unauthorized-pod"), report.complete) == ("notEvaluated", False)


def test_a_whole_copy_makes_up_for_it():
    report = scan(*HEALTHY, without(INTRUDER, "spec"), INTRUDER)
    assert report.complete
    assert found(report, "unauthorized-pod") == {"unauthorized-pod critical shop/bad"}


def test_a_patch_and_a_pending_pod_have_lost_nothing():
    patch = workload("Deployment", "a") | {"spec": {"replicas": 2}}
    report = scan(*HEALTHY, patch, stored(pod("b", phase="Pending")))
    assert (codes(report), report.pools[0].verdict) == ([], "clean")
