import json
import re
import subprocess
from copy import deepcopy
from pathlib import Path

import yaml

from auditor.history.watch.status import Status
from auditor.inventory.coverage import Note
from auditor.report.baseline import compare
from auditor.report.formats import prometheus
from tests.support.objects import BLANKET, guarded, node, pod, stored, workload
from tests.support.run import ROOT, cli, dump, scan, write
from tests.support.services import debian_program, pushgateway
from tests.support.tenants import EVERY_TENANT, FAMILY, VALUES, nodes
from tools.processes import free_port


def run(*objects, at, to, code):
    return cli(
        "scan",
        dump(*objects),
        "--cluster-name",
        'eu/"prod"',
        *to,
        env={"SOURCE_DATE_EPOCH": str(at)},
        code=code,
    )


def values(text, name):
    return [
        float(line.rpartition(" ")[2])
        for line in text.splitlines()
        if line.startswith(f"taint_auditor_{name}")
    ]


def test_both_outputs_keep_the_last_success_and_drop_what_is_resolved(tmp_path):
    with pushgateway(tmp_path) as (url, pushed):
        to = ["--pushgateway", url, "--metrics-file", "metrics.prom"]
        for objects, at, code, expected in (
            (
                [pod("a", None, [BLANKET], namespace='q"\\\n')],
                100,
                1,
                {"open": [1], "scan_complete": [1], "last": [100]},
            ),
            ([pod("a", "unknown")], 200, 3, {"scan_complete": [0], "last": [100]}),
            ([pod("a")], 300, 0, {"open": [], "scan_complete": [1], "last": [300]}),
        ):
            run(*objects, at=at, to=to, code=code)
            text = Path("metrics.prom").read_text()
            subprocess.run(
                [debian_program("promtool"), "check", "metrics"], input=text, text=True, check=True
            )
            for output in (text, pushed()):
                assert {name: values(output, name) for name in expected} == expected


def test_an_incomplete_scan_takes_back_the_verdict(tmp_path):
    def verdicts(text):
        lines = (
            line for line in text.splitlines() if line.startswith("taint_auditor_pool_verdict")
        )
        return [re.search('verdict="(.*?)"', line)[1] for line in lines if line.endswith(" 1")]

    with pushgateway(tmp_path) as (url, pushed):
        to = ["--pushgateway", url, "--metrics-file", "metrics.prom"]
        for on, code, expected in (
            ("g1", 0, "clean"),
            ("g9", 3, "unknown"),
            ("r1", 1, "breached"),
        ):
            run(guarded(), node("g1"), pod("a", on), at=1, to=to, code=code)
            assert verdicts(pushed()) == verdicts(Path("metrics.prom").read_text()) == [expected]


def test_a_family_and_its_members_keep_their_names(tmp_path):
    config = write("family.yaml", {"pools": [FAMILY]})
    with pushgateway(tmp_path) as (url, pushed):
        to = ["--config", config, "--pushgateway", url]
        run(*nodes(), pod("wide", None, [EVERY_TENANT]), at=1, to=to, code=1)
        text = pushed()
    assert set(re.findall('open_findings.*pool="(.*?)"', text)) == {"tenant-{value}"}
    exposed = re.findall('pool="(.*?)",verdict="exposed"} 1', text)
    assert sorted(exposed) == sorted(f"tenant-{value}" for value in VALUES)


def test_a_failed_delivery_is_an_incomplete_scan():
    assert (
        "Pushgateway"
        in run(
            guarded(), at=1, to=["--pushgateway", f"http://127.0.0.1:{free_port()}"], code=3
        ).stderr
    )
    run(
        guarded(),
        at=1,
        to=["--output-dir", write("a-file", "x"), "--metrics-file", "m.prom"],
        code=3,
    )
    assert values(Path("m.prom").read_text(), "scan_complete") == [0]


def test_the_example_alerts_fire_on_the_real_metrics():
    """Scans five minutes apart: clean, then breached without policies, then incomplete."""
    clean, breached = (scan(guarded(), node("g1"), pod("a", on)) for on in ("g1", "r1"))
    compare(clean, clean)
    compare(breached, clean)
    clean.pools[0].enforcement, breached.pools[0].enforcement = "deny", "off"
    failed = deepcopy(breached)
    failed.fail(Note("x", "x", "error", "local"))
    during = ["RestrictedPoolViolated", "RestrictedPoolBreached", "TaintAuditNewFindings"]
    later = [*during, "RestrictedPoolNotClean", "TaintAuditIncomplete"]
    expected = {
        "5m": [],
        "15m": [*during, "RestrictedPoolLostEnforcement"],
        "3h": later,
        "5h": [*later, "TaintAuditOverdue"],
    }
    assert_alerts([(clean, 2), (breached, 5), (failed, 80)], expected)


def test_a_clean_pool_raises_an_alert_only_when_a_claim_is_lost():
    objects = [guarded(), node("g1"), pod("a", "g1")]
    proven, unproven = scan(*objects, stored(workload("Deployment", "web"))), scan(*objects)
    assert_alerts([(proven, 20), (unproven, 25)], {"95m": [], "200m": ["RestrictedPoolLostClaim"]})


def watch_metrics(minutes, breaches=0, **state):
    status = Status("local", covered=60 * minutes, **state)
    status.note(report := scan(guarded(), node("g1"), pod("a", "g1")), report.scanned_at)
    status.breaches["restricted"] += breaches
    return status.metrics()


def test_the_alerts_fire_on_a_watchs_metrics():
    """A visit, a gap, a bad config and a dead webhook. Then it falls behind, and is gone."""
    states = [{}] * 2 + [{"breaches": 1}] * 5 + [{"breaches": 1, "gaps": 1}] * 5
    states += [states[-1] | {"is_config_refused": True, "is_notify_failing": True}] * 4
    scrapes = [(watch_metrics(5 * number, **state), 1) for number, state in enumerate(states)]
    expected = {
        "5m": [],
        "10m": ["RestrictedPoolVisited"],
        "30m": [],
        "35m": ["TaintWatchHadGap"],
        "75m": ["TaintWatchConfigRefused", "TaintWatchCannotNotify"],
        "95m": ["TaintWatchNoLongerCovered"],
        "3h": ["TaintWatchNoLongerCovered", "TaintAuditOverdue"],
    }
    assert_alerts([*scrapes, (watch_metrics(75, **states[7]), 5)], expected)
    check = [debian_program("promtool"), "check", "metrics"]
    subprocess.run(check, input=scrapes[-1][0], text=True, check=True)


def test_each_panel_of_the_dashboard_has_data_from_the_real_metrics():
    status = Status("local", covered=1)
    status.note(report := scan(guarded(), node("g1"), pod("a", "r1")), report.scanned_at)
    series = [{"series": k, "values": f"{v} {v}"} for k, v in samples(status.metrics()).items()]
    panels = json.loads((ROOT / "deploy/chart/files/dashboard.json").read_text())["panels"]
    queries = (panel["targets"][0]["expr"].replace("$cluster", ".*") for panel in panels)
    found = {"eval_time": "1m", "exp_samples": [{"labels": "{}", "value": 1}]}
    checks = [found | {"expr": f"group({query})"} for query in queries]
    promtool_test({"interval": "1m", "input_series": series, "promql_expr_test": checks})


def assert_alerts(scans, expected):
    tables = [(samples(each), times) for each, times in scans]
    series = [
        {"series": name, "values": " ".join(t.get(name, "_") for t, n in tables for _ in range(n))}
        for name in {name for table, _ in tables for name in table}
    ]
    checks = [
        {
            "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": time,
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        for time, names in expected.items()
    ]
    promtool_test({"interval": "5m", "input_series": series, "promql_expr_test": checks})


def promtool_test(*tests):
    write(
        "test.yaml",
        yaml.safe_dump({"rule_files": [str(ROOT / "deploy/alerts.yaml")], "tests": list(tests)}),
    )
    done = subprocess.run(
        [debian_program("promtool"), "test", "rules", "test.yaml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def samples(report):
    text = report if isinstance(report, str) else prometheus.render(report)
    lines = (line for line in text.splitlines() if not line.startswith("#"))
    pairs = (line.rsplit(" ", 1) for line in lines)
    return {name: "1" if prometheus.LAST_SUCCESS in name else value for name, value in pairs}
