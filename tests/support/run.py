"""Running the product, in this process or as a command."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from threading import current_thread, main_thread

import pytest

from auditor.advise.audit import Options, audit
from auditor.inventory.sources.files import read_files
from auditor.policy.config.load import parse_config
from auditor.policy.config.model import Config
from tests.support import forked
from tests.support.objects import listed

ROOT = Path(__file__).parents[2]
NOW = datetime(2027, 1, 15, 6, tzinfo=UTC)
COMMAND = [sys.executable, "-m", "auditor"]
EXAMPLE = [
    ROOT / "examples/cluster.yaml",
    ROOT / "examples/manifests",
    "--config",
    ROOT / "examples/taint-auditor.yaml",
]
CORE = ("node-missing-taint", "unauthorized-pod", "blanket-toleration", "unauthorized-toleration")


def shared(path):
    found = ROOT.parent / "shared" / path
    if not found.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the public files are not beside this checkout: {path}")
    return found


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def dump(*objects):
    return write("dump.json", listed(objects))


def config_of(settings):
    return parse_config(json.dumps(settings).encode()) if settings else Config()


def scan_paths(*paths, config=None, exclude=(), now=NOW, **options):
    return audit(
        read_files(list(map(str, paths)), exclude), config_of(config), now, Options(**options)
    )


def scan(*objects, **options):
    report = scan_paths(dump(*objects), **options)
    assert "engine-failed" not in codes(report), report.coverage.notes
    return report


def codes(report):
    return [note.code for note in report.coverage.notes]


def found(report, *rules, status="open"):
    return {
        f"{finding.rule} {finding.severity} {finding.target}"
        for finding in report.findings
        if finding.status == status and finding.rule in (rules or CORE)
    }


def only(report, rule):
    (finding,) = (finding for finding in report.findings if finding.rule == rule)
    return finding


def result(report, rule):
    return next(each.result for each in report.rules if each.name == rule)


def cli(*arguments, stdin="", env=None, code=None):
    """With `env`, even an empty one, it starts a new interpreter."""
    arguments = list(map(str, arguments))
    if stdin or env is not None or current_thread() is not main_thread():
        done = subprocess.run(
            [*COMMAND, *arguments],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            env=os.environ | (env or {}),
            timeout=forked.TIMEOUT,
        )
    else:
        done = forked.run(arguments)
    assert "Traceback" not in done.stderr
    assert "a bug in" not in done.stderr
    assert code is None or done.returncode == code, done.stderr
    return done
