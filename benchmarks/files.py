"""Scans of dumps, beside `opa eval` and conftest."""

import json
import sys
import time
from pathlib import Path

from benchmarks.generator import Spec, generate, write_as_kubectl, write_dump
from benchmarks.measure import SCAN, Command, Cost, in_turns, measure, median, row
from tools.install import BIN, chromium

_ROOT = Path(__file__).parents[1]
_PEER = Path(__file__).with_name("peer")
_CORE = ("node-missing-taint", "unauthorized-pod", "blanket-toleration")


def _ours(folder: Path) -> set[str]:
    """Exempt ones too, since the peer knows no exemptions."""
    findings = json.loads((folder / "reports/report.json").read_bytes())["findings"]
    return {
        f"{finding['rule']} {obj['name']}"
        for finding in findings
        for obj in finding["objects"]
        if finding["rule"] in _CORE and obj["kind"] in ("Pod", "Node")
    }


def opa_eval(dump: Path, rule: str = "deny") -> Command:
    return [BIN / "opa", "eval", "-f", "raw", "-d", _PEER, "-i", dump, f"data.main.{rule}"]


def beside_opa(folder: Path, work: str, dump: Path, *flags: str | Path, turns: int = 3) -> Cost:
    """Our cost. Before each run of the peer come three of ours."""
    ours: Command = [*SCAN, dump, *flags]
    *own, peer = in_turns([ours, ours, ours, opa_eval(dump)], folder, turns)
    cost = median(own)
    row(work, "taint-auditor", cost)
    row(work, "opa eval", f"{peer}: {peer.seconds / cost.seconds:.1f} times; {agreed(folder)}")
    return cost


def agreed(folder: Path) -> str:
    """That the last scan and the peer that has just run found the same."""
    ours, theirs = _ours(folder), json.loads((folder / "stdout").read_bytes())
    if theirs and isinstance(theirs[0], dict):  # conftest
        theirs = [failure["msg"] for failure in theirs[0]["failures"]]
    if not ours or ours != set(theirs):
        raise RuntimeError(f"the tools disagree: {len(ours)} and {len(theirs)} violations")
    return f"the same {len(ours):,} violations"


def _compare(folder: Path, form: str, pods: int, dump: Path) -> None:
    work = f"{pods:,} pods, {form}, {dump.stat().st_size / 1e6:,.0f} MB"
    beside_opa(folder, work, dump, turns=1 if pods > 50_000 else 3)
    answer = (folder / "stdout").read_bytes()
    cost = measure([*SCAN, dump, "--engine=opa"], folder)
    (folder / "stdout").write_bytes(answer)
    row(work, "with --engine opa", f"{cost}; {agreed(folder)}")
    if pods < 50_000:  # more would take more memory than the machine has
        cost = measure([BIN / "conftest", "test", "-o", "json", "-p", _PEER, dump], folder, 1)
        row(work, "conftest", f"{cost}; {agreed(folder)}")
    dump.unlink()


def dumps(folder: Path) -> None:
    path = folder / "dump.json"
    _compare(folder, "YAML", 3_000, write_dump(Spec(3_000), folder / "dump.yaml"))
    _compare(folder, "indented", 30_000, write_as_kubectl(generate(Spec(30_000)), path))
    _compare(folder, "compact JSON", 150_000, write_dump(Spec(150_000), path))


def pools(folder: Path) -> None:
    spec = Spec(150_000, pools=20)
    (folder / "config.json").write_text(json.dumps(spec.config()))
    dump = write_dump(spec, folder / "pools.json")
    for engine in ("embedded", "opa"):
        cost = measure([*SCAN, dump, "--config=config.json", "--engine", engine], folder)
        row("150,000 pods, 20 pools", f"taint-auditor, {engine}", cost)
    dump.unlink()


def startup(folder: Path) -> None:
    example = [_ROOT / "examples/cluster.yaml", _ROOT / "examples/manifests"]
    row(
        "the example",
        "taint-auditor",
        measure([*SCAN, *example, "--config", _ROOT / "examples/taint-auditor.yaml"], folder, 15),
    )
    row(
        "import json, yaml",
        "python",
        measure([sys.executable, "-c", "import json, yaml"], folder, 15),
    )


def html(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    for title, spec in (
        ("150,000 pods", Spec(150_000)),
        ("150,000 violating pods", Spec(150_000, all_blanket=True)),
    ):
        row(
            title,
            "taint-auditor",
            measure([*SCAN, write_dump(spec, folder / "html.json")], folder, 1),
        )
        report = folder / "reports/report.html"
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium()).new_page()
            start = time.perf_counter()
            page.goto(report.as_uri())
            page.wait_for_function("() => document.body.classList.contains('ready')")
            seconds = time.perf_counter() - start
            row(
                title,
                "report.html",
                f"{report.stat().st_size / 1e6:.1f} MB, usable after {seconds:.2f} s, "
                f"{page.inner_text('#shown')}; {page.inner_text('#pods-shown')}",
            )
