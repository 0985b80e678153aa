"""Exceptions, daily results that roll up, and records that cannot be believed."""

import csv
import gzip
import hashlib
import io
import json
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from msgspec import json as records_json
from msgspec import structs

from auditor.history.records.folder import Name, RecordFolder, parse_record
from auditor.report.delivery.seal import Signer, Verifier
from auditor.report.delivery.stores import Folder
from tests.support.history import (
    CLEAN,
    beats,
    episodes,
    gaps,
    history,
    lines,
    minute,
    ordered,
    record,
    verdicts,
    visit,
)
from tests.support.keys import key_pair
from tests.support.objects import GUARD, pod
from tests.support.run import COMMAND, cli, write

INTRUDER, DAY = pod("intruder", "r1"), 1440
FILLED = {"reason": "Agreed", "approvedBy": "Security", "ticket": "CHG-88"}


def period_of(*arguments, code):
    return json.loads(cli("history", *arguments, "--format=json", code=code).stdout)


def offered(*arguments):
    table = cli("history", *arguments).stdout
    return yaml.safe_load(table[table.index("exceptions:\n  -") :].partition("\n\n")[0])[
        "exceptions"
    ]


@pytest.fixture
def spoiled():
    for at, extra in ((0, []), (60, [INTRUDER]), (120, []), (180, []), (900, []), (960, [])):
        record(at, *CLEAN, *extra)


def test_the_printed_entries_accept_exactly_what_they_were_printed_for(spoiled):
    entries = offered("out")
    assert [entry["rule"] for entry in entries] == ["gap", "unauthorized-pod"]
    unfilled = write("exceptions.yaml", {"exceptions": entries})
    assert "reason: fill this in" in cli("history", "out", "--exceptions", unfilled, code=2).stderr
    flags = "out", "--exceptions", write("e.yaml", {"exceptions": [e | FILLED for e in entries]})
    period = period_of(*flags, "--require=clean", code=0)
    (pool,) = period["pools"]
    assert (pool["verdict"], pool["exceptions"], pool["verdictWithoutExceptions"]) == (
        "clean",
        2,
        "breached",
    )
    assert period["gaps"][0]["exception"]["approvedBy"] == "Security"
    for name in ("table", "html"):
        text = " ".join(cli("history", *flags, f"--format={name}", code=0).stdout.split())
        assert "with 2 exceptions (otherwise breached)" in text
        assert text.count("Accepted by Security, ticket CHG-88: Agreed") == 2
    rows = csv.DictReader(
        io.StringIO(cli("history", *flags, "--format=csv").stdout.lstrip("\ufeff"))
    )
    assert [(r["record"], told) for r in rows if (told := r["exceptions"] or r["ticket"])] == [
        ("pool", "2"),
        ("gap", "CHG-88"),
        ("episode", "CHG-88"),
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"to": "2027-01-15T07:59Z"},
        {"from": "2027-01-15T06:01Z"},
        {"name": "other*"},
        {"pools": ["x"]},
        {"namespace": "x"},
    ],
)
def test_an_exception_that_does_not_cover_it_whole_is_named_and_changes_nothing(spoiled, change):
    entry = offered("out")[1] | FILLED | change
    flags = "--to=2027-01-15T09:00Z", "--exceptions", write("e.yaml", {"exceptions": [entry]})
    done = cli("history", "out", *flags, "--format=json", code=1)
    assert "covers nothing" in done.stderr
    assert len(json.loads(done.stdout)["unusedExceptions"]) == 1


def test_exceptions_as_people_type_them(spoiled):
    text = "\ufeffexceptions:\r\n- {rule: gap, from: 2027-01-15 09:00:00, to: 2027-01-15,"
    text += " reason: Upgrade, approvedBy: Ops}\r\n"
    cli("history", "out", "--exceptions", write("e.yaml", text), code=1)
    for wrong, said in (("approvedBy", "approver"), ("gap", "gapp"), ("2027-01-15,", "soon,")):
        changed = write("e.yaml", text.replace(wrong, said))
        assert "line 2" in cli("history", "out", "--exceptions", changed, code=2).stderr


@pytest.fixture
def days():
    """Three days, each replayed on its own. A visit crosses the first midnight."""
    for at in range(-360, 3 * DAY, 720):
        record(at, *CLEAN, *[pod("visitor", "r1", [GUARD])] * (at == 1080))
    write("audit.log", lines(ordered([*beats(-361, 3 * DAY, every=5), *visit(1070, 1090)])))
    for day in (15, 16, 17):
        span = f"--from=2027-01-{day}", f"--to=2027-01-{day}"
        cli("history", "out", *span, "--audit-log=audit.log", f"--output-dir=days/{day}")


def test_daily_results_come_to_the_same_as_the_whole_and_a_missing_day_is_a_gap(days):
    whole = period_of(
        "out", "--from=2027-01-15", "--to=2027-01-17", "--audit-log=audit.log", code=1
    )
    rolled = period_of("days", code=1)
    for period in (whole, rolled):
        period["episodes"] = [
            (e["rule"], e["start"], e["end"], e["actor"], e["ongoing"]) for e in period["episodes"]
        ]
    for key in ("from", "to", "episodes", "gaps", "logs"):
        assert rolled[key] == whole[key]
    for key in (
        "verdict",
        "reasons",
        "claims",
        "claimsOverTime",
        "nodes",
        "definitions",
        "existed",
    ):
        assert rolled["pools"][0][key] == whole["pools"][0][key]
    listed = cli("history", "days", "--format=inventory", code=1).stdout.splitlines()
    assert [row[4] for row in csv.reader(listed)] == ["pod", "ledger", "visitor"]
    shutil.rmtree("days/16")
    (gap,) = period_of("days", code=3)["gaps"]
    assert (gap["start"], gap["end"]) == ("2027-01-15T23:59:59Z", "2027-01-17T00:00:00Z")
    assert [
        pool["basis"] for pool in period_of("days", "out", "--to=2027-01-17", code=1)["pools"]
    ] == ["scans"]


def test_a_daily_result_that_is_not_signed_is_a_gap(days):
    key_pair()
    assert (
        "not signed" in period_of("days/17", "--public-key=public.pem", code=3)["gaps"][0]["reason"]
    )


def forge(name, **changes):
    """Replace a record, without its signature."""
    path = Path("out", name.path)
    forged = structs.replace(parse_record(path.read_bytes(), name), **changes)
    data = gzip.compress(records_json.encode(forged))
    new = Name(name.number, name.time, hashlib.sha256(data).hexdigest())
    path.unlink()
    Path(f"{path}.sig").unlink(missing_ok=True)
    write(f"out/{new.path}", data)
    write("out/last-record", f"{new}\n")


@pytest.mark.parametrize("removed", [0, 1])
@pytest.mark.parametrize("checks", [True, False])
def test_an_unsigned_record_cannot_explain_away_a_removed_one(removed, checks):
    key_pair()
    for hour in range(5):
        record(60 * hour, *CLEAN, *[INTRUDER] * (hour == removed), signer=Signer(Path("key.pem")))
    names = RecordFolder(Folder("out")).names()
    Path("out", names[removed].path).unlink()
    forge(names[-1], pruned_before=removed + 2)
    verifier = Verifier.from_file(Path("public.pem")) if checks else None
    assert gaps(history(end=120, verifier=verifier), "was removed")


@pytest.mark.parametrize("is_last", [False, True])
def test_a_breached_scan_whose_clock_was_behind_counts_where_the_chain_has_it(is_last):
    record(0, *CLEAN)
    record(60, *CLEAN)
    record(120 - DAY, *CLEAN, INTRUDER)
    if not is_last:
        record(180, *CLEAN)
    period = history(start=0, end=180)
    assert (verdicts(period), episodes(period)) == (
        {"restricted": "breached"},
        [("intruder", 60, 180, None)],
    )
    assert "dated 2027-01-14 08:00" in period.changes[0].message


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2)

    done = subprocess.run([*COMMAND, *arguments], preexec_fn=cap, capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def sparse(name, head, size):
    with Path(write(name, head)).open("ab") as file:
        file.truncate(size)
    return name


def test_what_is_past_a_limit_is_refused_by_name_within_a_cap_on_memory(clean):
    for head in ('{"auditID": "', '[{"auditID": "'):
        big = write("big.gz", gzip.compress(head.encode()) + gzip.compress(b"a" * 2**20) * 200)
        code, said = capped("history", "out", f"--audit-log={big}")
        assert (code, "big.gz: an entry is larger than the limit of 32 MiB" in said) == (2, True)
    code, said = capped("history", "out", "--audit-log", sparse("big.log", '{"a": "', 700 * 10**6))
    assert (code, "big.log: an entry is larger" in said) == (2, True)
    for arguments, name in (
        (["admission", "--config"], "big.yaml"),
        (["history", "out", "--exceptions"], "big.yaml"),
        (["report"], "big.json"),
    ):
        code, said = capped(*arguments, sparse(name, "{", 2**30))
        assert (code > 1, f"{name}: it is larger than the limit" in said) == (True, True)
    bomb = gzip.compress(b" " * 2**20) * 1500
    write(f"out/{Name(3, minute(30), hashlib.sha256(bomb).hexdigest()).path}", bomb)
    code, said = capped("history", "out")
    assert (code, "record 3 of out cannot be trusted: it unpacks to more" in said) == (3, True)
