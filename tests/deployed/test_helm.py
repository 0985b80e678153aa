"""Charts, on their own and in Flux's HelmReleases."""

import base64

import pytest

from tests.support.rbac import TAINT
from tests.support.repositories import (
    EXISTS,
    adding,
    chart,
    deployment,
    entering,
    inline,
    judged,
    kustomization,
    line,
    problems,
    put,
    release,
    text,
)
from tests.support.run import codes, only, result


def holding(kind, values, name="values"):
    data = text(values) if kind == "ConfigMap" else base64.b64encode(text(values).encode()).decode()
    metadata = {"name": name, "namespace": "shop"}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"values.yaml": data}}


def test_a_chart_has_its_default_values_until_a_release_uses_it():
    chart(tolerations=[EXISTS])
    assert entering(judged()) == {"default/web": [line("charts/web/values.yaml", "Exists")]}
    put("web.yaml", release(values={"tolerations": []}))
    report = judged()
    assert (entering(report), report.complete) == ({}, True)


def test_a_chart_without_a_release_is_also_rendered_with_the_values_beside_it():
    chart()
    put("charts/web/values-pci.yaml", {"tolerations": [TAINT]})
    assert not judged().open  # nothing says in which namespace it is installed
    assert "authorization-unknown" in codes(judged())
    put("charts/web/values-prod.yaml", {"tolerations": [EXISTS]})
    report = judged()
    assert entering(report) == {"default/web": [line("charts/web/values-prod.yaml", "Exists")]}
    roots = only(report, "blanket-toleration").deployed_by
    assert (roots, report.complete) == (["chart charts/web with values-prod.yaml"], True)


def test_a_chart_that_needs_values_fails_only_if_none_of_them_will_do():
    chart(template='# {{ required "no host" .Values.host }}')
    assert "chart charts/web: helm: execution error" in problems(judged(allow_empty=True))
    put("charts/web/values-prod.yaml", {"host": "a"})
    assert not problems(judged(allow_empty=True))


def test_values_come_from_the_chart_then_from_references_and_then_from_the_release():
    chart(tolerations=[EXISTS])
    put("values.yaml", holding("ConfigMap", {"tolerations": [TAINT]}))
    from_map = [{"kind": "ConfigMap", "name": "values"}]
    put("web.yaml", release(valuesFrom=from_map))
    assert entering(judged()) == {"shop/web": [line("values.yaml", "key: pci")]}
    put("web.yaml", release(valuesFrom=from_map, values={"tolerations": []}))
    assert not entering(judged())


def test_a_secrets_values_place_pods_and_missing_ones_prove_nothing():
    chart()
    put("web.yaml", release(valuesFrom=[{"kind": "Secret", "name": "values"}]))
    report = judged()
    assert result(report, "blanket-toleration") == "notEvaluated"
    assert "values-unknown" in codes(report)
    put("values.yaml", holding("Secret", {"tolerations": [EXISTS]}))
    assert list(entering(judged())) == ["shop/web"]


def test_values_from_a_generated_config_map_are_traced_to_their_file():
    chart()
    put("app/web.yaml", release(valuesFrom=[{"kind": "ConfigMap", "name": "values"}]))
    put("app/values.yaml", {"tolerations": [EXISTS]})
    generator = {"name": "values", "files": ["values.yaml"]}
    options = {"disableNameSuffixHash": True}
    kustomization(
        "app",
        "web.yaml",
        namespace="shop",
        configMapGenerator=[generator],
        generatorOptions=options,
    )
    assert entering(judged()) == {"shop/web": [line("app/values.yaml", "Exists")]}


@pytest.mark.parametrize(("target", "expected"), [("pci", []), ("other", ["other/other-web"])])
def test_a_release_has_its_target_namespace_and_its_post_renderers(target, expected):
    chart()
    renderers = [{"kustomize": {"patches": [inline(adding("tolerations", [TAINT]))]}}]
    put("web.yaml", release(targetNamespace=target, postRenderers=renderers))
    assert entering(judged()) == {name: [line("web.yaml", "key: pci")] for name in expected}


def test_a_subchart_in_the_repository_is_rendered_once_through_its_parent():
    chart("charts/web", tolerations=[EXISTS])
    dependency = {"name": "web", "version": "1.0.0", "repository": "file://../web"}
    chart("charts/shop", "", {"dependencies": [dependency]})
    finding = only(judged(), "blanket-toleration")
    assert (finding.target, finding.deployed_by) == ("default/shop", ["chart charts/shop"])


def test_a_chart_that_is_elsewhere_leaves_the_input_partial_and_its_values_judged():
    source = {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository"}
    source |= {"metadata": {"name": "charts"}, "spec": {"url": "http://127.0.0.1:9"}}
    made = release(source=("HelmRepository", "web"), values={"tolerations": [EXISTS]})
    put("web.yaml", source, made)
    report = judged()
    assert entering(report) == {"shop/web": [line("web.yaml", "Exists")]}
    assert "its chart is not in the repository: add --fetch" in problems(report)
    made["metadata"]["uid"] = "dumped"
    put("web.yaml", made)
    assert judged().complete


def test_a_secrets_value_that_decides_a_toleration_is_given_to_the_chart():
    made = text(deployment("web", [TAINT | {"value": "POOL"}]))
    checked = '{{ if not (has .Values.pool (list "only" "none")) }}{{ fail "no pool" }}{{ end }}'
    put("web.yaml", release(valuesFrom=[{"kind": "Secret", "name": "values"}]))
    put("values.yaml", holding("Secret", {"pool": "only"}))
    for check in ("", checked):
        chart(template=f"{check}\n{made.replace('POOL', '{{ .Values.pool }}')}")
        report = judged()
        assert (list(entering(report)), report.complete) == (["shop/web"], True)


@pytest.mark.parametrize(
    "condition", [".Release.IsUpgrade", '.Capabilities.APIVersions.Has "apps/v1/Deployment"']
)
def test_what_a_chart_makes_only_in_an_upgrade_or_a_real_cluster_is_judged(condition):
    chart(template=f"{{{{ if {condition} }}}}\n{text(deployment('web', [EXISTS]))}{{{{ end }}}}")
    assert list(entering(judged())) == ["default/web"]
