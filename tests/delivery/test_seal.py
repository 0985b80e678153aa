"""--sign-key and --public-key, held to sha256sum and openssl."""

import shutil
import subprocess
from pathlib import Path

import pytest

from auditor.report.delivery.output_folder import OutputFolder
from auditor.report.delivery.saved import fetch_reports
from auditor.report.delivery.seal import Signer, Verifier, sums_of
from auditor.report.delivery.stores import Folder
from auditor.util.errors import InputError
from tests.support.keys import key_pair, openssl
from tests.support.objects import guarded, node, pod
from tests.support.run import cli, dump, scan, write

CLEAN = guarded(), node("g1"), pod("web", "g1")


def checks_out(folder):
    sums = subprocess.run(
        ["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=folder, capture_output=True
    )
    verify = "dgst", "-sha256", "-verify", Path("public.pem").resolve(), "-signature"
    signature = openssl(*verify, "SHA256SUMS.sig", "SHA256SUMS", cwd=folder)
    return (sums.returncode, sums.stdout.count(b": OK"), signature.returncode) == (0, 3, 0)


def test_every_folder_is_signed_and_no_seal_outlives_its_reports():
    key_pair()
    whole, partial = dump(*CLEAN), write("partial.json", pod("lost", "gone"))
    flags = "--history=2", "--output-dir=out"
    for hour, (file, code) in enumerate([(whole, 0), (whole, 0), (partial, 3)]):
        env = {"SOURCE_DATE_EPOCH": str(1800000000 + 3600 * hour)}
        done = cli("scan", file, *flags, "--sign-key=key.pem", env=env, code=code)
    folders = ["out", "out/last-complete", *Path("out/history").iterdir()]
    assert list(map(checks_out, folders)) == [True] * 4
    cli("report", "out/last-complete", "--public-key=public.pem", code=0)
    secret = Path("key.pem").read_text().splitlines()[1]
    texts = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert secret.encode() not in b"".join([*texts, done.stdout.encode(), done.stderr.encode()])

    cli("scan", whole, *flags, code=0)
    assert sorted(path.name for path in Path("out").iterdir() if "report" not in path.name) == [
        "history",
        "last-record",
        "records",
    ]
    assert "not signed" in cli("report", "out", "--public-key=public.pem", code=3).stderr


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("clean"))
        return scan(*CLEAN)


def append(name):
    return lambda: write(f"fleet/a/{name}", Path(f"fleet/a/{name}").read_bytes() + b"\n")


def resummed():
    append("report.json")()
    write("fleet/a/SHA256SUMS", sums_of({"report.json": Path("fleet/a/report.json").read_bytes()}))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (append("report.json"), "report.json has changed"),
        (append("report.html"), "report.html has changed"),
        (lambda: Path("fleet/a/report.csv").unlink(), "report.csv, which was signed with it"),
        (lambda: Path("fleet/a/SHA256SUMS.sig").unlink(), "not signed"),
        (lambda: write("fleet/a/SHA256SUMS.sig", ""), "does not match"),
        (resummed, "does not match"),
        (key_pair, "another key"),
    ],
)
def test_any_change_makes_the_report_incomplete(clean, change, words):
    key_pair()
    OutputFolder(Folder("fleet/a"), signer=Signer(Path("key.pem"))).put(clean)
    assert fetch_reports("fleet", Verifier.from_file(Path("public.pem"))).reports == [clean]
    change()
    for location in ("fleet", "fleet/a", "fleet/a/report.json"):
        (report,) = fetch_reports(location, Verifier.from_file(Path("public.pem"))).reports
        assert (report.exit_code("never"), report.pools[0].verdict) == (3, "unknown")
        assert words in report.pools[0].reasons[0]
        assert "passed" not in {rule.result for rule in report.rules}


def test_a_copy_or_a_pipe_has_no_signature_and_a_merge_can_be_signed(clean):
    key_pair()
    OutputFolder(Folder("out"), signer=Signer(Path("key.pem"))).put(clean)
    key = "--public-key=public.pem"
    shutil.copy("out/report.json", "out/copy.json")
    assert "does not list" in cli("report", "out/copy.json", key, code=3).stderr
    cli("report", "-", key, stdin=Path("out/report.json").read_text(), code=3)
    cli(
        "report",
        "out",
        key,
        "--pool=restricted",
        "--output-dir=theirs",
        "--sign-key=key.pem",
        code=0,
    )
    assert checks_out("theirs")


def test_somebody_elses_sums_are_left_alone(clean):
    write("out/SHA256SUMS", sums_of({"release.tar": b""}))
    write("out/SHA256SUMS.sig", "theirs")
    OutputFolder(Folder("out")).put(clean)
    assert Path("out/SHA256SUMS.sig").read_text() == "theirs"
    key_pair()
    with pytest.raises(InputError, match="lists other files"):
        OutputFolder(Folder("out"), signer=Signer(Path("key.pem")))


def test_nothing_in_a_fleets_folder_escapes_the_check_or_is_lost(clean):
    key_pair()
    signer, key = Signer(Path("key.pem")), "--public-key=public.pem"
    breached = scan(*CLEAN, pod("stray", "r1"), cluster="prod")
    for folder, report in (("fleet/local", clean), ("fleet/prod", breached)):
        OutputFolder(Folder(folder), signer=signer).put(report)
    checked = "report", "fleet", "--max-age=0", key
    shutil.copytree("fleet/local", "fleet", dirs_exist_ok=True)
    assert "hides the reports in local, prod" in cli(*checked, code=3).stderr
    for name in ("report.json", "SHA256SUMS"):
        Path("fleet", name).unlink()

    cli(*checked, "--output-dir=fleet", "--sign-key=key.pem", code=1)
    write("fleet/report.html", "All is well")
    assert "report.html has changed" in cli(*checked, code=3).stderr
    cli(*checked, "--output-dir=fleet", "--sign-key=key.pem", code=1)
    cli(*checked, code=1)

    key_pair("other.pem", "other-public.pem")
    shown = cli("report", "fleet/prod", "--public-key=other-public.pem", "--format=csv", code=3)
    assert ("kubectl" in shown.stdout, "Withheld" in shown.stdout) == (False, True)

    for flags in ([], ["--sign-key=key.pem"]):
        cli("report", "fleet/local", "--output-dir=fleet/prod", *flags, code=2)
    assert checks_out("fleet/prod")


def test_keys_as_people_save_them():
    key_pair()
    text = Path("key.pem").read_text()
    openssl("pkcs8", "-topk8", "-nocrypt", "-in", "key.pem", "-out", "pkcs8.pem", check=True)
    parameters = openssl("ecparam", "-name", "prime256v1").stdout
    saved = [text.replace("\n", "\r\n").encode("utf-16"), parameters + text, text.strip()]
    verifier, data = Verifier.from_file(Path("public.pem")), b"{}"
    for file in ("pkcs8.pem", *(write(f"{n}.pem", each) for n, each in enumerate(saved))):
        Folder("out").write(Signer(Path(file)).seal({"report.json": data}))
        assert verifier.problem(Folder("out"), "report.json", data) == ""


def test_a_bad_key_is_named_and_never_quoted():
    key_pair()
    key_pair("p384.pem", "p384-public.pem", "secp384r1")
    openssl("ec", "-in", "key.pem", "-aes128", "-passout", "pass:abcd", "-out", "locked.pem")
    openssl("genpkey", "-algorithm", "ed25519", "-out", "other.pem", check=True)
    for load, file, words in (
        (Signer, "public.pem", "does not hold an ECDSA P-256 private key"),
        (Signer, "locked.pem", "without a password"),
        (Signer, "p384.pem", "another type"),
        (Signer, "other.pem", "another type"),
        (Signer, ".", "Is a directory"),
        (Verifier.from_file, "key.pem", "-pubout"),
        (Verifier.from_file, "p384-public.pem", "another type"),
    ):
        with pytest.raises(InputError, match=words):
            load(Path(file))
    text = Path("key.pem").read_text()
    for arguments in (
        ["scan", dump(*CLEAN), "--sign-key", text],
        ["report", "x", "--public-key", text],
    ):
        assert text.splitlines()[1][:12] not in cli(*arguments, code=2).stderr
    assert not Path("reports").exists()
    assert "--output-dir" in cli("scan", "x", "--format=csv", "--sign-key=key.pem", code=2).stderr
