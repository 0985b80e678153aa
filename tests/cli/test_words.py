"""The same words mean the same thing in every command."""

import json
from pathlib import Path

import pytest
from typer.main import get_command

from auditor.cli.app import COMMANDS, app_for
from tests.support.families import FAMILY, tenant_node
from tests.support.objects import BLANKET, pod
from tests.support.run import cli, dump, write

OPTIONS = {
    name: {flag: param for param in command.params for flag in param.opts}
    for name, command in get_command(app_for([])).commands.items()
}


@pytest.fixture
def tenants():
    write("taint-auditor.yaml", {"pools": [FAMILY]})
    spies = [pod(f"spy-{t}", f"{t}1", namespace=f"shop-{t}") for t in "ab"]
    return dump(*map(tenant_node, "abc"), *spies, pod("wide", None, [BLANKET], namespace="ops"))


def test_help_groups_the_commands_and_cuts_no_line_short():
    printed = cli("--help", code=0).stdout
    assert "Show evidence:" in printed
    for name, summary in COMMANDS.items():
        assert f"{name} {summary}" in " ".join(printed.split())


def test_kubectls_short_flags_stand_wherever_the_long_ones_do():
    for flags in OPTIONS.values():
        assert flags.get("-o") is flags.get("--format")
        assert flags.get("-n") is flags.get("--namespace")


@pytest.mark.parametrize(
    "command", [["scan"], ["explain", "wide"], ["what-if", "a:NoSchedule", "--node=a1"]]
)
def test_text_is_the_table(command, tenants):
    table, text = (cli(*command, tenants, "-o", name).stdout for name in ("table", "text"))
    assert table == text != ""


@pytest.mark.parametrize(
    "flags", [["--fail-on=low", "--fail-on", "never"], ["-o", "json", "--format=csv"]]
)
def test_a_flag_for_one_value_is_not_taken_twice(flags, tenants):
    assert "takes one value" in cli("scan", tenants, *flags, code=2).stderr
    cli("scan", tenants, "-o", "json", "--format=json", code=1)


def test_what_if_changes_every_pool_that_is_named(tenants):
    pools = "--pool=tenant-a", "--pool=tenant-b"
    printed = cli("what-if", "x:NoExecute", tenants, *pools, "-o", "json").stdout
    assert "spy-a" in printed
    assert "spy-b" in printed


@pytest.mark.parametrize("flags", [["--pool=tenant-a"], ["-n", "shop-b"], ["--pool=tenant-c"]])
def test_a_narrowed_scan_gives_what_narrowing_its_report_would(flags, tenants):
    env = {"SOURCE_DATE_EPOCH": "1800000000"}
    cli("scan", tenants, "--output-dir=whole", env=env)
    saved = cli("report", "whole", *flags, "-o", "json", env=env)
    scanned = cli("scan", tenants, *flags, "-o", "json", "--output-dir=part", env=env)
    assert (scanned.returncode, scanned.stdout) == (saved.returncode, saved.stdout)
    assert json.loads(Path("part/report.json").read_text())["narrowed"]


def test_a_narrowed_scan_replaces_nothing_that_speaks_for_the_cluster(tenants):
    cli("scan", tenants, "--history=2", code=1)
    before = Path("reports/report.json").read_bytes()
    assert "keeps its whole report" in cli("scan", tenants, "-n", "shop-a", code=1).stderr
    for flags in (["--output-dir=reports"], ["--history=2"], ["--metrics-file=m.prom"]):
        cli("scan", tenants, "--pool=tenant-c", *flags, code=2)
    assert Path("reports/report.json").read_bytes() == before
    assert "Did you mean" in cli("scan", tenants, "--pool=tenant-x", "-o", "json", code=2).stderr


def test_the_table_says_how_to_see_a_fix(tenants):
    assert "`-o fixes`" in cli("scan", tenants, code=1).stdout
    printed = cli("scan", tenants, "-o", "fixes", "-n", "shop-a", code=1).stdout
    assert "    # " in printed.partition("Pod shop-a/spy-a")[2]
    assert "spy-b" not in printed


def test_help_shows_no_python_type():
    assert "list[" not in cli("scan", "--help", code=0).stdout
