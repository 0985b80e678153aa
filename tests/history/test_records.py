"""The chain of records: what breaks it, and what must not."""

import gzip
import hashlib
import json
import random
import shutil
from pathlib import Path

import jsonschema
import pytest

from auditor.history.records.folder import RecordFolder
from auditor.history.records.state import state_of
from auditor.inventory.sources.files import read_files
from auditor.report.delivery.seal import Signer, Verifier
from auditor.report.delivery.stores import Folder
from tests.support.history import CLEAN, gaps, history, minutes, record, verdicts
from tests.support.keys import key_pair, openssl
from tests.support.objects import AUTHORIZED, GUARD, guarded, node, pod
from tests.support.run import ROOT, config_of, dump

DAY = 24 * 60


def files():
    return sorted(Path("out/records").glob("*.gz"))


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("six"))
        key_pair()
        for hour in range(6):
            record(60 * hour, *CLEAN, signer=Signer(Path("key.pem")))
    return folder


@pytest.fixture
def chain(six):
    shutil.copytree(six, ".", dirs_exist_ok=True)


def rewritten(path, **changes):
    """As someone would who knows how records are named."""
    data = gzip.compress(
        json.dumps(json.loads(gzip.decompress(path.read_bytes())) | changes).encode()
    )
    new = path.with_name(f"{path.name[:26]}{hashlib.sha256(data).hexdigest()}.json.gz")
    new.write_bytes(data)
    return new


def test_a_record_fits_its_schema_and_is_checked_with_ordinary_tools(chain):
    schema = json.loads((ROOT / "docs/schemas/record.schema.json").read_text())
    for path in files():
        jsonschema.validate(json.loads(gzip.decompress(path.read_bytes())), schema)
    openssl(
        "dgst", "-sha256", "-verify", "public.pem", "-signature", f"{path}.sig", path, check=True
    )
    period = history(verifier=Verifier.from_file(Path("public.pem")), verified=True)
    assert (verdicts(period), period.gaps) == ({"restricted": "clean"}, [])
    assert period.clusters[0].verified


@pytest.mark.parametrize("index", range(6))
@pytest.mark.parametrize("harm", ["remove", "edit", "rewrite", "empty"])
def test_any_removed_or_edited_record_is_a_gap(chain, index, harm):
    path = files()[index]
    if harm == "rewrite":
        rewritten(path, tool="other")
    if harm in ("remove", "rewrite"):
        path.unlink()
    else:
        path.write_bytes(gzip.compress(b"{}") * (harm == "edit"))
    period = history()
    assert (verdicts(period), period.exit_code("never")) == ({"restricted": "unknown"}, 3)
    assert any(start <= 60 * index <= end for start, end in gaps(period, "record"))


def test_the_next_scan_does_not_cover_up_a_removed_last_record(chain):
    files()[-1].unlink()
    record(360, *CLEAN)
    assert gaps(history(), "record 6 of out was removed") == [(240, 360)]
    assert gaps(history(end=180)) == []


def test_removing_the_first_records_does_not_pass_for_retention(chain):
    for path in files()[:4]:
        path.unlink()
    assert history().exit_code("never") == 3


def test_a_record_that_is_put_in_afterwards_is_a_gap(chain):
    rewritten(files()[1], tool="other")
    assert gaps(history(), "added afterwards") == [(0, 120)]


def test_with_a_public_key_every_record_must_be_signed_with_it(chain):
    key_pair("other.pem", "other-public.pem")
    record(360, *CLEAN)
    record(420, *CLEAN, signer=Signer(Path("other.pem")))
    assert gaps(history()) == []
    reasons = [gap.reason for gap in history(verifier=Verifier.from_file(Path("public.pem"))).gaps]
    assert reasons == [
        "record 7 of out is not signed",
        "record 8 of out is not signed with this key",
    ]


def test_a_newer_format_asks_for_an_upgrade(chain):
    rewritten(files()[-1], recordVersion=2)
    assert gaps(history(), "version 2: upgrade") == [(240, 300)]


def test_two_scans_at_once_are_both_kept_and_both_tied_in(chain):
    shutil.copytree("out", "other")
    record(360, *CLEAN)
    record(360, *CLEAN, pod("intruder", "r1"), folder="other")
    shutil.copytree("other", "out", dirs_exist_ok=True)
    for hour in range(7, 11):
        record(60 * hour, *CLEAN)
    assert (verdicts(history()), gaps(history())) == ({"restricted": "breached"}, [])
    for twin in (path for path in files() if path.name.startswith("00000007")):
        twin.rename("aside")
        assert gaps(history(), "record 7 of out was removed")
        Path("aside").rename(twin)


@pytest.mark.parametrize("written", [0, 1, 2])
def test_a_crash_between_its_files_breaks_nothing(chain, monkeypatch, written):
    def crashing(self, files):
        whole(self, dict(list(files.items())[:written]))
        raise KeyboardInterrupt

    whole, signer = Folder.write, Signer(Path("key.pem"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "write", crashing)
        record(360, *CLEAN, signer=signer)
    record(420, *CLEAN, signer=signer)
    period = history(verifier=Verifier.from_file(Path("public.pem")))
    assert (period.gaps, period.clusters[0].scans) == ([], 7 + (written == 2))


def test_retention_keeps_its_days_and_leaves_no_gap():
    for half_days in range(12):
        record(half_days * DAY / 2, *CLEAN, days=3)
    period = history()
    assert (minutes(period.start), period.gaps) == ((2 * DAY,), [])
    assert RecordFolder(Folder("out")).state(RecordFolder(Folder("out")).names()[1]).nodes


def test_a_clock_that_jumps_ahead_costs_no_record(chain):
    for at in (3000 * DAY, 3000 * DAY + 60, 360):
        record(at, *CLEAN)
    assert (len(files()), gaps(history(end=360))) == (9, [])


def test_each_record_gives_back_the_state_that_its_scan_saw():
    rng, states = random.Random(1), []
    for hour in range(15, 22):  # across midnight
        nodes = [
            guarded(f"r{n}") if rng.random() < 0.7 else node(f"r{n}")
            for n in range(rng.randint(2, 4))
        ]
        pods = [
            pod(f"p{n}", rng.choice([None, "r0", "r1"]), [GUARD], rng.choice([{}, AUTHORIZED]))
            for n in rng.sample(range(9), 6)
        ]
        objects = [
            *nodes,
            *(
                each | {"metadata": each["metadata"] | {"uid": str(n)}}
                for n, each in enumerate(pods)
            ),
        ]
        record(60 * hour, *objects)
        states.append(state_of(read_files([dump(*objects)], ()), config_of(None)))
    names = RecordFolder(Folder("out")).names()
    assert [RecordFolder(Folder("out")).state(name) for name in names] == states
