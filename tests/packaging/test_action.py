"""action.yml. No runner is here, so its scripts are run as one would run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.objects import BLANKET, workload
from tests.support.run import ROOT, write

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}


def test_actionlint_accepts_its_use_and_its_steps():
    """actionlint reads an action's steps only when they are a workflow's."""
    subprocess.run(["git", "init", "-q"], check=True)
    shutil.copy(ROOT / "action.yml", ".")
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    use = {"uses": "./", "with": dict.fromkeys(inputs, "x")}
    job = {"runs-on": "ubuntu-latest", "steps": [use, *ACTION["runs"]["steps"]]}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"scan": job}}
    write(".github/workflows/scan.yml", yaml.safe_dump(workflow))
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr


def run(step, **env):
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[step]["run"]]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True).returncode


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ({"PATHS": "my k8s\n$(touch pwned)\n"}, 2),
        ({"PATHS": ""}, 1),
        ({"PATHS": "my k8s\n", "EXCLUDE": "web.yaml\n"}, 3),
        ({"PATHS": "my k8s", "FAIL_ON": "never"}, 0),
    ],
)
def test_its_scan_gives_sarif_a_summary_and_the_exit_code(inputs, code, tmp_path_factory):
    temp = tmp_path_factory.mktemp("runner")
    (temp / "taint-auditor").symlink_to(Path(sys.executable).parents[1])
    write("my k8s/web.yaml", workload("Deployment", "web", [BLANKET]))
    files = {name: str(temp / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    env = {"CONFIG": "", "EXCLUDE": "", "FAIL_ON": "medium", "RUNNER_TEMP": str(temp)}
    assert run("scan", **env | files | inputs) == 0
    outputs = dict(line.split("=") for line in (temp / "GITHUB_OUTPUT").read_text().splitlines())
    assert run("verdict", CODE=outputs["exit-code"]) == code
    assert not Path("pwned").exists()
    if code < 2:
        (sarif,) = json.loads(Path(outputs["reports"], "report.sarif").read_text())["runs"]
        assert "blanket-toleration" in [result["ruleId"] for result in sarif["results"]]
        assert "shop/web" in (temp / "GITHUB_STEP_SUMMARY").read_text()
