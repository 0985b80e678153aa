"""Where the pieces of a stream end makes no difference to what is read."""

import gc
import gzip
import json
import random

import pytest
import yaml

from auditor.inventory.scheduling import Scheduler
from auditor.inventory.sources import json_stream, stream
from auditor.inventory.sources.files import read_files
from auditor.inventory.sources.line_numbers import JsonLocator
from auditor.util import yamltree
from auditor.util.errors import InputError
from tests.support.objects import BLANKET, GUARD, guarded, listed, node, pod, workload
from tests.support.run import cli, write

NODES = [guarded(), node("g1")]
PODS = [pod(f"pé-{n}", "r1", [GUARD, BLANKET][: n % 3]) for n in range(12)]
for number, each in enumerate(PODS):  # text that looks like the end of an object
    decoys = [{"apiVersion": "v1"}] * (number % 4)
    each["spec"]["decoys"] = [*decoys, '},{"apiVersion"', {"items": [1.5e3, "😀"]}]
WORKLOADS = [workload("Job", "job", [GUARD]), workload("CronJob", "cron", [BLANKET, GUARD])]
OTHERS = [{"apiVersion": "v1", "kind": "Service", "spec": 5}, {"kind": "X", "metadata": []}]
OBJECTS = [*NODES, *PODS[:5], *OTHERS, *WORKLOADS, *PODS[5:]]
LAYOUTS = [{}, {"indent": 4}, {"separators": (",", ":"), "sort_keys": True}]


def kind_last(kind, objects):
    items = [{k: v for k, v in obj.items() if k not in ("kind", "apiVersion")} for obj in objects]
    return {"items": items, "kind": f"{kind}List", "apiVersion": "v1"}


FORMS = {
    "list": [listed(OBJECTS)],
    "array": [[*OBJECTS, 12345, None, "text"]],
    "one by one": OBJECTS,
    "lists and arrays in a row": [OBJECTS[0], OBJECTS[1:3], OBJECTS[3], listed(OBJECTS[4:])],
    "lists in a list": [[listed(OBJECTS[:4]), listed([listed(OBJECTS[4:9]), *OBJECTS[9:]])]],
    "kind after items": [kind_last("Node", NODES), kind_last("Pod", PODS), *WORKLOADS],
    "an array before items": [{"warnings": ["a"]} | listed(OBJECTS), {"items": None}],
    "objects that have items": [obj | {"items": []} for obj in OBJECTS],
}


def in_pieces(monkeypatch, size):
    monkeypatch.setattr(stream, "PIECE", size)
    monkeypatch.setattr(json_stream, "PIECE", size)
    monkeypatch.setattr(stream, "REMEMBERED", 3 * size)


def names(inventory):
    return sorted(each.name for each in inventory.nodes + inventory.pods)


EVERY_NAME = sorted(each["metadata"]["name"] for each in NODES + PODS + WORKLOADS)


@pytest.mark.parametrize("layout", LAYOUTS, ids=["plain", "indented", "compact"])
@pytest.mark.parametrize("form", FORMS)
def test_every_object_is_read_whatever_the_size_of_a_piece(form, layout, monkeypatch):
    text = "\n".join(json.dumps(each, **layout) for each in FORMS[form])
    whole = read_files([write("dump", text)])
    assert (names(whole), whole.notes) == (EVERY_NAME, [])
    rng = random.Random(form)
    for size in (37, *rng.sample(range(38, 4000), 8)):
        in_pieces(monkeypatch, size)
        data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        assert read_files([write("dump", rng.choice([bytes, gzip.compress])(data))]) == whole, size


@pytest.mark.parametrize("size", [50, 900, 2**18])
@pytest.mark.parametrize("form", ["list", "lists in a list", "array"])
def test_manifests_have_the_lines_that_a_yaml_parser_finds(form, size, monkeypatch):
    text = json.dumps(FORMS[form][0], indent=2, ensure_ascii=False)
    as_yaml = read_files([write("dump", "--- " + text)])
    in_pieces(monkeypatch, size)
    as_json = read_files([write("dump", text)])
    origins = [
        [each.origin for each in read.nodes + read.pods if not each.from_cluster]
        for read in (as_json, as_yaml)
    ]
    assert origins[0] == origins[1]
    assert len({origin.line for origin in origins[0]}) == 4


def test_a_field_is_not_mistaken_for_its_namesake():
    text = json.dumps({"a": {"b": 1}, "c": "b", "b": [1, 11, 1, {"d": None}]}, indent=1).encode()
    (tree,), locate = yamltree.documents(text), JsonLocator(text, 1)
    for path in ("a.b", "b", "b[1]", "b[2]", "b[3].d", "b[9]", "c.x", "x"):
        steps = yamltree.steps(path)
        assert locate(steps) == yamltree.line_of(tree, steps), path


@pytest.mark.parametrize("form", ["list", "array", "lists in a list"])
def test_a_cut_file_is_refused(form, monkeypatch):
    in_pieces(monkeypatch, 1500)
    text = json.dumps(FORMS[form][0])
    for length in (*range(len(text) - 40, len(text)), *range(1, len(text), 97)):
        with pytest.raises(InputError, match=r"cut short|malformed"):
            read_files([write("dump.json", text[:length])])


def test_damage_is_reported_on_its_line(monkeypatch):
    in_pieces(monkeypatch, 700)
    lines = json.dumps(listed(OBJECTS), indent=1).splitlines()
    for at in range(2, len(lines), 7):
        text = "\n".join([*lines[:at], "!" + lines[at], *lines[at + 1 :]])
        with pytest.raises(InputError, match=f"line {at + 1}: JSON is malformed"):
            read_files([write("dump.json", text)])


@pytest.mark.parametrize("size", [60, 2**18])
def test_what_follows_the_items_is_heeded(size, monkeypatch):
    in_pieces(monkeypatch, size)
    page = listed(NODES) | {"metadata": {"continue": "more"}}
    assert "one page" in read_files([write("page", page)]).notes[0].message
    with pytest.raises(InputError, match="'items' appears twice"):
        read_files([write("twice", json.dumps(listed(NODES))[:-1] + ', "items": [{}]}')])


def test_logs_are_cut_from_a_stream_too_long_to_read_again(monkeypatch):
    in_pieces(monkeypatch, 200)
    log = f"==== START logs for a ====\n{json.dumps(pod('fake'))}\n==== END logs for a ===="
    text = "\n".join([json.dumps(listed(OBJECTS[:-1])), log, json.dumps(OBJECTS[-1]), log])
    assert "fake" not in (found := names(read_files([write("dump", text)])))
    assert len(found) == len(EVERY_NAME) - 1  # all between a log's first start and last end goes


def test_in_a_folder_damage_is_never_taken_for_a_bystander(monkeypatch):
    in_pieces(monkeypatch, 200)
    padding = [{"padding": "x" * 2000}]
    write("d/long.json", json.dumps(padding + PODS).replace("}]", "}}", 1))
    write("d/sum.json.gz", gzip.compress(json.dumps(padding).encode())[:-8] + bytes(8))
    notes = read_files(["d"]).notes
    assert {note.code for note in notes} == {"file-unreadable"}
    assert {note.message.partition(": ")[0] for note in notes} >= {"d/long.json", "d/sum.json.gz"}


def test_stdin_is_read():
    done = cli("scan", "-", "--format", "json", stdin=json.dumps(listed(OBJECTS)), code=1)
    assert json.loads(done.stdout)["coverage"]["nodes"] == len(NODES)


def test_replicas_share_their_parts():
    first, second = read_files([write("dump", [pod("a", "r1"), pod("b", "r2")])]).pods
    assert first.labels is second.labels
    assert first.placement is second.placement
    assert first.as_read is second.as_read


def test_reading_and_scheduling_leave_no_cycles():
    write("d/a.json", listed(OBJECTS))
    write("d/b.yaml.gz", gzip.compress(yaml.safe_dump_all(OBJECTS).encode()))
    write("d/c.json", json.dumps(listed(OBJECTS)) + "\n---\n{}")
    write("d/d.json", json.dumps(listed(OBJECTS))[:-9])
    write("d/e.json", kind_last("Pod", PODS))

    def use():
        inventory = read_files(["d"])
        return list(map(Scheduler(inventory.nodes).allowed, inventory.pods))

    assert any(use())  # which also fills the bounded caches
    gc.collect()
    gc.disable()
    try:
        use()
        assert gc.collect() == 0
    finally:
        gc.enable()
