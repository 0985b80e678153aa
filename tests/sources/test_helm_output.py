"""Findings in `helm template` output point to the chart."""

import shutil
import subprocess

import pytest
import yaml

from auditor.report.load import parse_report
from tests.support.objects import BLANKET, workload
from tests.support.run import cli, only, scan_paths, write


def manifest(name):
    return yaml.safe_dump(workload("Deployment", name, [BLANKET]))


@pytest.fixture
def rendered():
    for folder, chart, app in (("deploy/app", "shop", "web"), ("deploy/app/charts/db", "db", "db")):
        write(f"{folder}/Chart.yaml", f"apiVersion: v2\nname: {chart}\nversion: 1.0.0\n")
        write(f"{folder}/templates/{app}.yaml", f"{manifest(app)}---\n{manifest(f'{app}-2')}")
    return subprocess.check_output(["helm", "template", "deploy/app"], text=True)


def files(report):
    return {f.name: [(e.file, e.line) for e in f.evidence] for f in report.findings}


def in_chart(folder):
    web, db = f"{folder}/templates/web.yaml", f"{folder}/charts/db/templates/db.yaml"
    return {"web": [(web, None)], "web-2": [(web, None)], "db": [(db, None)], "db-2": [(db, None)]}


def test_piped_output_points_to_the_charts_files(rendered):
    done = cli("scan", "-", "--format", "json", stdin=rendered, code=1)
    assert files(parse_report(done.stdout.encode(), "")) == in_chart("deploy/app")


def test_saved_output_does_too_and_other_documents_keep_their_line(rendered):
    text = f"{rendered}---\n{manifest('extra')}".replace("\n", "\r\n")
    write("out/all.yaml", text)
    line = len(text.splitlines())
    assert files(scan_paths("out")) == in_chart("deploy/app") | {"extra": [("out/all.yaml", line)]}


def test_without_the_chart_a_repositorys_copy_is_the_file_to_edit(rendered):
    shutil.rmtree("deploy")
    path = write("out/all.yaml", rendered)
    assert files(scan_paths(path)) == in_chart("shop")
    assert {file for ((file, _),) in files(scan_paths("out")).values()} == {path}


def test_the_fix_names_both_files():
    path = write("all.yaml", f"---\n# Source: shop/templates/web.yaml\n{manifest('web')}")
    fix = only(scan_paths(path), "blanket-toleration").fix
    assert "shop/templates/web.yaml, rendered in all.yaml:3: remove" in fix


@pytest.mark.parametrize(
    "source", ["https://example.com/templates/a.yaml", "../templates/a.yaml", "the wiki"]
)
def test_other_source_comments_are_only_comments(source):
    path = write("all.yaml", f"# Source: {source}\n{manifest('web')}")
    assert [e.file for e in only(scan_paths(path), "blanket-toleration").evidence] == [path]
