"""`fix` changes the file that wrote a toleration, and no root that was right."""

from pathlib import Path

import pytest

from tests.support.drafts import node_pool
from tests.support.rbac import PCI, TAINT
from tests.support.repositories import (
    CONFIG,
    EXISTS,
    adding,
    application,
    base,
    chart,
    custom,
    deployment,
    entering,
    flux,
    inline,
    judged,
    kustomization,
    overlay,
    patch,
    problems,
    put,
    release,
    text,
)
from tests.support.run import cli, write

SPOT = {"key": "spot", "operator": "Exists"}
IN_PCI = {"pool": "pci"}


@pytest.fixture(autouse=True)
def config(empty_folder):
    write("taint-auditor.yaml", CONFIG)


def files():
    return {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}


def fixed(*paths, code):
    """The files that changed, and what was said."""
    before = files()
    said = cli("fix", *(paths or ["."]), "--write", code=code).stderr
    return {name: now for name, now in files().items() if now != before[name]}, said


def in_overlay(**settings):
    base(deployment("web", [SPOT]))
    overlay("pci")
    overlay("shop", **settings)


def in_patch_file(content):
    put("overlays/shop/patch.yaml", content)
    in_overlay(patches=[{"path": "patch.yaml", "target": {"kind": "Deployment"}}])


def in_argo(**helm):
    chart()
    put("cd.yaml", application(path="charts/web", helm=helm))


def in_values_file(bad):
    put("charts/web/shop.yaml", {"tolerations": [SPOT, *bad]})
    in_argo(valueFiles=["shop.yaml"])


def in_release(bad):
    chart()
    put(
        "cd.yaml",
        release(values={"tolerations": [*bad, SPOT], "nodeSelector": IN_PCI if bad else None}),
    )


def in_flux(bad):
    base(deployment("web"))
    patches = [{"patch": text(patch(SPOT, *bad))}]
    put("cd.yaml", flux("web", "./base", targetNamespace="shop", patches=patches))


def parameters(index, toleration):
    return [{"name": f"tolerations[{index}].{k}", "value": v} for k, v in toleration.items()]


WAYS = {
    "patch": lambda bad: in_patch_file(patch(SPOT, *bad)),
    "patch and selector": lambda bad: in_patch_file(
        patch(*bad, **({"nodeSelector": IN_PCI} if bad else {}))
    ),
    "operation": lambda bad: in_patch_file([adding("tolerations/-", one) for one in bad]),
    "operations": lambda bad: in_patch_file(
        [adding("tolerations", [*bad, SPOT]), *([adding("nodeSelector", IN_PCI)] if bad else [])]
    ),
    "inline": lambda bad: in_overlay(
        patches=[inline(adding("tolerations/-", one)) for one in (*bad, SPOT)]
    ),
    "flux": in_flux,
    "values file": in_values_file,
    "values as text": lambda bad: in_argo(values=text({"tolerations": [SPOT, *bad]})),
    "parameters": lambda bad: in_argo(
        parameters=parameters(0, SPOT) + (parameters(1, *bad) if bad else [])
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_files_become_those_that_never_had_the_toleration(way):
    WAYS[way]([])
    expected = files()
    WAYS[way]([TAINT])
    changed, said = fixed(code=0)
    assert (files(), len(changed)) == (expected, 1), said


def test_a_releases_values_lose_the_selector_with_the_toleration():
    in_release([TAINT])
    changed, _ = fixed(code=0)
    assert ("pci" in changed["cd.yaml"], "spot" in changed["cd.yaml"]) == (False, True)


@pytest.mark.parametrize("path", [".", "base", "base/web.yaml"])
def test_a_correct_overlay_keeps_its_toleration_however_the_base_is_named(path):
    base()
    overlay("pci")
    changed, said = fixed(path, "--default-namespace=shop", code=0 if path == "." else 1)
    assert not changed
    assert (
        path == "."
        or "alter Deployment pci/web of kustomization overlays/pci, which needs no" in said
    )


def test_a_shared_base_changes_only_if_all_its_roots_need_that():
    base()
    for namespace in ("pci", "shop", "search"):
        overlay(namespace)
    assert fixed(code=1)[0] == fixed(".", "--exclude=overlays/pci", code=1)[0] == {}
    Path("overlays/pci/kustomization.yaml").unlink()
    assert list(fixed(code=0)[0]) == ["base/web.yaml"]
    report = judged()
    assert (entering(report), problems(report)) == ({}, "")


def test_a_root_keeps_what_it_needs_even_if_it_has_a_finding_of_its_own():
    base()
    overlay("shop")
    overlay("pci", patches=[inline(adding("tolerations/-", EXISTS))])
    assert list(fixed(code=1)[0]) == ["overlays/pci/kustomization.yaml"]


def test_a_file_stays_if_one_of_its_roots_cannot_be_rendered():
    base()
    overlay("shop")
    overlay("pci", patches=[inline({"op": "remove", "path": "/nothing"})])
    changed, said = fixed(".", "--allow-partial", code=1)
    assert (changed, "could not be rendered to check the change" in said) == ({}, True)


def test_a_toleration_does_not_go_without_the_selector_that_needs_it():
    base(deployment("web"))
    put("overlays/shop/patch.yaml", patch(TAINT))
    overlay("shop", patches=[{"path": "patch.yaml"}, inline(adding("nodeSelector", IN_PCI))])
    changed, said = fixed(code=1)
    assert (changed, "change its nodeSelector is not known" in said) == ({}, True)


def test_a_charts_template_is_left_and_named():
    chart(
        template=text(deployment("{{ .Release.Name }}", [EXISTS])).replace(
            "name: app", "name: {{ 1 }}a"
        )
    )
    changed, said = fixed(code=1)
    assert (changed, "left: charts/web/templates/web.yaml" in said) == ({}, True)


def test_a_node_template_gets_its_taint_in_the_base():
    base(node_pool("pci", IN_PCI))
    kustomization("prod", "../base", namePrefix="prod-")
    assert "key: pci" in fixed(code=0)[0]["base/web.yaml"]


def test_a_config_with_access_or_required_admission_is_no_gap():
    pool = PCI | {"access": [{"user": "carl", "reason": "He deploys"}]}
    write("taint-auditor.yaml", {"pools": [pool], "admission": {"required": True}})
    put("web.yaml", deployment("web", [TAINT]))
    assert list(fixed(code=0)[0]) == ["web.yaml"]


@pytest.mark.parametrize("path", [".", "k8s/web.yaml"])
def test_the_drafts_of_a_killed_run_are_cleared(path):
    put("k8s/web.yaml", deployment("web"))
    draft = Path(put("k8s/.web.yaml.0123abcd.draft", deployment("web", [EXISTS])))
    cli("fix", path, code=0)
    assert draft.exists()
    cli("fix", path, "--write", code=0)
    assert not draft.exists()


@pytest.mark.parametrize("path", ["apps", "{{ .name }}"])
def test_a_file_stays_if_a_root_that_needs_a_cluster_may_deploy_it(path):
    base()
    kustomization("apps", "../base", namespace="shop")
    template = {"metadata": {"name": "web"}, "spec": application(path=path)["spec"]}
    settings = {"generators": [{"clusters": {}}], "template": template}
    put("cd.yaml", custom("argoproj.io/v1alpha1", "ApplicationSet", "all", "cd", **settings))
    changed, said = fixed(code=3)
    assert (changed, "may deploy the file" in said) == ({}, True)


def test_a_toleration_stays_where_its_workload_may_be_authorized():
    chart(tolerations=[TAINT])
    assert "give --default-namespace" in fixed(code=1)[1]
    put("cd.yaml", release(valuesFrom=[{"kind": "Secret", "name": "sealed"}]))
    assert "which could authorize it" in fixed(code=1)[1]
    Path("cd.yaml").unlink()
    assert list(fixed(".", "--default-namespace=shop", code=0)[0]) == ["charts/web/values.yaml"]


def test_no_diff_shows_a_secret():
    chart()
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "values"}}
    secret["stringData"] = {"values.yaml": text({"password": "hunter2", "tolerations": [TAINT]})}
    put("cd.yaml", release(valuesFrom=[{"kind": "Secret", "name": "values"}]), secret)
    done = cli("fix", ".", code=1)
    assert (done.stdout, "it is in a Secret" in done.stderr) == ("", True)
