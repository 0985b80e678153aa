"""The chart's values, without a cluster."""

import shutil
import subprocess

import pytest
import yaml

from tests.support.objects import affinity, term
from tests.support.run import ROOT, write

CHART = ROOT / "deploy/chart"


def helm(*flags, chart=CHART):
    return subprocess.run(["helm", "template", "a", chart, *flags], capture_output=True, text=True)


def templates(*flags, chart=CHART):
    done = helm(*flags, chart=chart)
    assert not done.returncode, done.stderr
    specs = {each["kind"]: each.get("spec") for each in yaml.safe_load_all(done.stdout)}
    return specs["CronJob"]["jobTemplate"]["spec"]["template"], specs["Deployment"]["template"]


def test_both_pods_get_the_values_and_keep_their_own_labels():
    values = {
        "podLabels": {"cost": 12345678, "app.kubernetes.io/name": "other"},
        "podAnnotations": {"sidecar.istio.io/inject": False},
        "priorityClassName": "high",
        "affinity": affinity(term("a", "Exists")),
    }
    for template in templates("--values", write("values.json", values)):
        labels = template["metadata"]["labels"]
        assert (labels["cost"], labels["app.kubernetes.io/name"]) == ("12345678", "taint-auditor")
        assert template["metadata"]["annotations"] == {"sidecar.istio.io/inject": "false"}
        assert template["spec"]["priorityClassName"] == "high"
        assert template["spec"]["affinity"]["nodeAffinity"] == values["affinity"]["nodeAffinity"]


@pytest.mark.parametrize(
    ("flag", "ids"),
    [
        ("--set=openshift=true", {}),
        ("--api-versions=security.openshift.io/v1", {}),
        (
            "--set=podSecurityContext.fsGroup=5",
            {"runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 5},
        ),
    ],
)
def test_openshift_chooses_the_ids(flag, ids):
    expected = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, **ids}
    assert [template["spec"]["securityContext"] for template in templates(flag)] == [expected] * 2


def test_released_values_are_enough_as_with_reuse_values():
    shutil.copytree(CHART, "chart")
    shutil.copy(ROOT / "tests/report/released/values.yaml", "chart")
    assert templates(chart="chart") == templates()


@pytest.mark.parametrize(
    "wrong", ["notify.secret=a", "reports.history=many", "podLabels=a", "mode=wach"]
)
def test_the_schema_refuses_a_mistake(wrong):
    assert "schema" in helm(f"--set={wrong}").stderr


def objects_of(*flags):
    done = helm("--set=mode=watch", *flags)
    assert not done.returncode, done.stderr
    found = filter(None, yaml.safe_load_all(done.stdout))
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in found}


def test_a_watch_with_a_bucket_overlaps_its_successor_and_one_with_a_volume_cannot():
    strategies = [
        objects_of(*flags)["Deployment", "a"]["spec"]["strategy"]["type"]
        for flags in (["--set=reports.url=s3://audit,watch.replicas=2"], [])
    ]
    assert strategies == ["RollingUpdate", "Recreate"]
    assert "needs reports.url" in helm("--set=mode=watch,watch.replicas=2").stderr


def test_the_monitoring_objects_find_the_service_and_carry_the_shipped_alerts():
    wanted = "serviceMonitor=true", "prometheusRule=true", "dashboard=true", "labels.release=kps"
    objects = objects_of(*(f"--set=monitoring.{setting}" for setting in wanted))
    monitor, service = objects["ServiceMonitor", "a"], objects["Service", "a"]
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert [port["name"] for port in service["spec"]["ports"]] == [
        monitor["spec"]["endpoints"][0]["port"]
    ]
    rule = objects["PrometheusRule", "a"]
    assert rule["spec"] == yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())
    assert rule["metadata"]["labels"]["release"] == "kps"
    assert objects["ConfigMap", "a-dashboard"]["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_a_flag_in_extra_args_takes_the_place_of_the_charts():
    values = {"extraArgs": ["--fail-on", "high", "--engine=embedded"]}
    scanning, _ = templates("--values", write("values.json", values))
    flags = [argument.partition("=")[0] for argument in scanning["spec"]["containers"][0]["args"]]
    assert (flags.count("--fail-on"), flags.count("--engine"), flags.count("--history")) == (
        1,
        1,
        1,
    )
