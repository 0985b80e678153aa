"""A folder of kustomizations is judged by what the real kustomize makes of it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.drafts import node_pool
from tests.support.rbac import TAINT, pci_node
from tests.support.repositories import (
    CONFIG,
    EXISTS,
    adding,
    base,
    chart,
    deployment,
    entering,
    inline,
    judged,
    kustomization,
    line,
    overlay,
    patch,
    problems,
    put,
    text,
)
from tests.support.run import cli, codes, dump, only, write


def test_a_base_is_judged_only_through_its_overlays():
    base()
    overlay("pci")
    report = judged()
    assert (entering(report), report.complete) == ({}, True)
    overlay("shop", namePrefix="a-")
    report = judged()
    assert entering(report) == {"shop/a-web": [line("base/web.yaml", "key: pci")]}
    assert only(report, "unauthorized-toleration").deployed_by == ["kustomization overlays/shop"]
    assert list(entering(judged("base/web.yaml"))) == ["default/web"]
    assert list(entering(judged("overlays/shop"))) == ["shop/a-web"]


@pytest.mark.parametrize(
    ("settings", "file"),
    [
        ({"patches": [{"path": "patch.yaml"}]}, "overlays/shop/patch.yaml"),
        ({"patchesStrategicMerge": ["patch.yaml"]}, "overlays/shop/patch.yaml"),
        ({"patches": [{"path": "ops.yaml", "target": {"name": "web"}}]}, "overlays/shop/ops.yaml"),
        (
            {"patches": [inline(adding("tolerations", [EXISTS]))]},
            "overlays/shop/kustomization.yaml",
        ),
        ({"patches": [{"patch": text(patch(EXISTS))}]}, "overlays/shop/kustomization.yaml"),
        ({"components": ["../../anywhere"]}, "anywhere/kustomization.yaml"),
        ({"transformers": ["plugin.yaml"]}, "overlays/shop/patch.yaml"),
    ],
)
def test_a_finding_names_the_patch_that_wrote_the_toleration(settings, file):
    base(deployment("web"))
    put("overlays/shop/patch.yaml", patch(EXISTS))
    put("overlays/shop/ops.yaml", [adding("tolerations", [EXISTS])])
    plugin = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "p"}}
    put("overlays/shop/plugin.yaml", plugin | {"path": "patch.yaml"})
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    put("anywhere/kustomization.yaml", component | {"patches": [{"patch": text(patch(EXISTS))}]})
    overlay("shop", **settings)
    assert entering(judged())["shop/web"] == [line(file, "operator: Exists")]


def test_a_root_that_fails_is_named_and_the_others_are_judged():
    base(deployment("web", [EXISTS]))
    overlay("shop")
    overlay("broken", patches=[inline({"op": "remove", "path": "/spec/nothing"})])
    kustomization("lost", "missing.yaml")
    report = judged()
    assert (list(entering(report)), report.complete) == (["shop/web"], False)
    assert "kustomization overlays/broken: kustomize: " in problems(report)
    assert "kustomization lost: lost has no missing.yaml" in problems(report)


def test_generators_replacements_and_inflated_charts_are_rendered():
    chart("app/charts/web")
    write("app/settings.env", "NAMESPACE=shop\n")
    target = {"select": {"kind": "Deployment"}, "fieldPaths": ["metadata.namespace"]}
    source = {"kind": "ConfigMap", "name": "settings", "fieldPath": "data.NAMESPACE"}
    kustomization(
        "app",
        configMapGenerator=[{"name": "settings", "envs": ["settings.env"]}],
        helmCharts=[{"name": "web", "releaseName": "a", "valuesInline": {"tolerations": [TAINT]}}],
        replacements=[{"source": source, "targets": [target | {"options": {"create": True}}]}],
    )
    report = judged()
    assert entering(report) == {"shop/a": [line("app/kustomization.yaml", "key: pci")]}
    assert report.complete


def test_a_node_template_is_judged_with_its_patches():
    base(node_pool("pci", {"pool": "pci"}))
    taints = {"op": "add", "path": "/spec/template/spec/taints", "value": [TAINT]}
    overlay("pci", patches=[{"target": {"kind": "NodePool"}, "patch": text([taints])}])
    assert not judged().open
    overlay("shop")
    finding = only(judged(), "template-missing-taint")
    assert finding.deployed_by == ["kustomization overlays/shop"]


@pytest.mark.parametrize("program", ["kubectl", None])
def test_kubectl_will_do_and_a_missing_program_is_named(program, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    if program:
        (folder / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(folder))
    base(deployment("web", [EXISTS]))
    overlay("shop")
    report = judged()
    assert (len(entering(report)), report.complete) == (1, bool(program))
    assert program or "needs `kustomize` or `kubectl` on PATH: see https" in problems(report)


def test_clutter_that_nothing_deploys_fails_no_scan():
    base()
    overlay("pci")
    put("vendor/project/pod.yaml", deployment("theirs", [EXISTS]))
    write("vendor/project/broken.yaml", "kind: Pod\napiVersion: v1\nspec: [")
    Path("result").symlink_to("/nowhere/at/all")
    Path("notes.md").symlink_to("nowhere.md")
    write("ansible/web.yaml.j2", text(deployment("{{ name }}")))
    write("ci/job.yaml", "apiVersion: batch/v1\nkind: Job\n{% if x %}\nspec: {}\n")
    write("base/.web.yaml.0123abcd.draft", text(deployment("web", [EXISTS])))
    report = judged()
    assert (entering(report), problems(report)) == ({}, "")
    assert list(entering(judged("vendor/project/pod.yaml"))) == ["default/theirs"]
    write("ansible/web.yaml.j2", text(deployment("{{ name }}", [EXISTS])))
    assert "template-not-judged" in codes(judged())
    Path("pods.yaml").symlink_to("nowhere.yaml")
    assert "pods.yaml: the link is broken" in problems(judged())


def test_what_a_kustomization_takes_from_vendor_is_judged():
    base(deployment("web", [EXISTS]), folder="vendor/project")
    kustomization("app", "../vendor/project", namespace="shop")
    assert list(entering(judged())) == ["shop/web"]


def test_every_command_and_format_sees_what_is_deployed():
    base(
        deployment("web", [TAINT], nodeSelector={"pool": "pci"}),
        node_pool("a", {"pool": "pci"}, taints=[TAINT]),
    )
    overlay("pay")
    assert "namespaces: [pay]" in cli("init", ".", code=0).stdout
    write("taint-auditor.yaml", CONFIG)
    nodes = dump(pci_node())
    assert "p1" in cli("explain", "deployment/web", "-n", "pay", ".", nodes).stdout
    assert "pay/web" in cli("what-if", "other=x:NoSchedule", ".", nodes, "--node=p1").stdout
    for name in ("table", "markdown", "csv", "html", "junit", "sarif"):
        shown = cli("scan", ".", f"--format={name}", code=1).stdout
        assert "kustomization overlays/pay" in " ".join(shown.split()), name
    result = json.loads(shown)["runs"][0]["results"][0]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "base/web.yaml"
    assert list(result["partialFingerprints"]) == ["taintAuditorId/v1"]


def test_a_repository_that_windows_saved_gives_the_same():
    base(deployment("web"))
    put("overlays/shop/patch.yaml", patch(EXISTS))
    overlay("shop", patches=[{"path": "patch.yaml"}])
    expected = entering(judged())
    for path in Path().rglob("*.yaml"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert entering(judged()) == expected != {}


def test_a_secrets_file_that_is_kept_out_of_git_is_no_gap():
    base()
    overlay("pci", secretGenerator=[{"name": "a", "envs": [".env"], "files": ["key=tls.key"]}])
    assert judged().complete
