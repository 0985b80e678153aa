"""The walk-throughs' own commands, and the output that they show."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.cluster import shell_env, started
from tests.support.objects import BLANKET, node, workload
from tests.support.run import ROOT
from tools.processes import wait_for

STEP = re.compile(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


def shows(output, shown):
    """In what a page shows, `...` is any text, and lines may be wrapped anywhere."""
    pattern = ".*".join(r"\s+".join(map(re.escape, part.split())) for part in shown.split("..."))
    return bool(re.search(pattern, output, re.DOTALL))


def run_step(command, shown, env):
    """Its exit code and output. A step that runs until Ctrl-C gets that once it shows its text."""
    is_endless = "# until Ctrl-C" in command
    script = f"exec {command}" if is_endless else command
    log = Path("step.log")
    with log.open("w") as output:
        process = subprocess.Popen(
            ["bash", "-eo", "pipefail", "-c", script], env=env, stdout=output, stderr=output
        )
    try:
        if is_endless:
            with suppress(TimeoutError):  # the caller's assertion shows the output
                wait_for(
                    lambda: process.poll() is not None or shows(log.read_text(), shown), command
                )
            process.send_signal(signal.SIGINT)
        return process.wait(), log.read_text()
    finally:
        process.kill()


def follow(page, env=None, after_each=lambda command: None):
    """A step exits 0 unless its comment says otherwise."""
    env = env or os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    steps = STEP.findall((ROOT / "docs/walkthroughs" / page).read_text())
    for command, shown in steps:
        code, output = run_step(command, shown, env)
        stated = re.search(r"# exits (\d)", command)
        assert code == (int(stated[1]) if stated else 0), f"{command}\n{output}"
        assert shows(output, shown), f"{command}\n{output}"
        after_each(command)
    assert sum(bool(shown) for _, shown in steps) >= 2


def test_a_developer_checks_a_pull_request():
    shutil.copytree(ROOT / "examples/repository", ".", dirs_exist_ok=True)
    follow("developer.md")
    assert "key: spot" in Path("k8s/overlays/shop/kustomization.yaml").read_text()


def test_a_reviewer_signs_a_moment_and_a_period():
    shutil.copytree(ROOT / "examples/tenants", ".", dirs_exist_ok=True)
    follow("reviewer.md")
    assert '"debug"' in Path("pods.csv").read_text()


def test_a_platform_engineer_goes_from_init_to_enforcement(tmp_path_factory):
    flags = [
        f"--audit-policy-file={ROOT}/deploy/audit-policy.yaml",
        f"--audit-log-path={Path.cwd()}/logs/audit.log",
    ]
    taint = {"key": "dedicated", "value": "pci", "effect": "NoSchedule"}
    label = {"node-restriction.kubernetes.io/pool": "pci"}
    with started(tmp_path_factory, flags=flags) as cluster:
        cluster.plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": "ledger"}})
        cluster.create(
            node("pci-1", label, [taint]),
            node("general-1"),
            workload("Deployment", "api", [taint], namespace="ledger", nodeSelector=label),
            workload("CronJob", "nightly", [BLANKET]),
        )
        cluster.placed("api", namespace="ledger")
        follow(
            "platform.md",
            shell_env(cluster),
            lambda command: re.search("kubectl (apply|delete val)", command) and cluster.settle(),
        )
