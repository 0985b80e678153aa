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
        assert {k: values[k] for k in ("priorityClassName", "affinity")}.items() <= template[
            "spec"
        ].items()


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


@pytest.mark.parametrize("wrong", ["notify.secret=a", "reports.history=many", "podLabels=a"])
def test_the_schema_refuses_a_mistake(wrong):
    assert "schema" in helm(f"--set={wrong}").stderr
