"""Every shape of a log gives the same visits, and a log with something missing gives a gap."""

import gzip
import hashlib
import json
import random
from pathlib import Path

import pytest

from auditor.util.errors import InputError
from tests.support.history import (
    beats,
    episodes,
    event,
    gaps,
    history,
    lines,
    minutes,
    ordered,
    verdicts,
    visit,
    wrote,
)
from tests.support.log_shapes import SHAPES, aks, aks_row, eks, gke
from tests.support.objects import pod
from tests.support.run import cli, write

DRY = wrote(20, "create", pod("dry", "r1"), query="?dryRun=All")
FAILED = wrote(21, "create", pod("failed", "r1"), code=422)
PADDING = [
    event(n / 20, "create", "configmaps", "a", requestObject={"data": {"a": "é" * 300}})
    for n in range(400)
]
EVENTS = ordered([*beats(), *visit(10, 10.03), DRY, FAILED, *PADDING])
FOUND = [("visitor", 10, 10.03, "joe")]

pytestmark = pytest.mark.usefixtures("clean")


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same(shape):
    period = history(write("log", SHAPES[shape](EVENTS)))
    assert (episodes(period), period.gaps) == (FOUND, [])
    assert [len(episode.objects) for episode in period.episodes if episode.kind == "Pod"] == [1, 1]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_file_that_is_cut_anywhere_never_passes(shape):
    text, rng = SHAPES[shape](EVENTS), random.Random(shape)
    for cut in (rng.randrange(len(text) // 3), rng.randrange(len(text) // 3, int(len(text) * 0.9))):
        try:
            period = history(write("log", text[:cut]))
        except InputError as error:
            assert str(error).startswith("log: ")
        else:
            assert period.gaps or (shape, episodes(period)) == ("twice, backwards", FOUND)


@pytest.mark.parametrize("size", [700, 4096, 100_000])
def test_a_large_file_is_read_in_parts_by_several_processes(monkeypatch, size):
    monkeypatch.setattr("auditor.history.auditlog.files.PART_BYTES", size)
    monkeypatch.setattr("auditor.history.auditlog.log.PARALLEL_FROM", 0)
    period = history(write("log", lines(EVENTS)))
    assert (episodes(period), period.gaps, period.clusters[0].log.entries) == (
        FOUND,
        [],
        len(EVENTS),
    )
    cut = lines(EVENTS).replace(json.dumps(DRY), json.dumps(DRY)[:-300])
    assert gaps(history(write("log", cut)), "cut short")


def rotated(events, folder, size=100):
    """As the API server names them: for the moment of the write that did not fit."""
    for start in range(0, len(events), size):
        following = events[start + size : start + size + 1]
        time = following[0]["stageTimestamp"][:19].replace(":", "-") if following else ""
        name = f"{folder}/audit-{time}.999.log.gz" if following else f"{folder}/audit.log"
        data = lines(events[start : start + size]).encode()
        write(name, gzip.compress(data) if following else data)
    return sorted(map(str, Path(folder).iterdir()))


def test_several_servers_rotated_files_in_any_order():
    create, binding, delete = visit(10, 10.03)
    files = rotated(ordered([*beats(), create, delete]), "a", 30)
    files += rotated(ordered([*beats(server="apiserver-b"), binding]), "b", 45)
    period = history(*random.Random(1).sample(files, len(files)), "a")
    assert (episodes(period), period.gaps) == (FOUND, [])
    assert period.clusters[0].log.servers == ["apiserver-a", "apiserver-b"]
    for missing in files[:4] + files[5:]:  # the first server's last file starts after the last scan
        assert history(*(file for file in files if file != missing)).gaps, missing


def test_a_missing_rotation_shows_however_short_it_was():
    busy = ordered([*beats(), *(event(30 + n / 600, "get", "pods") for n in range(300))])
    files = rotated(busy, "logs")
    assert history("logs").gaps == []
    Path(files[1]).unlink()
    assert gaps(history("logs"), "a rotated file of the audit log is missing")


def test_a_server_that_takes_anothers_place_leaves_no_gap():
    write("logs/a/audit.log", lines(beats()))
    write("logs/b/audit.log", lines(beats(end=30, server="apiserver-b")))
    assert gaps(history("logs"), "one API server") == [(30, 60)]
    write("logs/c/audit.log", lines(beats(start=29, server="apiserver-c")))
    assert history("logs").gaps == []


@pytest.mark.parametrize(
    ("events", "expected", "cause"),
    [
        (beats(start=5), [(0, 60)], "starts too late"),
        (beats(end=59.5), [(59.5, 60)], "ends too early"),
        (beats(end=20) + beats(start=24), [(20, 60)], "is silent"),
        (beats(start=-5, end=65, every=5), [], ""),
        (beats(start=-1, end=61, every=31), [(0, 60)], "is silent"),
        (beats(start=100, end=200), [(0, 60)], "starts too late"),
    ],
)
def test_a_time_that_the_log_does_not_cover(events, expected, cause):
    period = history(write("log", lines(events)))
    assert gaps(period, cause) == expected
    assert verdicts(period) == {"restricted": "unknown" if expected else "clean"}


def test_a_cut_line_is_a_gap_and_the_rest_is_still_read():
    text = lines(EVENTS).replace(json.dumps(DRY), json.dumps(DRY)[:-300])
    period = history(write("log", text))
    assert (episodes(period), gaps(period, "an entry of log is cut short")) == (FOUND, [(20, 60)])


def test_an_oversized_entry_is_a_gap_if_it_could_bear_on_a_pool():
    huge = wrote(5, "create", pod("huge", "r1"))
    quiet = [*map(eks, beats()), eks(PADDING[0], 600)]
    assert history(write("log", {"events": quiet})).gaps == []
    assert gaps(history(write("log", {"events": [*quiet, eks(huge, 600)]})), "entry's size") == [
        (5, 60)
    ]
    row = aks_row(huge) | {"ResponseObject": "skipped-too-big-size-object"}
    assert gaps(history(write("log", [*map(aks_row, beats()), row])), "entry's size") == [(5, 60)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('{"events": []}', "is empty"),
        ("I0115 06:00:00 starting\n", "is not an audit log"),
        ('{"kind": "Pod"}\n', "holds no audit event"),
        (b"\x28\xb5\x2f\xfd", "Zstandard"),
        (
            lines([gke(DRY), gke(DRY) | {"resource": {"labels": {"cluster_name": "dev"}}}]),
            "mixes the clusters dev, prod",
        ),
        (
            lines(
                gke(DRY) | {"resource": {"labels": {"cluster_name": "prod", "location": place}}}
                for place in ("eu", "us")
            ),
            "mixes the clusters eu/prod, us/prod",
        ),
        (lines(aks(DRY) | {"resourceId": name} for name in "ab"), "mixes the clusters a, b"),
        (lines(aks_row(DRY) | {"_ResourceId": name} for name in "ab"), "mixes the clusters a, b"),
    ],
)
def test_what_is_no_log_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        history(write("log", content))


def test_an_export_to_s3_with_its_other_streams_and_each_files_digest():
    write("export/aws-logs-write-test", "Permission Check Successful")
    other = "2027-01-15T06:00:00.000Z I0115 06:00:00 leaderelection.go:250] {attempting}\n"
    write("export/task/kube-scheduler-1/000000.gz", gzip.compress(other.encode()))
    audit = write(
        "export/task/kube-apiserver-audit-1/000000.gz",
        gzip.compress(SHAPES["eks in s3"](EVENTS).encode()),
    )
    period = history("export")
    assert (episodes(period), period.gaps) == (FOUND, [])
    (read,) = (log for log in period.logs if log.first)
    assert (len(period.logs), minutes(read.first, read.last)) == (3, (-1, 61))
    assert read.sha256 == hashlib.sha256(Path(audit).read_bytes()).hexdigest()
    write("export/task/kube-apiserver-audit-1/000001", json.dumps(DRY)[:200])
    with pytest.raises(InputError, match="000001: it is not an audit log"):
        history("export")


def test_a_pipes_digest():
    text = lines(EVENTS)
    period = json.loads(cli("history", "out", "--audit-log=-", "--format=json", stdin=text).stdout)
    assert period["logs"][0]["sha256"] == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(("code", "is_gap"), [(4, True), (13, True), (14, True), (7, False)])
def test_on_gke_a_write_that_failed_late_may_have_been_stored(code, is_gap):
    late = gke(wrote(5, "create", pod("late", "r1")))
    late["protoPayload"] |= {"status": {"code": code}, "response": {"kind": "Status"}}
    assert bool(gaps(history(write("log", [*map(gke, beats()), late])), "failed late")) == is_gap
