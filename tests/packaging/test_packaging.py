import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import yaml

from auditor.util.yamltree import documents
from tests.support.objects import BLANKET, workload
from tests.support.run import EXAMPLE, ROOT, cli, write
from tools.generate import generated


def test_generated_files_are_current():
    stale = [
        name for name, text in generated().items() if (ROOT / name).read_bytes() != text.encode()
    ]
    assert stale == [], "run `make generate`"


def test_the_wheel_carries_the_policies_and_both_commands(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", ROOT],
        check=True,
    )
    env = os.environ | {
        "PYTHONPATH": str(tmp_path / "site"),
        "PATH": f"{tmp_path}/site/bin{os.pathsep}{os.environ['PATH']}",
    }
    where = [
        sys.executable,
        "-c",
        "from auditor.policy.rules.catalog import POLICIES; print(POLICIES)",
    ]
    assert subprocess.check_output(where, env=env, text=True).startswith(str(tmp_path))
    for command in (["taint-auditor"], ["kubectl", "taint-audit"]):
        done = subprocess.run([*command, "scan", *EXAMPLE], env=env, capture_output=True, text=True)
        assert (done.returncode, "unauthorized-pod" in done.stdout) == (1, True), done.stderr


def test_the_config_schema_accepts_the_example_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(
        json.loads((ROOT / "docs/schemas/config.schema.json").read_text())
    )
    validator.validate(next(documents((ROOT / "examples/taint-auditor.yaml").read_bytes())))
    assert not validator.is_valid({"pool": []})
    assert not validator.is_valid({"rules": {"pool-emtpy": {}}})


def test_the_pre_commit_hooks_command():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    write("k8s/web.yaml", workload("Deployment", "web", [BLANKET]))
    assert "k8s/web.yaml:1" in cli(*shlex.split(hook["entry"])[1:], *hook["args"], code=1).stdout
    assert not Path("reports").exists()


def test_the_example_fits_a_screen_and_has_the_verdict_that_the_readme_shows():
    printed = cli("scan", *EXAMPLE, "--format=summary", code=1).stdout
    shown = (ROOT / "README.md").read_text().split("```text\n")[1].split("```")[0]
    assert shown in printed
    assert len(printed.splitlines()) < 30
