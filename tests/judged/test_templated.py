"""What a template or a variable decides is named, and what is literal beside it is judged."""

import json

import pytest
import yaml

from auditor.util.shell import comment
from tests.judged.test_any_kind import BY_NAMESPACE, HEALTHY, custom, place, template
from tests.support.objects import AUTHORIZED, BLANKET, GUARD, VERSIONS, pod, workload
from tests.support.run import cli, codes, found, result, scan, scan_paths, write

UNREADABLE = ["tolerations-unreadable"]
LIST = "tolerations:\n- operator: Exists\n"


def rules(report):
    return [finding.rule for finding in report.findings if finding.kind != "Pool"]


def held(text, namespace="shop"):
    return custom("ConfigMap", {"file": text}, namespace, "v1")


@pytest.mark.parametrize(
    "before",
    [
        "host: {{ .Values.host }}-a\n",
        "{{- if .Values.on }}\nreplicas: 1\n{{- end }}\n",
        "{{ if .big }}\nreplicas: 9\n{{ else }}\nreplicas: 1\n{{ end }}\n",
        "{% if big %}\nreplicas: {{ count }}\n{% endif %}\n",
        "{{/* two\nlines */}}\nlabels: {a: ${B}}\n",
        "labels:\n{{ toYaml .labels | indent 2 }}\n",
    ],
)
def test_a_literal_list_in_a_template_is_found_at_its_line(before):
    text = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata:\n  file: |\n"
    text += "".join(f"    {line}\n" for line in (before + LIST).splitlines())
    report = scan_paths(write("a.yaml", text))
    assert place(report, "blanket-toleration")[:2] == ("a.yaml", text.count("\n"))
    assert UNREADABLE[0] not in codes(report)


def test_both_branches_of_a_template_are_judged():
    text = f"{{{{ if .a }}}}\n{LIST}{{{{ else }}}}\ntolerations: []\n{{{{ end }}}}\n"
    report = scan(held(text))
    assert found(report, "blanket-toleration", "invalid-toleration") == {
        "blanket-toleration medium shop/app"
    }


@pytest.mark.parametrize(
    ("text", "blanket"),
    [
        ("tolerations:\n  {{- toYaml .Values.all | nindent 2 }}\n", False),
        ("tolerations: {{ .all }}\n", False),
        ("tolerations:\n- key: {{ .key }}\n  operator: Exists\n", False),
        ("tolerations: [{key: ${KEY}, operator: Exists}]\n", False),
        ("tolerations:\n- operator: Exists\n{{ if .a }}\n  key: a\n{{ end }}\n", False),
        (LIST + "{{ toYaml .more }}\n", True),
        (LIST + "- key: {{ .key }}\n", True),
    ],
)
def test_a_templated_list_is_named(text, blanket):
    report = scan(*HEALTHY, held(text))
    assert (codes(report)[:1], bool(found(report))) == (UNREADABLE, blanket)
    assert report.pools[0].verdict == "unknown"


@pytest.mark.parametrize("rest", ["", "a: 1\n{{ if .a }}\na: 2\n{{ end }}\n"])
def test_a_templated_namespace_authorizes_nothing(rest):
    text = "namespace: {{ .name }}\n" + rest + yaml.safe_dump({"tolerations": [GUARD]})
    report = scan(*HEALTHY, held(text, "pci-a"), config={"pools": [BY_NAMESPACE]})
    assert codes(report) == ["authorization-unknown"]


@pytest.mark.parametrize(
    "text",
    [
        "#!/bin/sh\nkubectl get pod -o go-template='{{ .spec.tolerations }}'\necho done: a: b\n",
        '#!/bin/sh\nTOLERATIONS=$(cat list)\necho "tolerations: ${TOLERATIONS}"\necho a: b\n',
        "#!/bin/sh\n# tolerations: [{operator: Exists}]\nexit 0\n",
        "Check the pod's tolerations: they decide where {{ $labels.pod }} runs: see the guide.",
        "Mind the tolerations, and the nodeName.",
        "name: {{ .name }}-a\ntolerations: []\n",
    ],
)
def test_a_mention_stays_quiet(text):
    report = scan(*HEALTHY, held(text))
    assert (codes(report), report.pools[0].verdict) == ([], "clean")


def with_spec(kind, **spec):
    if kind == "Pod":
        made = pod("app", phase=None)
        return made | {"spec": made["spec"] | spec}
    if kind == "Rollout":
        made = template([])
        return custom(kind, {"template": made | {"spec": made["spec"] | spec}})
    made = workload(kind, "app")
    inner = made["spec"]["jobTemplate"] if kind == "CronJob" else made
    inner["spec"]["template"]["spec"] |= spec
    return made


@pytest.mark.parametrize("kind", ["Pod", "Rollout", *VERSIONS])
def test_a_variable_hides_no_other_toleration(kind):
    report = scan(with_spec(kind, tolerations=[GUARD | {"value": "${POOL}"}, BLANKET]))
    assert rules(report) == ["blanket-toleration"]
    assert place(report, "blanket-toleration")[2].endswith("tolerations[1]")
    assert codes(report) == UNREADABLE


@pytest.mark.parametrize(
    "tolerations",
    [
        "${TOLERATIONS}",
        ["${ONE}"],
        [GUARD | {"value": "{{ .pool }}"}],
        [GUARD | {"operator": "${OPERATOR:=Equal}"}],
        [BLANKET | {"effect": "${EFFECT}"}],
        [BLANKET | {"${FIELD}": "a"}],
        [{"key": GUARD["key"], "operator": "Exists", "value": "${VALUE}"}],
    ],
    ids=str,
)
def test_a_variable_is_neither_a_finding_nor_a_pass_in_either_engine(tolerations):
    report = scan(*HEALTHY, with_spec("Deployment", tolerations=tolerations))
    assert (rules(report), codes(report), report.complete) == ([], UNREADABLE, True)
    assert result(report, "unauthorized-toleration") == "notEvaluated"


def test_a_mistake_beside_a_variable_is_still_one():
    report = scan(with_spec("Deployment", tolerations=["${ONE}", "spot"]))
    assert rules(report) == ["invalid-toleration"]


def test_a_variable_for_the_seconds_leaves_the_entry_readable():
    entry = BLANKET | {"effect": "NoExecute", "tolerationSeconds": "${SECONDS}"}
    report = scan(with_spec("Deployment", tolerations=[entry]))
    assert rules(report) == ["blanket-toleration"]
    assert report.complete


def test_an_authorized_workload_is_not_said_to_lack_what_a_variable_may_give():
    app = workload("Deployment", "app", [GUARD | {"value": "${POOL}"}], AUTHORIZED)
    assert rules(scan(*HEALTHY, app)) == []


@pytest.mark.parametrize("kind", ["Pod", "Rollout", "Deployment"])
def test_a_variable_node_name_keeps_its_rule_from_passing(kind):
    report = scan(*HEALTHY, with_spec(kind, nodeName="${NODE}"))
    assert (codes(report), report.pools[0].verdict) == (UNREADABLE, "unknown")
    assert result(report, "unauthorized-pod") == "notEvaluated"
    assert result(report, "blanket-toleration") == "passed"


@pytest.mark.parametrize("listed", ["${ALL}", [GUARD | {"value": "${POOL}"}]], ids=str)
@pytest.mark.parametrize("kind", ["RuntimeClass", "Namespace"])
def test_a_variable_in_what_is_injected_is_named(kind, listed):
    text = listed if isinstance(listed, str) else json.dumps(listed)
    annotations = {"scheduler.alpha.kubernetes.io/defaultTolerations": text}
    source = {
        "apiVersion": "node.k8s.io/v1" if kind == "RuntimeClass" else "v1",
        "kind": kind,
        "metadata": {"name": "shop", "annotations": annotations},
        "scheduling": {"tolerations": listed},
    }
    spec = {"runtimeClassName": "shop"} if kind == "RuntimeClass" else {}
    report = scan(*HEALTHY, source, with_spec("Deployment", **spec))
    assert (rules(report), codes(report), report.complete) == ([], UNREADABLE, True)
    assert codes(scan(*HEALTHY, source)) == []


def test_a_fix_keeps_only_a_plain_variable():
    assert comment("${POOL} $POOL ${A:=b} ${(e)A} $[1]") == "# ${POOL} POOL {A:=b} {, eA} [1]"


@pytest.mark.parametrize("kind", ["Deployment", "Rollout"])
@pytest.mark.parametrize("way", ["nodeSelector", "affinity"])
def test_a_variable_that_chooses_nodes_does_not_keep_a_workload_out(kind, way):
    def report_on(value, tolerations):
        term = {"matchExpressions": [{"key": "node-type", "operator": "In", "values": [value]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        choices = {"nodeSelector": {"node-type": value}, "affinity": {"nodeAffinity": required}}
        made = workload("Deployment", "agent", tolerations=tolerations)
        made["spec"]["template"]["spec"][way] = choices[way]
        if kind == "Rollout":
            made |= {"apiVersion": "argoproj.io/v1alpha1", "kind": kind}
        return scan(*HEALTHY, made, config={"rules": {"blanket-toleration": {"enabled": False}}})

    assert result(report_on("general", [BLANKET]), "unauthorized-toleration") == "passed"
    unknown = report_on("${POOL}", [BLANKET])
    assert codes(unknown) == ["nodes-unreadable"]
    assert result(unknown, "unauthorized-toleration") == "notEvaluated"
    assert codes(report_on("${POOL}", [])) == []


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("namespace: shop", "namespace: ${TEAM}", "may authorize it"),
        ("tier: web", "tier: $TIER", "may authorize it"),
        ("zone: a", "zone: $ZONE", "chooses its nodes"),
        ("version: one", "version: ${VERSION}", "Changed 1 file"),
    ],
)
def test_fix_leaves_what_a_variable_decides(old, new, why):
    pool = BY_NAMESPACE | {"podSelector": {"matchLabels": {"tier": "pci"}}}
    write("taint-auditor.yaml", {"pools": [pool]})
    made = workload("Deployment", "web", tolerations=[GUARD], namespace="shop")
    made["spec"]["template"]["metadata"] = {"labels": {"tier": "web", "version": "one"}}
    made["spec"]["template"]["spec"]["nodeSelector"] = {"zone": "a"}
    write("a.yaml", yaml.safe_dump(made).replace(old, new))
    assert why in cli("fix", "a.yaml", "--write", code=int(why != "Changed 1 file")).stderr


def test_the_headline_says_that_something_was_not_judged():
    write("a.yaml", workload("Deployment", "web", tolerations=[{"key": "${KEY}"}]))
    printed = cli("scan", "a.yaml", "-o", "markdown", code=0).stdout
    assert "No open findings, but some input was not judged" in printed
