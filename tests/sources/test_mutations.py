"""No damage to a valid input gives a crash, and no cut JSON a pass."""

import json
import random
from contextlib import suppress

import pytest
import yaml

from auditor.inventory.sources.files import read_files
from auditor.policy.config.load import parse_config
from auditor.report import formats
from auditor.util.errors import InputError
from tests.support.damage import with_wrong_value
from tests.support.objects import BLANKET, GUARD, affinity, guarded, listed, pod, term, workload
from tests.support.run import ROOT, scan_paths, write
from tests.support.wrappers import WRAPPERS

OBJECTS = [
    guarded(),
    pod(
        "a",
        "r1",
        [GUARD],
        {"a": "b"},
        owner=("Job", "j"),
        nodeSelector={"a": "b"},
        affinity=affinity(term("a", "Gt", "1")),
    ),
    workload("CronJob", "b", [BLANKET]),
    *yaml.safe_load_all((ROOT / "examples/manifests/node-groups.yaml").read_text()),
]


def with_wrong_bytes(rng, text):
    at = rng.randrange(len(text))
    return (
        text[:at]
        + rng.choice(
            [b"", b"\0", b"\xff", b"{", b'"', b"\n", b"*a", b"&a ", b": ", b"\\", b"!!int "]
        )
        + text[at + rng.randint(0, 9) :]
    )


def test_a_damaged_dump_gives_a_report_or_a_message():
    rng, reports = random.Random(1), 0
    for number in range(160):
        dumps = rng.choice([json.dumps, yaml.safe_dump])
        whole = listed(OBJECTS)
        text = (
            dumps(with_wrong_value(rng, whole))
            if number % 3
            else with_wrong_bytes(rng, dumps(whole).encode())
        )
        try:
            report = scan_paths(write("input", text))
        except InputError:
            continue
        reports += 1
        assert not [note for note in report.coverage.notes if note.code.startswith("engine")], text
        assert formats.render(formats.FORMATS[number % len(formats.FORMATS)], report)
    assert 60 < reports < 150


def test_a_damaged_wrapper_gives_an_inventory_or_a_message():
    rng, read = random.Random(3), 0
    for number in range(600):
        whole = rng.choice(OBJECTS[:3])
        for wrapper in rng.sample(list(WRAPPERS), 2):
            whole = WRAPPERS[wrapper](with_wrong_value(rng, whole))
        text = rng.choice([json.dumps, yaml.safe_dump])(with_wrong_value(rng, whole)).encode()
        with suppress(InputError):
            read_files([write("input", text if number % 3 else with_wrong_bytes(rng, text))])
            read += 1
    assert 300 < read < 600


@pytest.mark.parametrize("ending", ["", "\n---\n"], ids=["json", "yaml"])
def test_wrappers_that_nest_too_deeply_give_a_message(ending):
    text = '{"type": "ADDED", "object": ' * 195 + json.dumps(guarded()) + "}" * 195 + ending
    with pytest.raises(InputError, match="limit"):
        read_files([write("input", text)])


def test_a_damaged_config_gives_a_config_or_a_message():
    rng, refused = random.Random(2), 0
    text = (ROOT / "examples/taint-auditor.yaml").read_bytes()
    for number in range(400):
        try:
            parse_config(
                with_wrong_bytes(rng, text)
                if number % 2
                else yaml.safe_dump(with_wrong_value(rng, yaml.safe_load(text))).encode()
            )
        except InputError:
            refused += 1
    assert 200 < refused < 400


def test_json_cut_anywhere_is_refused_or_partial():
    write("d/nodes.json", guarded())
    whole = json.dumps(listed(OBJECTS[1:3]))
    for length in range(len(whole)):
        write("d/rest.json", whole[:length])
        assert [note.level for note in read_files(["d"]).notes] == ["partial"], whole[:length]


@pytest.mark.parametrize("field", ["kind", "name", "nodeName", "key", "phase"])
def test_a_byte_that_is_not_text_is_no_crash(field):
    text = json.dumps(OBJECTS[1]).encode()
    damaged = text.replace(f'"{field}": "'.encode(), f'"{field}": "'.encode() + b"\xff")
    with suppress(InputError):
        assert not scan_paths(write("a.json", damaged)).complete


@pytest.mark.parametrize("value", [b'"\xff"', b"1e999"])
@pytest.mark.parametrize("beside", [b'"controller"', b'"nodeAffinity"', b'"effect"'])
def test_damage_in_a_field_that_only_the_mirror_reads_is_named(beside, value):
    text = json.dumps(listed(OBJECTS[1:2])).encode()
    damaged = text.replace(beside, b'"other": ' + value + b", " + beside)
    with pytest.raises(InputError, match="line 1: Pod a: "):
        scan_paths(write("a.json", damaged))
