"""Rendering a stranger's pull request: no request, no plugin, and nothing from outside."""

import base64
import json
from pathlib import Path

import pytest

from auditor.inventory.sources.deployed import stage
from auditor.report import formats
from tests.support.repositories import (
    EXISTS,
    application,
    base,
    chart,
    deployment,
    entering,
    flux,
    inline,
    judged,
    kustomization,
    problems,
    put,
    release,
    text,
)
from tests.support.run import write
from tests.support.served import serving

SECRET = "hunter2-canary"


def plugin(kind, **settings):
    return {"apiVersion": "builtin", "kind": kind, "metadata": {"name": "p"}, **settings}


def ways_to_load(url):
    target = {"kind": "Deployment", "name": "web"}
    return [
        {"resources": [url]},
        {"Resources": [url]},
        {"bases": [f"{url}.git//base?ref=main"]},
        {"components": [url]},
        {"crds": [url]},
        {"configurations": [url]},
        {"openapi": {"path": url}},
        {"patches": [{"path": url}]},
        {"patches": [{"PATH": url}]},
        {"patchesStrategicMerge": [url]},
        {"patchesJson6902": [{"path": url, "target": target}]},
        {"replacements": [{"path": url}]},
        {"configMapGenerator": [{"name": "a", "files": [f"key={url}"]}]},
        {"secretGenerator": [{"name": "a", "envs": [url]}]},
        {"secretGenerator": [{"name": "a", "env": url}]},
        {"generators": [url]},
        {"transformers": [text(plugin("PatchTransformer", path=url))]},
        {"transformers": [text(plugin("PatchStrategicMergeTransformer", paths=[url]))]},
        {"transformers": [text(plugin("ReplacementTransformer", replacements=[{"path": url}]))]},
        {"generators": [text(plugin("ConfigMapGenerator", files=[url]))]},
        {"helmCharts": [{"name": "web", "repo": url}]},
        {"helmCharts": [{"name": "web", "valuesFile": url}]},
    ]


def nothing_shows(report):
    return not any(SECRET in formats.render(name, report) for name in ("json", "html"))


def test_no_field_of_a_kustomization_makes_a_request():
    with serving() as server:
        base()
        ways = ways_to_load(f"{server.url}/a.yaml")
        for number, settings in enumerate(ways):
            put(f"k{number}/kustomization.yaml", {"resources": ["../base"]} | settings)
        chart(settings={"dependencies": [{"name": "b", "repository": server.url}]})
        chart("charts/schema")
        write("charts/schema/values.schema.json", {"$ref": f"{server.url}/schema.json"})
        put("cd.yaml", application(path="charts/schema", helm={"valueFiles": [server.url]}))
        put("flux.yaml", release(source=("GitRepository", "charts/schema")))
        report = judged()
        assert server.requests == []
    assert f"and {len(ways) - 3} more: it has a remote base or file: add --fetch" in problems(
        report
    )


def test_no_field_and_no_link_reads_outside_the_repository(tmp_path, monkeypatch):
    outside = put("outside/web.yaml", deployment(SECRET, [EXISTS]))
    kustomization("outside", "web.yaml")
    write("repo/.git/config", f"token = {SECRET}")
    monkeypatch.chdir("repo")
    base(deployment())
    paths = [f"../../{outside}", str(tmp_path / outside), "../../outside", "../.git/config"]
    ways = [way for path in paths for way in ways_to_load(path)]
    for number, settings in enumerate(ways):
        put(f"k{number}/kustomization.yaml", {"resources": ["../base"]} | settings)
    chart(template='{{ fail (.Files.Get "files/a" | b64enc) }}')
    Path("charts/web/files").mkdir()
    Path("charts/web/files/a").symlink_to(tmp_path / outside)
    put("cd.yaml", flux("a", "../outside"), application(path="../outside"))
    report = judged()
    assert (entering(report), nothing_shows(report)) == ({}, True)
    assert "charts/web/files has a path or a link that leads out" in problems(report)


def test_no_plugin_runs():
    Path(write("app/run.sh", f"#!/bin/sh\ntouch {Path.cwd()}/ran\n")).chmod(0o755)
    function = {"config.kubernetes.io/function": "exec:\n  path: ./run.sh\n"}
    settings = plugin("Mine") | {"apiVersion": "a/v1"}
    put("app/plugin.yaml", settings | {"metadata": {"name": "p", "annotations": function}})
    base()
    kustomization("app", "../base", transformers=["plugin.yaml"])
    assert "it needs the plugin Mine, and none is run" in problems(judged())
    assert not Path("ran").exists()


def test_a_chart_reaches_no_cluster(monkeypatch):
    with serving() as server:
        kubeconfig = {"clusters": [{"name": "a", "cluster": {"server": server.url}}]}
        kubeconfig |= {"contexts": [{"name": "a", "context": {"cluster": "a"}}]}
        path = Path(write("kubeconfig", kubeconfig | {"current-context": "a"})).resolve()
        monkeypatch.setenv("KUBECONFIG", str(path))
        monkeypatch.setenv("HELM_KUBEAPISERVER", server.url)
        chart(template='# {{ lookup "v1" "Secret" "a" "b" }}\n' + text(deployment("a", [EXISTS])))
        assert (list(entering(judged("charts"))), server.requests) == (["default/a"], [])


@pytest.mark.parametrize(
    ("limit", "template", "said"),
    [
        (
            ("SECONDS", 1),
            "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}",
            "limit of 1 s",
        ),
        (("MEMORY", 2**29), '{{ repeat 900000000 "ab" }}', "limit of 512 MiB of memory"),
        (("OUTPUT", 2**20), 'a: {{ repeat 2000000 "a" }}', "more than the limit of 1 MiB"),
    ],
)
def test_a_renderer_is_bounded(limit, template, said, monkeypatch):
    monkeypatch.setattr(stage, *limit)
    chart(template=template)
    chart("charts/other", tolerations=[EXISTS])
    assert said in problems(report := judged())
    assert list(entering(report)) == ["default/other"]


def test_roots_that_deploy_each_other_come_to_an_end():
    kustomization("a", "../b")
    kustomization("b", "../a")
    put("c/d.yaml", flux("d", "./d", namePrefix="x"))
    put("d/c.yaml", flux("c", "./c"))
    assert "includes itself" in problems(judged())


def test_no_error_quotes_a_secret_or_a_value():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": "shop"}}
    encoded = base64.b64encode(text({"password": SECRET}).encode()).decode()
    write("env/a.env", f"{SECRET} is no pair\xff=\n".encode("latin-1"))
    kustomization("env", secretGenerator=[{"name": "a", "envs": ["a.env"]}])
    kustomization("literal", secretGenerator=[{"name": "a", "literals": [SECRET]}])
    put("nameless/a.yaml", {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": SECRET}})
    write("broken/a.yaml", f"apiVersion: v1\nkind: Secret\nstringData: {{a: *{SECRET}}}\n")
    put("patched/a.yaml", secret | {"stringData": {"a": SECRET}})
    test = inline({"op": "test", "path": "/stringData/a", "value": f"{SECRET}!"}) | {"target": {}}
    for folder in ("nameless", "broken", "patched"):
        kustomization(folder, "a.yaml", patches=[test])
    chart(template='{{ fail (printf "%s is weak" .Values.password) }}')
    chart("charts/own", "a: {{ .Values.password }}: {{ .Values.password }}", password=SECRET)
    put(
        "releases.yaml",
        release("a", values={"password": SECRET}),
        release("b", valuesFrom=[{"kind": "Secret", "name": "a"}]),
        secret | {"data": {"values.yaml": encoded}},
    )
    report = judged()
    assert problems(report).count("not rendered") >= 7, problems(report)
    assert nothing_shows(report), json.dumps(problems(report))
