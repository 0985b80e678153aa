"""Reading a large list in pieces gives what reading it whole does."""

import json
import random

import pytest

from auditor.errors import InputError
from auditor.sources import content, large
from auditor.sources.files import read_files
from auditor.sources.slim import Slimmer
from tests.support import randomized
from tests.support.objects import listed, workload
from tests.support.run import write


@pytest.fixture
def objects(monkeypatch):
    monkeypatch.setattr(large, "PIECE", 700)
    _, nodes, pods = randomized.cluster(random.Random(1))
    for number, each in enumerate(nodes + pods):
        each["metadata"]["uid"] = str(number)
        each["spec"]["decoys"] = [{"metadata": {}}] * (number % 4) + ['},{"metadata":']
    return nodes + pods


def both_ways(text, monkeypatch):
    pieces = read_files([write("dump.json", text)])
    with monkeypatch.context() as patch:
        patch.setattr(content, "read_large_list", lambda *_: None)
        return pieces, read_files(["dump.json"])


@pytest.mark.parametrize(
    "layout", [{}, {"indent": 4}, {"separators": (",", ":"), "sort_keys": True}]
)
def test_false_cuts_are_passed_over(objects, monkeypatch, layout):
    text = json.dumps(listed(objects), **layout)
    assert len(large.read_large_list(text.encode(), "", Slimmer(), lambda _: None).entries) == len(
        objects
    )
    pieces, whole = both_ways(text, monkeypatch)
    assert pieces == whole


def test_anything_unusual_goes_to_the_general_reader(objects, monkeypatch):
    for text in (
        json.dumps(listed([*objects, workload("Job", "manifest"), {"kind": "Service"}])),
        json.dumps(listed(objects) | {"metadata": {"continue": "more"}}),
        json.dumps(listed(objects[:30])) + json.dumps(listed(objects[30:])),
        json.dumps({"wrapped": listed(objects)}),
    ):
        pieces, whole = both_ways(text, monkeypatch)
        assert pieces == whole


def test_a_cut_file_is_refused(objects):
    text = json.dumps(listed(objects))
    for length in range(len(text) - 1, 1400, -397):
        with pytest.raises(InputError, match="cut short"):
            read_files([write("dump.json", text[:length])])
