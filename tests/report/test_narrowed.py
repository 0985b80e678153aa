"""A narrowed report says so, keeps what is its tenant's, and holds nothing of the others."""

import base64
import gzip
import re
from pathlib import Path

import pytest

from auditor.report.baseline import compare
from auditor.report.delivery.saved import opened
from auditor.report.formats import FORMATS, render
from auditor.report.merge import merge
from auditor.report.model import Narrowed
from auditor.report.narrow import narrow
from auditor.util.errors import InputError
from tests.support.families import FAMILY, guard, tenant_node
from tests.support.objects import BLANKET, listed, node, pod, stored, workload
from tests.support.rbac import binding, cluster_with, granted
from tests.support.run import ROOT, cli, scan, scan_paths, write

EVERYWHERE = ["blanket-toleration", "unauthorized-pod"]


def tenant(name, later):
    """With something of every sort that a report can mention."""
    space, labels = f"team-{name}", {"team": f"{name}-owner"}
    inside = {"namespace": space, "nodeSelector": {"tenant": name}}
    return [
        stored(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space, "labels": labels}}
        ),
        tenant_node(name),
        node(f"{name}{2 + later}", {"tenant": name}),
        pod(f"{name}-app", f"{name}1", [guard(name)], **inside),
        pod(f"{name}-guest", f"{name}1", namespace=f"{name}-guests", labels=labels),
        pod(f"{name}-stray{later}", f"{name}1", namespace=f"{name}-guests", labels=labels),
        pod(f"{name}-wide", f"{name}1", [BLANKET], **inside),
        pod(f"{name}-idle", "g1", namespace=space),
        pod(
            "agent-" + name[::-1],
            f"{name}1",
            [BLANKET],
            namespace="ops",
            owner=("DaemonSet", "agent"),
        ),
        *granted(f"@{name}-devs", "create pods", namespace=space),
        binding(f"{name}-old", "gone", "x", namespace=space),
    ]


def scanned(later=0, **options):
    write("d/base.json", listed(cluster_with()))
    for name in ("alpha", "omega"):
        write(f"d/{name}.json", listed(cluster_with(*tenant(name, later))[len(cluster_with()) :]))
        write(f"d/{name}-notes.txt", "text")
    exemptions = [{"rules": EVERYWHERE, "namespace": "ops", "reason": "Agreed"}] + [
        {"rules": EVERYWHERE, "namespace": f"{name}-guests", "name": "*-guest", "reason": "Agreed"}
        | {"pools": [f"tenant-{name}"], "ticket": f"{name}-1"}
        for name in ("alpha", "omega")
    ]
    config = {"pools": [FAMILY | {"access": []}], "exemptions": exemptions, "ownerLabel": "team"}
    return scan_paths("d", config=config, **options)


@pytest.fixture(scope="module")
def wholes(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("tenants"))
        earlier, report = scanned(), scanned(1)
        compare(report, earlier)
        write("d/omega-pods.json", '{"kind": "PodList", "items": [')
        partial = scanned(1, cluster="eu")
        compare(partial, scanned(cluster="eu", allow_partial=True))
        return {"whole": report, "partial": partial, "fleet": merge([report, partial])}


def everything_in(report):
    """Each format, and what the page has packed."""
    texts = {name: render(name, report) for name in FORMATS}
    packed = re.findall(r"H4sI[A-Za-z0-9+/=]+", texts["html"])
    texts["html"] += "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)
    return texts


CHOICES = [
    Narrowed(pools=["tenant-alpha"]),
    Narrowed(namespaces=["team-alpha", "alpha-guests"]),
    Narrowed(owners=["alpha-owner"]),
    Narrowed(pools=["tenant-alpha"], owners=["alpha-owner"]),
]


@pytest.mark.parametrize("to", CHOICES, ids=str)
@pytest.mark.parametrize("name", ["whole", "partial", "fleet"])
def test_nothing_of_another_tenant_is_left(wholes, name, to):
    whole = wholes[name]
    before = render("json", whole)
    report = narrow(whole, to)
    for format_name, text in everything_in(report).items():
        assert not re.search("omega|agemo|ledger", text), format_name
        assert "narrowed" in text.lower(), format_name
    assert render("json", whole) == before
    assert opened(render("json", report).encode(), "again") == report
    assert {pool.verdict for pool in report.pools} == {"breached"}
    assert report.exit_code("high") == whole.exit_code("high")
    names = {f.name for f in report.findings}
    assert {"alpha-stray1", "alpha-guest", "alpha-wide"} <= names
    assert {"alpha-app", "alpha-guest"} <= {each.name for each in report.pools[0].inventory}
    assert "alpha-1" in {entry.ticket for entry in report.exemptions}


def test_the_exit_code_follows_what_is_kept_and_nothing_passes_by_being_left_out(wholes):
    report = narrow(wholes["whole"], Narrowed(namespaces=["ops"]))
    assert (report.exit_code("low"), report.open) == (0, [])
    assert {rule.name: rule.result for rule in report.rules}["unauthorized-pod"] == "notEvaluated"
    passed = [
        {rule.name for rule in r.rules if rule.result == "passed"}
        for r in (report, wholes["whole"])
    ]
    assert set() < passed[0] <= passed[1]
    assert report.pools[0].reasons == [
        "It is breached for a cause that is left out of this narrowed report."
    ]
    assert [
        f.name for f in narrow(wholes["whole"], CHOICES[0]).baseline.resolved if f.namespace
    ] == ["alpha-stray0"]


def test_a_mistyped_name_gives_no_clean_report(wholes):
    for to in (
        Narrowed(["tenant-alfa"]),
        Narrowed([], ["team-alfa"]),
        Narrowed([], [], ["alfa-owner"]),
    ):
        with pytest.raises(InputError, match=r"Did you mean '.*alpha"):
            narrow(wholes["whole"], to)
    with pytest.raises(InputError, match="narrowed in different ways"):
        merge([narrow(wholes["whole"], CHOICES[0]), wholes["partial"]])


def test_the_command_never_overwrites_a_whole_report(wholes):
    write("out/report.json", whole := render("json", wholes["whole"]))
    cli("report", "out", "--owner=alpha-owner", "--output-dir=out", code=2)
    cli("report", "out", "--owner=alpha-owner", "--output-dir=out/theirs", code=2)
    assert Path("out/report.json").read_text() == whole
    shown = cli("report", "out", "--namespace=team-alpha", "--output-dir=theirs", code=1).stdout
    assert shown.startswith("NARROWED  to namespace team-alpha\n")
    assert "omega" not in "".join(path.read_text() for path in Path("theirs").iterdir())
    assert "is narrowed" in cli("scan", "x", "--baseline=theirs/report.json", code=2).stderr


def test_a_report_of_the_first_release_can_be_narrowed():
    stored_report = opened((ROOT / "tests/report/version-1.json").read_bytes(), "stored")
    assert stored_report.complete
    report = narrow(stored_report, Narrowed(["gpu"]))
    assert {f.pool for f in report.findings} == {"gpu", None}
    assert "signing" not in "".join(everything_in(report).values())


def test_the_fix_of_an_agent_without_pods_names_no_other_pool():
    agent = workload("DaemonSet", "agent", tolerations=[BLANKET], namespace="ops")
    exemption = {"rules": ["unauthorized-pod"], "namespace": "ops", "reason": "Agreed"}
    config = {"pools": [FAMILY], "exemptions": [exemption]}
    whole = scan(tenant_node("alpha"), tenant_node("omega"), agent, config=config)
    assert "tenant-alpha" in "".join(finding.fix for finding in whole.findings)
    part = narrow(whole, Narrowed(["tenant-omega"], [], []))
    assert (len(part.findings) > 0, "alpha" in render("json", part)) == (True, False)
