"""A new kind is one module and one line of the registry."""

import json
from typing import get_args

import pytest
import yaml
from msgspec import Raw

from auditor.inventory.coverage import Note, Part
from auditor.inventory.kinds import registry
from auditor.inventory.kinds.admission import VALIDATING, AdmissionObject
from auditor.inventory.kinds.kind import NULL, ApiObject, Kind, Listing, Record, Unlisted
from auditor.inventory.sources.cluster.api import Api, ApiError
from auditor.inventory.sources.cluster.listing import read_cluster
from auditor.inventory.sources.files import read_files
from tests.support.objects import listed, node, pod
from tests.support.run import write


class Toy(Record):
    name: str
    colour: str
    holds: list[str]

    def evidence_paths(self):
        return ["colour"]


class ToyFields(ApiObject):
    colour: str = ""
    inside: Raw = NULL


def read_toy(obj, context):
    holds = [record.name for record in context.embedded(obj.inside)]
    yield Toy(obj.metadata.required_name(), obj.colour, holds)


UNLISTED = Unlisted("toys-forbidden", "no permission to list {resources}", unjudged="workloads")
TOY = Kind("toys.test", "Toy", ToyFields, read_toy, Listing("toys.test/v1", "toys", UNLISTED))
TOYS = "/apis/toys.test/v1/toys"
POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
POLICY = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingAdmissionPolicy",
    "metadata": {"name": "p", "annotations": {"a": "secret"}},
    "spec": {"a": 1},
}


@pytest.fixture(autouse=True)
def with_toys(monkeypatch):
    monkeypatch.setattr(registry, "KINDS", (*registry.KINDS, TOY))


def toy(colour="red", version="toys.test/v1", **metadata):
    metadata = {"name": "ball", **metadata}
    return {"apiVersion": version, "kind": "Toy", "metadata": metadata, "colour": colour}


class CannedApi(Api):
    """Answers each path with its objects, or fails with its status. It opens no connection."""

    def __init__(self, replies):
        self.name, self._replies = "canned", replies

    def connect(self):
        return None

    def host(self):
        return "https://canned.test"

    def request(self, method, path, body=None, **_):
        reply = self._replies.get(path.partition("?")[0], [])
        if isinstance(reply, int):
            raise ApiError(f"HTTP {reply}", reply)
        return json.dumps(listed(reply)).encode()


@pytest.mark.parametrize("dumps", [yaml.safe_dump, lambda obj: json.dumps(obj, indent=1)])
def test_a_new_kind_is_read_from_files(dumps):
    text = dumps(listed([toy() | {"inside": pod("inner")}, toy(version="other.test/v1")]))
    inventory = read_files([write("toys", text)])
    (ball,) = inventory.of(Toy)
    assert (ball.colour, ball.holds, inventory.pods) == ("red", ["inner"], [])
    assert "colour" in text.splitlines()[ball.origin.lines["colour"] - 1]
    assert (inventory.files_read, inventory.has_listed([TOY])) == (1, False)


def test_its_stored_copies_count_once():
    copies = [toy("red", uid="u", resourceVersion="10"), toy("old", uid="u", resourceVersion="9")]
    kept = read_files([write("toys", [*copies, *copies])]).of(Toy)
    assert [each.colour for each in kept] == ["red"]
    blanked = toy("blue", uid="u", name="kite")  # so the two balls may be two objects
    kept = read_files([write("toys", [*copies, blanked, blanked, *copies])]).of(Toy)
    assert sorted(each.colour for each in kept) == ["blue", "old", "red"]


def test_a_broken_file_of_it_makes_the_input_partial():
    write("d/toy.yaml", "kind: Toy\n  a: b")
    assert [note.level for note in read_files(["d"]).notes] == ["partial"]


def test_a_new_kind_is_listed_live():
    inventory = read_cluster(CannedApi({TOYS: [toy(uid="u")]}))
    assert inventory.of(Toy) == [Toy("ball", "red", [], key="u", uid="u")]
    assert (inventory.has_listed([TOY]), inventory.notes) == (True, [])


@pytest.mark.parametrize(
    ("status", "notes"),
    [
        (403, [Note("toys-forbidden", "no permission to list toys", unjudged="workloads")]),
        (404, []),
        (500, [Note("cluster-unreachable", "cannot list toys: HTTP 500", "error")]),
    ],
)
def test_what_cannot_be_listed_is_noted(status, notes):
    inventory = read_cluster(CannedApi({TOYS: status}))
    assert (inventory.has_listed([TOY]), inventory.notes) == (False, notes)


@pytest.mark.parametrize(
    "labels", [{}, {"karpenter.sh/nodepool": "spot"}, {"node.openshift.io/os_id": "rhcos"}]
)
def test_forbidden_node_templates_matter_only_where_a_node_is_of_their_kind(labels):
    replies = {
        "/api/v1/nodes": [node("n", labels)],
        "/apis/karpenter.sh/v1/nodepools": 403,
        "/apis/machine.openshift.io/v1beta1/machinesets": 403,
    }
    unjudged = [note.unjudged for note in read_cluster(CannedApi(replies)).notes]
    assert unjudged == ["nodeTemplates"] * len(labels)


def test_only_a_live_cluster_says_which_policies_are_installed():
    from_file = read_files([write("policy", POLICY)])
    assert (len(from_file.of(AdmissionObject)), from_file.has_listed(VALIDATING)) == (1, False)
    live = read_cluster(CannedApi({POLICIES: [POLICY]}))
    assert live.has_listed(VALIDATING)
    assert [(stored.name, stored.spec) for stored in live.of(AdmissionObject)] == [("p", {"a": 1})]
    old = read_cluster(CannedApi({POLICIES: 404}))
    assert not old.has_listed(VALIDATING)
    assert "needs Kubernetes 1.30" in old.notes[0].message


def test_each_kind_is_registered_once_and_names_a_real_part():
    assert len({(kind.group, kind.name) for kind in registry.KINDS}) == len(registry.KINDS)
    notes = [kind.listing.unlisted for kind in registry.KINDS if kind.listing]
    assert {note.unjudged for note in notes if note} <= {None, *get_args(Part)}
