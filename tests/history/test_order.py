"""The order in which a watch takes the changes of several kinds, and the time that it claims."""

import random

import pytest

from auditor.inventory.sources.cluster.listing import LISTINGS, Served
from auditor.inventory.sources.watch.order import PATIENCE, Dated, Missed, Order
from auditor.inventory.sources.watch.stream import Change, Proof, Relisted

NODES, PODS, QUIET = LISTINGS[:3]


def opened(listed=0):
    order = Order(has_one_counter=True)
    for listing in (NODES, PODS, QUIET):
        order.open(listing, 1, 0, listed)
    return order


def deliveries(rng, happened):
    """Each stream keeps its own order, and is late by up to ten seconds."""
    for listing in (NODES, PODS, QUIET):
        changes = [(time, version) for time, version, kind in happened if kind == listing]
        arrived = 0
        for time, version in sorted([*changes, *((end, 0) for end in range(5, 130, 5))]):
            arrived = max(arrived, time + rng.choice([0.01, 0.01, rng.uniform(0, 10)])) + 1e-6
            yield (
                arrived,
                Change(listing, version, arrived, "key") if version else Proof(listing, time),
            )


@pytest.mark.parametrize("seed", range(20))
def test_changes_leave_as_they_happened_and_no_time_is_covered_before_its_changes(seed):
    rng = random.Random(seed)
    times = sorted(rng.uniform(0, 100) for _ in range(200))
    happened = [(time, n + 2, rng.choice([NODES, PODS, PODS])) for n, time in enumerate(times)]
    order, left = opened(), []
    for now, message in sorted(deliveries(rng, happened), key=lambda pair: pair[0]):
        order.add(message)
        left += order.take(now)
        assert len(left) >= sum(time <= order.covered for time in times)
    assert [item.change.version for item in left] == [version for _, version, _ in happened]
    assert all(real <= item.time <= real + 10.1 for real, item in zip(times, left, strict=True))
    assert order.covered == 125


def test_a_stream_that_is_down_holds_the_others_only_so_long_and_what_it_brings_late_is_a_gap():
    order = opened()
    for message in (Change(PODS, 9, 10, "pod"), Proof(QUIET, 20)):
        order.add(message)
    assert list(order.take(9 + PATIENCE)) == []
    assert [type(item) for item in order.take(11 + PATIENCE)] == [Dated]
    assert (order.covered, order.version(NODES)) == (0, 1)
    for message in (Change(NODES, 5, 70, "node"), Proof(QUIET, 80)):
        order.add(message)
    missed, _ = order.take(80)
    assert missed[:2] == (0, 70)


@pytest.mark.parametrize(("version", "kinds"), [(5, [Missed, Dated]), (8, [Dated])])
def test_a_list_that_is_newer_than_the_resumed_watch_is_a_gap_only_if_something_changed(
    version, kinds
):
    order = opened(listed=7)
    for message in (Change(PODS, version, 10, "pod"), Proof(NODES, 20), Proof(QUIET, 20)):
        order.add(message)
    assert [type(item) for item in order.take(20)] == kinds


def test_a_kind_that_is_no_longer_served_holds_nothing_up():
    order = opened()
    order.add(Relisted(QUIET, 0, 10, Served(status=404, refusal="gone"), [], "was refused"))
    for listing in (NODES, PODS):
        order.add(Proof(listing, 30))
    assert [type(item) for item in order.take(30)] == [Missed, Dated]
    assert order.covered == 30
