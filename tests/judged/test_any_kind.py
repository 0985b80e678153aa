"""Pod templates and bare `tolerations` lists, in kinds that have no reader of their own."""

import json
import textwrap

import pytest

from tests.support.objects import AUTHORIZED, BLANKET, GUARD, POOL, guarded, node, pod, workload
from tests.support.run import cli, codes, found, only, result, scan, scan_paths, write

BY_NAMESPACE = {key: POOL[key] for key in ("name", "nodeSelector", "taints")} | {
    "namespaces": ["pci-*"]
}
HEALTHY = (guarded(), node("g1"), pod("web", "g1"))


def custom(kind, spec, namespace="shop", version="example.com/v1"):
    metadata = {"name": "app"} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def template(tolerations, labels=None):
    return workload("Deployment", "app", tolerations, labels)["spec"]["template"]


def release(values, **spec):
    return custom("HelmRelease", {"values": values, **spec}, version="helm.toolkit.fluxcd.io/v2")


def place(report, rule):
    (evidence,) = only(report, rule).evidence
    return evidence.file, evidence.line, evidence.path


@pytest.mark.parametrize(
    ("wrap", "path"),
    [
        (lambda each: {"template": each}, "spec.template"),
        (lambda each: {"jobTargetRef": {"template": each}}, "spec.jobTargetRef.template"),
        (lambda each: {"groups": [{}, {"template": each}]}, "spec.groups[1].template"),
    ],
)
def test_a_pod_template_is_a_workload_wherever_it_stands(wrap, path):
    report = scan(custom("Thing", wrap(template([GUARD, BLANKET]))))
    assert found(report) == {
        "blanket-toleration high shop/app",
        "unauthorized-toleration high shop/app",
    }
    finding = only(report, "blanket-toleration")
    assert (finding.kind, finding.evidence[0].path) == ("Thing", f"{path}.spec.tolerations[1]")
    assert finding.blocked_by_enforcement


def test_a_pod_template_is_authorized_by_its_own_labels():
    report = scan(*HEALTHY, custom("Rollout", {"template": template([GUARD], AUTHORIZED)}))
    assert (found(report), report.pools[0].verdict) == (set(), "clean")


def test_a_namesake_of_a_built_in_kind_is_judged():
    kruise = custom("DaemonSet", {"template": template([BLANKET])}, version="apps.kruise.io/v1")
    assert found(scan(kruise)) == {"blanket-toleration high shop/app"}


@pytest.mark.parametrize(
    "spec",
    [
        {"tolerations": [BLANKET]},
        {"affinity": {"tolerations": [BLANKET]}},
        {"executor": {"tolerations": [BLANKET]}},
        {"nodeSets": [{"podTemplate": {"spec": {"tolerations": [BLANKET]}}}]},
        {"daemonTolerations": [BLANKET]},
        {"tolerations": "- operator: Exists\n"},
    ],
    ids=str,
)
def test_a_bare_blanket_toleration_is_medium(spec):
    assert found(scan(custom("Thing", spec))) == {"blanket-toleration medium shop/app"}


@pytest.mark.parametrize(
    ("pool", "namespace", "outcome", "verdict"),
    [
        (BY_NAMESPACE, "shop", "failed", "exposed"),
        (BY_NAMESPACE, "pci-a", "passed", "clean"),
        (BY_NAMESPACE, None, "notEvaluated", "unknown"),
        (POOL, "shop", "notEvaluated", "unknown"),
        (POOL | {"namespaces": ["pci-*"]}, "shop", "failed", "exposed"),
        (POOL | {"namespaces": ["pci-*"]}, "pci-a", "notEvaluated", "unknown"),
        (BY_NAMESPACE | {"serviceAccounts": ["pci-a/db"]}, "pci-a", "notEvaluated", "unknown"),
        (BY_NAMESPACE | {"serviceAccounts": ["pci-a/db"]}, "pci-b", "failed", "exposed"),
        (BY_NAMESPACE | {"serviceAccounts": ["pci-a/*"]}, "pci-a", "passed", "clean"),
    ],
)
def test_a_bare_list_is_judged_with_what_is_known(pool, namespace, outcome, verdict):
    kafka = custom("Kafka", {"tolerations": [GUARD]}, namespace)
    report = scan(*HEALTHY, kafka, config={"pools": [pool]})
    assert result(report, "unauthorized-toleration") == outcome
    assert report.pools[0].verdict == verdict
    assert ("authorization-unknown" in codes(report)) == (verdict == "unknown")
    assert report.complete


def test_a_bare_list_for_other_taints_raises_no_doubt():
    other = {"key": "spot", "operator": "Exists"}
    report = scan(*HEALTHY, custom("Kafka", {"tolerations": [other]}))
    assert (codes(report), report.pools[0].verdict) == ([], "clean")


def test_an_exemption_settles_a_bare_list():
    exemption = {"rules": ["unauthorized-toleration"], "namespace": "shop", "reason": "Reviewed"}
    config = {"pools": [POOL], "exemptions": [exemption | {"kind": "Kafka"}]}
    report = scan(*HEALTHY, custom("Kafka", {"tolerations": [GUARD]}), config=config)
    assert (codes(report), report.pools[0].verdict) == ([], "clean")


def test_a_release_is_judged_in_the_namespace_that_it_installs_to():
    def findings(target):
        each = release({"tolerations": [GUARD]}, targetNamespace=target)
        return found(scan(each, config={"pools": [BY_NAMESPACE]}))

    assert findings("pci-a") == set()
    assert findings("ci") == {"unauthorized-toleration high shop/app"}


def test_a_release_that_is_not_rendered_gives_findings_and_is_partial():
    text = """\
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata: {name: logs, namespace: shop}
        spec:
          values:
            agent:
              tolerations:
                - operator: Exists
        """
    write("apps/logs.yaml", textwrap.dedent(text))
    report = scan_paths("apps")
    where = ("apps/logs.yaml", 8, "spec.values.agent.tolerations[0]")
    assert (place(report, "blanket-toleration"), report.complete) == (where, False)
    assert "it names no chart" in cli("scan", "apps", code=3).stderr
    assert "scan the repository's folder" in cli("scan", "apps/logs.yaml", code=3).stderr


@pytest.mark.parametrize(
    "chart",
    [
        release({"replicas": 2}),
        custom("Application", {"sources": [{"chart": "x"}]}, version="argoproj.io/v1alpha1"),
        custom("HelmChartInflationGenerator", {}, version="builtin"),
        {
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "helmCharts": [1],
        },
    ],
    ids=lambda chart: chart["kind"],
)
def test_values_without_tolerations_do_not_pass_the_chart(chart):
    report = scan(chart, workload("Deployment", "web"))
    assert "chart-not-rendered" in codes(report)
    assert result(report, "blanket-toleration") == "notEvaluated"


@pytest.mark.parametrize(
    ("version", "kind", "keys"),
    [
        ("helm.cattle.io/v1", "HelmChart", ["valuesContent"]),
        ("helm.cattle.io/v1", "HelmChartConfig", ["valuesContent"]),
        ("argoproj.io/v1alpha1", "Application", ["source", "helm", "values"]),
    ],
)
def test_values_held_as_text_are_found_at_their_line(version, kind, keys):
    lines = [f"apiVersion: {version}", f"kind: {kind}", "metadata: {name: app}", "spec:"]
    lines += [f"{'  ' * depth}{key}:" for depth, key in enumerate(keys, 1)]
    lines[-1] += " |"
    lines += [" " * 10 + line for line in ("replicas: 2", "tolerations:", "- operator: Exists")]
    report = scan_paths(write("chart.yaml", "\n".join(lines) + "\n"))
    assert place(report, "blanket-toleration")[:2] == ("chart.yaml", len(lines))


@pytest.mark.parametrize(
    "values",
    [
        {"tolerations": [{"key": "${TAINT}", "operator": "Exists"}]},
        {"tolerations": "{{ toYaml .Values.global.tolerations }}"},
        {"tolerations": {"all": {"operator": "Exists"}}},
    ],
    ids=str,
)
def test_tolerations_that_cannot_be_read_are_named(values):
    report = scan(*HEALTHY, custom("Thing", values))
    assert (codes(report), report.pools[0].verdict) == (["tolerations-unreadable"], "unknown")


def test_a_patch_in_a_kustomization_is_judged():
    patch = [{"op": "add", "path": "/spec/template/spec/tolerations/-", "value": BLANKET}]
    flux = custom(
        "Kustomization",
        {"patches": [{"patch": json.dumps(patch)}]},
        version="kustomize.toolkit.fluxcd.io/v1",
    )
    assert found(scan(flux)) == {"blanket-toleration medium shop/app"}


def test_what_only_mentions_tolerations_stays_quiet():
    schema = {"properties": {"tolerations": {"type": "array", "default": [BLANKET]}}}
    quiet = [
        custom(
            "CustomResourceDefinition",
            {"versions": [{"schema": {"openAPIV3Schema": schema}}]},
            version="apiextensions.k8s.io/v1",
        ),
        custom("ClusterPolicy", {"rules": [{"validate": {"pattern": {"tolerations": [BLANKET]}}}]}),
        custom("Placement", {"tolerations": [BLANKET]}, version="policy.karmada.io/v1alpha1"),
        custom("Thing", {"tolerations": []}) | {"status": {"tolerations": [BLANKET]}},
    ]
    report = scan(*HEALTHY, *quiet)
    assert (found(report), codes(report), report.pools[0].verdict) == (set(), [], "clean")
