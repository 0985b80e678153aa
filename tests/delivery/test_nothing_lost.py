"""Under default settings, no file is lost and no secret or other tenant's name gets out."""

import json
from pathlib import Path

import pytest

from auditor.report.formats import FORMATS
from tests.support.drafts import node_pool, taint, tenant
from tests.support.keys import key_pair
from tests.support.objects import guarded, pod
from tests.support.run import cli, dump, write

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("report.html", "<title>pytest</title>"),
        ("report.csv", "name,amount\n"),
        ("report.json", '{"SchemaVersion": 2}'),
    ],
)
def test_a_scan_does_not_overwrite_what_it_did_not_write(name, content):
    path = write(f"reports/{name}", content)
    assert path in cli("scan", dump(guarded()), code=2).stderr
    assert [file.read_text() for file in Path("reports").iterdir()] == [content]


def test_nor_does_history_and_each_replaces_its_own():
    for _ in range(2):
        cli("scan", dump(guarded(), pod("a", "r1")), "--history=2", code=1)
        cli("history", "reports", "--output-dir=page", code=1)
    path = write("page/history.html", "<title>Our company</title>")
    assert path in cli("history", "reports", "--output-dir=page", code=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        f"kind: Pod\nspec:\n  password: *{SECRET}\n",
        f"kind: Pod\n{SECRET}: a\n{SECRET}: b\n",
        f"kind: Pod\nspec:\n  password: @{SECRET}\n",
        f'kind: Pod\nspec:\n  password: "\\{SECRET}\n',
        f'{{"kind": "Pod", "password": {SECRET}: }}',
        json.dumps(node_pool("a", taints=f"export PASSWORD={SECRET}")),
        json.dumps(node_pool("a", taints=f'{{{{ default "{SECRET}" }}}}')),
    ],
)
def test_a_mistake_is_named_by_its_place_and_never_quoted(text):
    write("input/web.yaml", text)
    write("input/node.json", guarded())
    done = cli("scan", "input", "--history=1")
    written = "".join(file.read_text() for file in Path("reports").glob("report.*"))
    assert "web.yaml" in done.stdout or "NodePool a" in done.stdout
    assert SECRET not in done.stdout + done.stderr + written


def test_a_report_for_one_tenant_never_names_the_node_of_another():
    family = {"name": "t-{value}", "forEach": "tenant", "taints": ["tenant={value}:NoSchedule"]}
    config = write("config.json", {"pools": [family | {"namespaces": ["team-{value}"]}]})
    both = pod("both", "node-b", [taint("tenant", "a"), taint("tenant", "b")], namespace="team-b")
    cli("scan", dump(*tenant("a"), *tenant("b"), both), "--config", config, "--history=1", code=1)
    for command, names in (("report", FORMATS), ("history", ("table", "json", "csv", "html"))):
        printed = [cli(command, "reports", "--pool=t-a", "--format", n).stdout for n in names]
        assert any("both" in text for text in printed)
        assert not any("node-b" in text for text in printed)


def test_a_scan_that_signs_compares_only_with_a_report_that_it_signed():
    key_pair("key.pem", "public.pem")
    signed = ["--sign-key=key.pem", "--only-new"]
    cli("scan", dump(guarded()), "--history=2", *signed, code=0)
    breached = dump(guarded(), pod("a", "r1"))
    cli("scan", breached, "--output-dir=forged", code=1)
    Path("reports/report.json").write_bytes(Path("forged/report.json").read_bytes())
    printed = cli("scan", breached, "--history=2", *signed, code=1).stdout
    assert "cannot be used as the baseline" in " ".join(printed.split())
    cli("scan", breached, "--history=2", *signed, code=0)
    refused = cli("scan", breached, "--baseline=forged", "--output-dir=new", *signed, code=2)
    assert "must be signed" in refused.stderr
    cli("scan", breached, "--baseline=reports", "--output-dir=new", *signed, code=0)
