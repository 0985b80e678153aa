"""Argo CD's Applications and ApplicationSets."""

import pytest

from tests.support.rbac import TAINT
from tests.support.repositories import (
    EXISTS,
    adding,
    application,
    base,
    chart,
    custom,
    deployment,
    entering,
    inline,
    judged,
    kustomization,
    line,
    problems,
    put,
    text,
)
from tests.support.run import only, write


def test_a_directory_takes_what_it_includes_and_only_fills_in_a_missing_namespace():
    own = deployment("own", [TAINT])
    own["metadata"]["namespace"] = "shop"
    put("app/web.yaml", deployment("web", [TAINT]), own)
    put("app/below/deep.yaml", deployment("deep", [TAINT]))
    put("cd.yaml", application(namespace="pci", path="app"))
    assert set(entering(judged())) == {"shop/own", "default/deep"}
    put("cd.yaml", application(namespace="pci", path="app", directory={"recurse": True}))
    assert set(entering(judged())) == {"shop/own"}
    only_deep = {"recurse": True, "include": "{below/*,*.json}"}
    put("cd.yaml", application(namespace="pci", path="app", directory=only_deep))
    assert set(entering(judged())) == {"shop/own", "default/web"}


def test_kustomize_settings_override_the_kustomization():
    base(deployment("web"))
    kustomization("app", "../base", namespace="pci")
    settings = {"namespace": "shop", "namePrefix": "a-"}
    settings["patches"] = [inline(adding("tolerations", [TAINT]))]
    put("cd.yaml", application(namespace="pci", path="app", kustomize=settings))
    assert entering(judged()) == {"shop/a-web": [line("cd.yaml", "key: pci")]}


@pytest.mark.parametrize(
    ("helm", "file"),
    [
        ({"valueFiles": ["open.yaml"]}, "charts/web/open.yaml"),
        ({"valueFiles": ["op*.yaml"], "ignoreMissingValueFiles": True}, "charts/web/open.yaml"),
        ({"valueFiles": ["/charts/web/open.yaml"]}, "charts/web/open.yaml"),
        (
            {"valueFiles": ["open.yaml", "absent.yaml"], "ignoreMissingValueFiles": True},
            "charts/web/open.yaml",
        ),
        ({"values": text({"tolerations": [EXISTS]})}, "cd.yaml"),
        ({"valuesObject": {"tolerations": [EXISTS]}, "values": "tolerations: []"}, "cd.yaml"),
        ({"parameters": [{"name": "tolerations[0].operator", "value": "Exists"}]}, "cd.yaml"),
        ({"valueFiles": ["open.yaml"], "valuesObject": {"tolerations": []}}, None),
    ],
)
def test_helm_settings_apply_in_their_order(helm, file):
    chart()
    put("charts/web/open.yaml", {"tolerations": [EXISTS]})
    put("cd.yaml", application(path="charts/web", helm=helm))
    report = judged()
    assert entering(report) == ({"shop/web": [line(file, "Exists")]} if file else {})
    assert report.complete


@pytest.mark.parametrize(
    "source", [{"path": "charts/web"}, {"chart": "web", "repoURL": "http://127.0.0.1:9"}]
)
def test_values_of_another_source_are_judged_even_without_their_chart(source):
    if "path" in source:
        chart()
    put("prod/web.yaml", {"agent": {}, "tolerations": [EXISTS]})
    helm = {"helm": {"valueFiles": ["$own/prod/web.yaml"]}}
    put("cd.yaml", application(sources=[source | helm, {"ref": "own"}]))
    report = judged()
    assert entering(report) == {
        f"{'shop' if 'path' in source else 'cd'}/web": [line("prod/web.yaml", "Exists")]
    }
    assert report.complete == ("path" in source)


def test_a_file_in_the_path_overrides_the_application():
    chart()
    put("charts/web/.argocd-source.yaml", {"helm": {"valuesObject": {"tolerations": [EXISTS]}}})
    put("cd.yaml", application(path="charts/web"))
    assert entering(judged()) == {"shop/web": [line("charts/web/.argocd-source.yaml", "Exists")]}


def test_a_chart_of_applications_is_followed_with_each_of_its_values():
    chart()
    made = application(namespace="{{ .Values.env }}", path="charts/web")
    made["spec"]["source"]["helm"] = {"valueFiles": ["values-{{ .Values.env }}.yaml"]}
    chart("environments", text(made), env="")
    for name in ("pci", "shop"):
        put(f"environments/values-{name}.yaml", {"env": name})
        put(f"charts/web/values-{name}.yaml", {"tolerations": [TAINT]})
    report = judged()
    assert entering(report) == {"shop/web": [line("charts/web/values-shop.yaml", "key: pci")]}
    assert not problems(report)


def application_set(generators, namespace, path="apps/web", **spec):
    template = application("web", namespace, path=path)
    template = {"metadata": {"name": f"web-{namespace}"}, "spec": template["spec"]}
    spec |= {"generators": generators, "template": template}
    return custom("argoproj.io/v1alpha1", "ApplicationSet", "all", "cd", **spec)


TEAMS = {"list": {"elements": [{"team": "pci"}, {"team": "shop"}]}}
FOLDERS = {"git": {"directories": [{"path": "apps/*"}, {"path": "apps/old", "exclude": True}]}}
FILES = {"git": {"files": [{"path": "teams/**/config.json"}]}}


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (application_set([TEAMS], "{{team}}"), {"shop"}),
        (application_set([TEAMS], "{{ .team | upper | normalize }}", goTemplate=True), {"shop"}),
        (
            application_set([TEAMS | {"selector": {"matchLabels": {"team": "pci"}}}], "{{team}}"),
            set(),
        ),
        (application_set([FOLDERS], "{{path.basename}}", "{{path}}"), {"web"}),
        (
            application_set([FOLDERS], "{{.path.basename}}", "{{.path.path}}", goTemplate=True),
            {"web"},
        ),
        (application_set([FILES], "{{team.name}}"), {"search"}),
        (
            application_set([{"matrix": {"generators": [TEAMS, FOLDERS]}}], "{{team}}", "{{path}}"),
            {"shop"},
        ),
    ],
)
def test_an_application_set_is_expanded(made, expected):
    base(folder="apps/web")
    write("apps/old/README.md", "")
    write("teams/a/b/config.json", {"team": {"name": "search"}})
    put("cd.yaml", made)
    assert set(entering(report := judged())) == {f"{namespace}/web" for namespace in expected}
    assert not problems(report)


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        (application_set([TEAMS, {"clusters": {}}], "{{team}}"), "generator needs a cluster"),
        (application_set([TEAMS, {"plugin": {}}], "{{team}}"), "generator needs a plugin"),
        (
            application(sources=[{"path": "apps/web"}, {"path": "apps", "plugin": {}}]),
            "needs a plugin",
        ),
    ],
)
def test_what_needs_a_cluster_or_a_plugin_is_named_and_the_rest_is_judged(made, reason):
    base(folder="apps/web")
    put("cd.yaml", made)
    report = judged()
    assert reason in problems(report)
    assert only(report, "unauthorized-toleration").target == "shop/web"


def test_of_two_equal_tolerations_the_workloads_own_is_named():
    chart()
    teams = [{"team": team, "tolerations": [TAINT]} for team in ("pci", "shop")]
    made = application_set(
        [{"list": {"elements": teams}}], "{{.team}}", "charts/web", goTemplate=True
    )
    made["spec"]["template"]["spec"]["source"]["helm"] = {
        "values": "tolerations: {{ toJson .tolerations }}"
    }
    put("cd.yaml", made)
    assert entering(judged()) == {"shop/web-shop": [line("cd.yaml", "key: pci")]}


def test_what_an_unrendered_root_points_to_has_no_known_namespace():
    base(folder="apps/web")
    put("cd.yaml", application_set([{"clusters": {}}], "pci"))
    report = judged()
    assert (entering(report), report.complete) == ({}, False)
