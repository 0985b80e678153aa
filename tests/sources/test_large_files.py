"""A large file that is read on several cores gives what a small one, or a pipe, would."""

import json
import os
import random

import pytest
import yaml
from msgspec import structs

from auditor.inventory.kinds.from_yaml import yaml_documents
from auditor.inventory.kinds.pod import PodBuilder
from auditor.inventory.sources import large_json, large_yaml
from auditor.inventory.sources.files import read_files
from auditor.util import parallel
from auditor.util.errors import InputError
from tests.support.objects import BLANKET, GUARD, guarded, listed, node, pod, workload
from tests.support.run import write

LAYOUTS = [{}, {"indent": 4, "sort_keys": True}, {"separators": (",", ":")}]
CHANGES = [
    {"spec": {"tolerations": [GUARD]}},
    {"spec": {"tolerations": [BLANKET]}},
    {"spec": {"serviceAccountName": "other"}},
    {"spec": {"hostNetwork": True}},
    {"spec": {"containers": [{"name": "app", "image": "other:2"}]}},
    {"spec": {"nodeName": None}},
    {"metadata": {"labels": {"pod-type": "authorized"}}},
    {"metadata": {"namespace": "other"}},
    {"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}},
    {"metadata": {"ownerReferences": [{"kind": "Job", "name": "job", "controller": True}]}},
    {"metadata": {"ownerReferences": []}},
    {"status": {"phase": "Succeeded"}},
    {"status": {"phase": "Failed", "reason": "NodeAffinity"}},
]


def cluster(rng):
    """Runs of replicas, which now and then differ in one thing."""
    objects, change = [guarded(), node("g1")], {}
    for made in objects:
        made["metadata"]["uid"] = made["metadata"]["name"]
    for number in range(300):
        change = rng.choice([{}, *CHANGES]) if rng.random() < 0.3 else change
        made = pod(f"pé-{number}", rng.choice(["r1", "g1"]), owner=("StatefulSet", "db"))
        made["metadata"] |= {"uid": f"uid-{number}", "resourceVersion": str(number)}
        objects.append(made | {key: made.get(key, {}) | part for key, part in change.items()})
    return objects


@pytest.fixture
def parts(monkeypatch):
    """Makes any file a large one, and gathers what the processes gave."""
    results, results_of = [], parallel.results_of

    def gathering(*arguments, **options):
        found = results_of(*arguments, **options)
        results.extend(found.values())
        return found

    monkeypatch.setattr(parallel, "results_of", gathering)
    monkeypatch.setattr(parallel, "usable_cores", lambda: 3)
    for module, part in ((large_json, "PART"), (large_yaml, "_PART")):
        monkeypatch.setattr(module, "SMALLEST_FILE", 0)
        monkeypatch.setattr(module, part, 3_000)
    monkeypatch.setattr("auditor.inventory.sources.json_stream.PIECE", 2_000)
    monkeypatch.setattr(large_json, "PIECE", 2_000)
    return results


def outcome(file):
    try:
        inventory = read_files([file])
    except InputError as error:
        return str(error)
    return inventory.records, inventory.notes


def as_small(file, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(large_json, "SMALLEST_FILE", 2**40)
        patch.setattr(large_yaml, "SMALLEST_FILE", 2**40)
        patch.setattr(PodBuilder, "replica", lambda *_: None)
        return outcome(file)


ODD = [
    workload("CronJob", "a-manifest", [BLANKET]),
    {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": 5}},
    {"apiVersion": "v1", "kind": "Status"},
    {"apiVersion": "v1", "kind": "Service", "spec": [{"metadata": {}}] * 400},
    {"metadata": {"name": "no-kind"}},
    listed([node("nested")]),
    "text",
]


@pytest.mark.parametrize("seed", range(30))
def test_json_in_parts_is_read_as_from_a_pipe(seed, parts, monkeypatch):
    objects = cluster(rng := random.Random(seed))
    for odd in rng.sample(ODD, seed % 3):
        objects.insert(rng.randrange(120, 300), odd)
    lists = [objects] if seed % 4 else [objects[:150], objects[150:]]
    text = "\n".join(json.dumps(listed(own), **LAYOUTS[seed % 3]) for own in lists)
    if seed % 5 == 0:
        at = rng.randrange(len(text) // 2, len(text))
        text = rng.choice([text[:at], f"{text[:at]}}}\n{text[at:]}"])
    file = write("dump.json", text)
    assert outcome(file) == as_small(file, monkeypatch)
    assert any(parts)


def test_the_work_of_a_process_that_dies_is_not_lost(parts, monkeypatch):
    file, main = write("dump.json", listed(cluster(random.Random(0)))), os.getpid()
    expected, part = as_small(file, monkeypatch), large_json.LargeFile._part
    monkeypatch.setattr(
        large_json.LargeFile, "_part", lambda *a: part(*a) if os.getpid() == main else os._exit(9)
    )
    assert outcome(file) == expected


def as_kubectl(objects):
    return yaml.safe_dump(listed(objects), allow_unicode=True)


def test_a_dump_in_yaml_gives_the_same_records_without_their_lines(parts, monkeypatch):
    file = write("dump.yaml", as_kubectl(json.loads(json.dumps(cluster(random.Random(1))))))
    (large, _), (small, _) = outcome(file), as_small(file, monkeypatch)
    assert {record.origin.line for record in large} == {None}
    assert [structs.replace(r, origin=None) for r in large] == [
        structs.replace(r, origin=None) for r in small
    ]


@pytest.mark.parametrize("odd", ODD[:3])
def test_what_must_be_pointed_at_in_yaml_keeps_its_line(odd, parts, monkeypatch):
    file = write("dump.yaml", as_kubectl(json.loads(json.dumps([*cluster(random.Random(1)), odd]))))
    assert outcome(file) == as_small(file, monkeypatch)


def test_yaml_that_does_not_parse_is_not_quoted(parts, monkeypatch, capfd):
    text = as_kubectl([node("a"), node("b")]).replace("name: b", "name: hunter2: x")
    assert "invalid YAML" in outcome(write("dump.yaml", text))
    assert "hunter2" not in "".join(capfd.readouterr())


SCALARS = r"""
yes,No,ON,y,N,~,null,Null,NULL,true,True,nan,.inf,-.INF,inf,infinity,0755,0o17,0x1F,0b101,1_000,+1
-0,-5,1e3,1E+3,1e400,.5,5.,1.2.3,10.0.0.1,00,09,12e,128Mi,2026-01-01,0bad,1:30,-x,--flag=1,=,a#b,é😀
{},[],*x,&x,!!str,!,@x,`x,%x,|,|-,>,>+,|2,?,-,<<,$(X),yes please,no # so,5 # five,!!str 5,&x 5,[yes]
{a: on},1111111111111111111111111,{"a":"yes"},{"b":1e3},"yes",'07','it''s',"a\tb\u00e9","a,b",'a
a: b,# note,"x": yes,'x: y': no,? a,- no,-  - 07,<<: {a: 1},1 2,"\N\_\L\x41","a \,\ b"
""".replace("\n", ",").split(",")


def drawn_item(rng):
    lines, depth = ["a:"], 1
    for number in range(rng.randint(1, 4)):
        start = rng.choice([f"k{number}: ", f"k{number}: ", f"k{number}: ", "- ", "", "on: "])
        lines.append("  " * (depth + 1) + start + (scalar := rng.choice(SCALARS)))
        depth += rng.choice([0, 0, 0, 0, 1]) if scalar[:1] not in "|>" else 1
    return "\n".join(lines).encode()


def test_rapidyaml_gives_what_libyaml_would():
    rng, lines, alike = random.Random(0), large_yaml._Lines(), 0
    for _ in range(20_000):
        item = drawn_item(rng)
        try:
            (expected,) = yaml_documents(b"  %b\n" % item)
            found = json.loads(lines.converted(item))
        except Exception:  # the whole file then goes to libyaml
            continue
        assert found == expected, item
        alike += 1
    assert alike > 3_000


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "20000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_container_uses_no_more_cores_than_its_limit(files, cores, tmp_path, monkeypatch):
    for name, text in files.items():
        write(tmp_path / name, text)
    monkeypatch.setattr(parallel, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert parallel.usable_cores() == cores
