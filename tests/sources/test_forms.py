"""The forms in which people bring objects."""

import gzip
import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml

from auditor.util.errors import InputError
from tests.support.objects import (
    AUTHORIZED,
    BLANKET,
    GUARD,
    VERSIONS,
    guarded,
    listed,
    pod,
    workload,
)
from tests.support.run import codes, dump, found, only, scan, scan_paths, write

NODE, POD = guarded(), pod("café", "r1", [GUARD])
EXPECTED = {"unauthorized-pod critical shop/café", "unauthorized-toleration high shop/café"}
PRETTY = json.dumps(listed([NODE, POD]), indent=4, ensure_ascii=False)
STREAM = yaml.safe_dump_all([NODE, POD], allow_unicode=True)


def typed(kind, *objects):
    items = [{key: obj[key] for key in obj if key not in ("kind", "apiVersion")} for obj in objects]
    return (
        json.dumps({"kind": f"{kind}List", "apiVersion": "v1", "items": items or None}, indent=1)
        + "\n"
    )


def tar_of(files, compression=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content := content.encode() if isinstance(content, str) else content)
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def zip_of(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


FORMS = {
    "json list": PRETTY,
    "yaml list": yaml.safe_dump(listed([NODE, POD])),
    "documents": "---\n# empty\n---\n" + STREAM + "---\n",
    "raw replies": typed("Node", NODE) + typed("Pod") + typed("Pod", POD),
    "array": json.dumps([NODE, POD]),
    "json lines": f"{json.dumps(NODE)}\n{json.dumps(POD)}\n",
    "json joined as yaml": f"{json.dumps(NODE)}\n---\n{json.dumps(POD)}\n",
    "flow style": yaml.safe_dump_all([NODE, POD], default_flow_style=True),
    "nested list": json.dumps(listed([listed([NODE]), POD])),
    "bom": PRETTY.encode("utf-8-sig"),
    "powershell json": PRETTY.replace("\n", "\r\n").encode("utf-16"),
    "powershell yaml": STREAM.replace("\n", "\r\n").encode("utf-16"),
    "large enough to map": PRETTY + " " * 2**20,
    "beside foreign kinds": json.dumps(
        [
            NODE,
            POD,
            {"apiVersion": "longhorn.io/v1", "kind": "Node", "spec": 5},
            {"kind": "X", "spec": {"template": "a"}},
        ]
    ),
    "gzip": gzip.compress(PRETTY.encode()),
    "zip": zip_of({"a/b.json": PRETTY, "a/readme.md": "kind: Pod"}),
    **{f"tar {kind}": tar_of({"../../b.yaml": STREAM}, kind) for kind in ("", "gz", "bz2", "xz")},
    "archive in an archive": tar_of(
        {"inner.zip": zip_of({"b.json.gz": gzip.compress(PRETTY.encode())})}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(form):
    report = scan_paths(write("input", FORMS[form]))
    assert (found(report), report.complete, report.coverage.nodes) == (EXPECTED, True, 1)
    assert [path.name for path in Path().iterdir()] == ["input"]


def test_anchors_merges_null_lists_and_a_missing_namespace():
    text = """
kind: List
items:
- kind: ConfigMap
  data: {all: &all {operator: Exists}, match: =}
- &base
  apiVersion: v1
  kind: Pod
  metadata: {name: one, labels: null, annotations: null, ownerReferences: null}
  spec: {tolerations: [*all], nodeSelector: null, affinity: {nodeAffinity: null}}
- <<: *base
  metadata: {name: two, labels: {version: 1.10, enabled: yes}}
- <<: *base
  metadata: {name: three}
  spec: {tolerations: null}
"""
    assert found(scan_paths(write("a.yaml", text))) == {
        f"blanket-toleration high default/{n}" for n in ("one", "two")
    }


@pytest.mark.parametrize("kind", VERSIONS)
@pytest.mark.parametrize(
    "dumps", [yaml.safe_dump, lambda obj: json.dumps(obj, indent=1)], ids=["yaml", "json"]
)
def test_a_template_is_audited_with_its_file_and_line(kind, dumps):
    made = workload(kind, "app", [{"key": "a"}, GUARD])
    made["metadata"]["labels"] = AUTHORIZED  # only the template's labels count
    text = dumps(made)
    finding = only(scan_paths(write("app.yaml", text)), "unauthorized-toleration")
    (evidence,) = finding.evidence
    assert (finding.kind, evidence.file) == (kind, "app.yaml")
    assert evidence.path.endswith("template.spec.tolerations[1]")
    assert GUARD["key"] in "".join(text.splitlines()[evidence.line - 1 : evidence.line + 1])


def test_copies_count_once_and_a_clean_namesake_hides_nothing():
    old, new = pod("x", "r1", [GUARD], AUTHORIZED), pod("x", "r1", [GUARD])
    old["metadata"] |= {"uid": "u", "resourceVersion": "9"}
    new["metadata"] |= {"uid": "u", "resourceVersion": "10"}
    for copies in ([old, new, new], [new, old]):
        report = scan(guarded(), *copies)
        assert (report.coverage.pods, len(found(report))) == (1, 2)
    write("env/staging/web.yaml", workload("Deployment", "web"))
    write("env/prod/web.yaml", workload("Deployment", "web", [BLANKET]))
    assert [e.file for e in only(scan_paths("env"), "blanket-toleration").evidence] == [
        "env/prod/web.yaml"
    ]


def log(name, text):
    return (
        f"==== START logs for container app of pod {name} ====\n{text}==== END logs for container "
        f"app of pod {name} ====\n"
    )


def info_dump(namespaces, text="hello"):
    pods = (
        typed("Pod", pod("p", "r1", namespace=f"ns{n}")) + log(f"ns{n}/p", text if n == 0 else "")
        for n in range(namespaces)
    )
    return typed("Node", NODE) + "".join(typed("Event") + each for each in pods)


FAKE = typed("Pod", pod("fake", "r1"))


@pytest.mark.parametrize(
    ("text", "pods", "notes"),
    [
        (info_dump(3, FAKE), 3, []),
        (
            info_dump(
                3,
                "".join(reversed(log("ns0/p", "").splitlines(keepends=True))).replace(
                    "\n", "\n" + FAKE, 1
                ),
            ),
            3,
            [],
        ),
        (
            info_dump(5, "==== START logs for container app of pod ns1/p ====\n"),
            4,
            ["file-incomplete"],
        ),
        (info_dump(2), 2, ["dump-narrow"]),
        (info_dump(3).rpartition("==== END")[0] + FAKE, 3, ["file-incomplete"]),
    ],
    ids=["json in a log", "forged end", "forged start", "without -A", "ends inside a log"],
)
def test_cluster_info_dump(text, pods, notes):
    report = scan_paths(write("dump.txt", text))
    assert "fake" not in {finding.name for finding in report.findings}
    assert (report.coverage.pods, codes(report), report.complete) == (pods, notes, not notes)


@pytest.mark.parametrize("namespaces", [2, 3])
def test_cluster_info_dump_in_a_folder(namespaces):
    write("d/nodes.json", typed("Node", NODE))
    for number in range(namespaces):
        write(f"d/ns{number}/pods.json", typed("Pod"))
        write(f"d/ns{number}/p/logs.txt", FAKE)
    report = scan_paths("d")
    assert (report.coverage.pods, report.complete) == (0, namespaces == 3)


@pytest.mark.parametrize(
    ("name", "content", "partial"),
    [
        ("README.md", "Use\n\nkind: Pod", False),
        ("values.yaml", "tolerations: [{operator: Exists}]", False),
        ("tsconfig.json", '{\n// comment\n"a": 1}', False),
        ("service.yaml", "kind: Service\nmetadata:\n  name: {{ .Values.name }}", False),
        ("events.json", '{"kind": "EventList", "items": [{"involvedObject": {"kind": "Pod"', False),
        ("logo.png", b"\x89PNG\0\xff", False),
        ("app.yaml", "kind: Deployment\nmetadata:\n  name: {{ .Values.name }}", True),
        ("pods.json", PRETTY[:-9], True),
        ("pods.json", PRETTY[:20], True),
        ("pods.json", "", True),
        ("pods.yaml", yaml.safe_dump(listed([POD])).replace("kind: List", ""), True),
        ("page.json", '{"kind": "PodList", "metadata": {"continue": "abc"}, "items": []}', True),
        ("reply.json", '{"kind": "Status", "apiVersion": "v1", "status": "Failure"}', True),
        ("saved.txt", PRETTY, True),
        ("cut.tgz", tar_of({"a.json": PRETTY}, "gz")[:-30], True),
    ],
    ids=lambda value: str(value)[:14],
)
def test_in_a_folder_a_file_is_skipped_or_makes_the_input_partial(name, content, partial):
    write("d/nodes-ok.json", NODE)
    write(f"d/sub/{name}", content)
    report = scan_paths("d")
    assert report.complete != partial
    assert name in report.coverage.notes[0].message
    assert len(report.coverage.files_skipped) == (not partial)
    for glob in ("sub", "d/sub/*", f"**/{name}", "*" + Path(name).suffix.replace(".json", name)):
        assert scan_paths("d", exclude=[glob]).complete


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PRETTY[:-5], "cut short"),
        (PRETTY.replace('"items":', '"items"'), "line 3: JSON is malformed"),
        ("kind: Pod\n  a: b", "line 2: invalid YAML"),
        (STREAM.replace("---\n", ""), "is a '---' missing"),
        ("kind: Pod\nmetadata:\n  name: {{ .Release.Name }}", "helm template"),
        (
            "kind: Pod\nmetadata: {name: x}\nspec: {nodeSelector: [a]}",
            "line 1: Pod x: nodeSelector: Expected `object",
        ),
        ("kind: Pod\nspec: {containers: [{name: app}]}", "line 1: Pod: it has no metadata.name"),
        ("# é\nkind: Pod".encode("latin-1"), "save it as UTF-8"),
        (tar_of({"a.json": PRETTY, "b.json": PRETTY})[:3072], "damaged or cut short"),
        ("a: " + "[" * 300, "limit of 200 levels"),
        ("data: " + "[" * 300, "limit of 200 levels"),
        ('{"a":' * 1_000_000, "limit"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "aliases expand past",
        ),
        (
            zip_of({"a.zip": zip_of({"b.zip": zip_of({"c.zip": zip_of({"d.json": "{}"})})})}),
            "archives nest",
        ),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_named_file_that_cannot_be_read_is_an_error(content, message):
    with pytest.raises(InputError, match=f"^input[:/].*{message}"):
        scan_paths(dump(NODE), write("input", content))


def test_an_archive_is_refused_by_its_declared_size():
    info = tarfile.TarInfo("pods.json")
    info.size = 2**33
    with pytest.raises(InputError, match="expands past the limit"):
        scan_paths(write("bomb.tgz", gzip.compress(info.tobuf(tarfile.GNU_FORMAT))))
