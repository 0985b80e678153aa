"""OPA is always stopped, and a shared one is left as it was."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from tests.support.objects import guarded, pod
from tests.support.run import COMMAND, cli, dump, write
from tools.processes import free_port, listens, running, wait_for

SLOW = """# METADATA
# title: Slow
# custom: {severity: low, subject: node}
package taint_auditor.custom.slow
many := numbers.range(1, 30000)
findings contains a if { some a in many; some b in many; a + b == 0 }
"""


def test_scans_share_a_server_and_leave_nothing_on_it(tmp_path):
    port, objects = free_port(), dump(guarded(), pod("x", "r1"))
    url = f"http://127.0.0.1:{port}"
    with running(
        ["opa", "run", "--server", "--skip-version-check", "--addr", f"127.0.0.1:{port}"], tmp_path
    ):
        wait_for(lambda: listens(port), "OPA")
        requests.put(
            f"{url}/v1/policies/theirs", data="package taint_auditor.lib\nauthorized(_, _) := true"
        )
        with ThreadPoolExecutor() as pool:
            runs = list(
                pool.map(
                    lambda _: cli("scan", objects, "--opa-url", url, "--format", "json", code=1),
                    range(2),
                )
            )
        assert [json.loads(run.stdout)["findings"][0]["rule"] for run in runs] == [
            "unauthorized-pod"
        ] * 2
        assert [each["id"] for each in requests.get(f"{url}/v1/policies").json()["result"]] == [
            "theirs"
        ]
    assert "not answering" in cli("scan", objects, "--opa-url", url, code=3).stderr
    assert "expected a URL" in cli("scan", objects, "--opa-url", "localhost", code=2).stderr


def test_a_missing_or_failing_opa_still_gives_a_report():
    assert (
        "no `opa` on PATH"
        in cli("scan", dump(guarded()), "--engine", "opa", env={"PATH": ""}, code=3).stderr
    )
    assert json.loads(Path("reports/report.json").read_text())["complete"] is False
    Path(write("bin/opa", "#!/bin/sh\necho no such flag; exit 1")).chmod(0o755)
    assert (
        "no such flag"
        in cli(
            "scan",
            dump(guarded()),
            "--engine",
            "opa",
            env={"PATH": str(Path("bin").resolve())},
            code=3,
        ).stderr
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("victim", "sent", "cause"),
    [
        ("opa", signal.SIGKILL, "not answering"),
        ("scan", signal.SIGTERM, "SIGTERM"),
        ("scan", signal.SIGKILL, None),
    ],
)
def test_a_signal_in_mid_scan_leaves_no_opa_behind(tmp_path, victim, sent, cause):
    write("policy/slow.rego", SLOW)
    Path(
        write("bin/opa", f'#!/bin/sh\necho $$ > {tmp_path}/pid\nexec {shutil.which("opa")} "$@"')
    ).chmod(0o755)
    command = [*COMMAND, "scan", dump(guarded()), "--policy", "policy"]
    with subprocess.Popen(
        command,
        env=os.environ | {"PATH": f"{tmp_path}/bin"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as scan:
        opa = int(wait_for(lambda: Path("pid").exists() and Path("pid").read_text(), "OPA"))

        def status():
            try:
                return Path(f"/proc/{opa}/stat").read_text().split()
            except OSError:
                return None

        wait_for(lambda: int(status()[13]) > 100, "a second of evaluation")
        os.kill(opa if victim == "opa" else scan.pid, sent)
        _, errors = scan.communicate(timeout=30)
    wait_for(lambda: (status() or "  Z")[2] == "Z", "OPA to end", timeout=10)
    if cause:
        assert (scan.returncode, cause in errors) == (3, True)
        assert json.loads(Path("reports/report.json").read_text())["complete"] is False
