"""In a folder or an archive, a file is read, is named as lost, or is a bystander."""

import io
import json
import os
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml

from auditor.inventory.sources.files import read_files
from auditor.util.errors import InputError
from tests.sources.test_forms import tar_of
from tests.support.objects import BLANKET, guarded, listed, node, pod, workload
from tests.support.run import found, scan_paths, write
from tests.support.wrappers import custom, without

WEB = workload("Deployment", "web", [BLANKET])
MANIFEST = yaml.safe_dump(WEB)
WIDE = {"blanket-toleration high shop/web"}
BREAK = "status:\n  ip: ***HIDDEN***\n"
SCHEMA = """apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  names:
    kind: Rollout
  schema:
    containers:
      type: array
    tolerations:
      items: {type: object}
"""
SCALER = """apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .Values.name }}
spec:
  scaleTargetRef:
    kind: Deployment
"""

TWO_FILES = tar_of({"a.txt": "a", "web.yaml": MANIFEST})
ZSTD = b"\x28\xb5\x2f\xfd\0\0"
# Only a file's name, or its being named, tells these from another tool's settings.
LIKE_SETTINGS = [
    "error: You must be logged in to the server (Unauthorized)\n",
    "sudo: a password is required\n",
    "bash: kubectl: command not found\n",
    "ops@bastion: Permission denied (publickey).\n",
    "x509: certificate signed by unknown authority\n",
    '{"error": "invalid token", "code": 401}',
    '{"message": "Hello, world"}',
    '{"exitCode": 0, "logs": "Error from server (Forbidden): no"}',
]
STAND_INS = {
    "Error from server (Forbidden): pods is forbidden: User cannot list\n": "an error message",
    "The connection to the server localhost:8080 was refused\n": "an error message",
    'E0115 06:00:00.1 7 memcache.go:265] "Unhandled Error" err="a: b"\n': "an error message",
    "Die Verbindung wurde abgelehnt\n": "an error message",
    '{"rc": 1, "stdout": "", "stderr": "no"}': "a command that failed",
    '{"exitCode": "137", "logs": ""}': "a command that failed",
    '{"results": [{"rc": 0, "stdout": ""}, {"rc": 2, "stdout": ""}]}': "a command that failed",
    json.dumps(MANIFEST.splitlines()): "a list of lines",
    yaml.safe_dump(json.dumps(WEB, indent=2).splitlines()): "a list of lines",
    json.dumps(json.dumps(WEB, indent=2).splitlines()): "a list of lines",
    ZSTD: "compressed with Zstandard",
    "Unauthorized\n": "an error message",
    "Error from server (Forbidden): no\r\n".encode("utf-16"): "an error message",
    "apiVersion: v1\nitems: []\nkind: List\nError from server (Forbidden): no\n": "an error",
    "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n": "git lfs pull",
    "<!DOCTYPE html>\n<title>Sign in</title>": "a web page",
    "NAMESPACE   NAME   READY\nshop   web   1/1\n": "kubectl without -o json",
    "../base/web.yaml": "core.symlinks",
}
LOST = {
    "pods.json.zst": ZSTD,
    "empty.tar.gz": b"",
    "failed.zip": "error: unauthorized\n",
    "prefixed.tar.gz": b"tar: Removing leading slash\n" + tar_of({"web.yaml": MANIFEST}, "gz"),
    "header.tar": TWO_FILES[:1030] + b"?" + TWO_FILES[1031:],
    "joined.tar.gz": tar_of({"a.txt": "a"}, "gz") + tar_of({"web.yaml": MANIFEST}, "gz"),
    "appended.yaml": f"{MANIFEST}---\n".encode("utf-16") + b"kind: Pod\n",
    "bundle-1.2.tar.lz4": b"\x04\x22\x4d\x18\0",
    "bundle.7z": b"7z\xbc\xaf\x27\x1c\0",
    "pods.json.br": b"\x1b\x03\0",
    "bundle": ZSTD,
    "rollout.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\n" + BREAK,
    "release.yaml": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n" + BREAK,
    "operator.yaml": yaml.safe_dump(custom("Prometheus", {"tolerations": [BLANKET]})) + BREAK,
    "templated.yaml": "kind: Agent\nspec:\n  tolerations: {{ toYaml .Values.all }}\n  a: b: c",
    "service.yaml": yaml.safe_dump(custom("Service", WEB["spec"]["template"] | {"spec": {}}))
    + "containers:\n- name: a\n"
    + BREAK,
    "kindless.yaml": yaml.safe_dump(without(pod("a", "r1"), "kind")).replace("Running", "***"),
    "pods.yaml": "Nothing here\n",
    "pods-errors.json": '["pods is forbidden"]',
    "web.yaml.bak": MANIFEST,
    "saved": json.dumps({"resources": [without(pod("a", "r1"), "apiVersion")]}),
    "web.log.json": json.dumps(WEB),
    "pods.log": json.dumps(listed([pod("a", "r1")])),
}
BYSTANDERS = {
    "._pods.json": b"\0\5\x16\7\0\2\0\0Mac OS X",
    "app.js.br": b"\x1b\x03\0",
    "app.log.zst": ZSTD,
    "done.json": '{"rc": 0, "stdout": "ok", "stderr": ""}',
    "state.json": '{"terminated": {"exitCode": 1, "reason": "Error"}}',
    "reply.json": '{"responseCode": 200, "output": "ok"}',
    "line.jsonl": '{"level": "warn", "msg": "Error from server (NotFound): a"}',
    "words.json": '["apiVersion", "kind", "metadata"]',
    "timeout.yaml": "timeout: 30\n",
    "helm.yaml": "helm: {version: 3, wait: true}\n",
    "text.yaml": "title: Access denied for this user\n",
    "values.yaml": yaml.safe_dump({"tolerations": [BLANKET], "extraObjects": [WEB]}),
    "values-prod.yaml": "kind: Deployment\ntolerations:\n- operator: Exists\nname: {{ .a }}: b",
    "crd.yaml": SCHEMA,
    "broken-crd.yaml": SCHEMA + BREAK,
    "scaler.yaml": SCALER,
    "engine.yaml": "kind: Engine\nmetadata:\n  ownerReferences:\n  - kind: Node\n" + BREAK,
    "demo.ipynb": json.dumps({"cells": [{"source": MANIFEST, "outputs": [WEB]}], "nbformat": 4}),
    "notebook.json": json.dumps({"cells": [{"source": MANIFEST}], "metadata": {}, "nbformat": 4}),
    "package.json": '{"name": "a", "scripts": {"up": "kubectl apply"}, "engines": {"node": "22"}}',
    "messages.json": '[{"message": "Hello"}, {"error": "Not found"}]',
    "compose.yaml": "services:\n  web:\n    image: a\n\tports: []",
    "vault.yaml": "$ANSIBLE_VAULT;1.1;AES256\n3132\n",
    "greeting.json": '{"message": "Hello, world"}',
    "ci-jobs.yaml": "build:\n  script: make\n",
    "shop/pods.json": "[]",
    "zone.yaml": "offset: -0500\nother: +0100\n",
    "secret.yaml": "kind: ENC[AES256_GCM,data:a]\nmetadata:\n  name: ENC[AES256_GCM,data:b]\n",
    "pods-errors.json": "null",
    "app.log": json.dumps(WEB),
    "app.log.1": json.dumps(WEB),
    "app.jsonl": json.dumps({"level": "info", "msg": "applied", "object": WEB}),
    "install.sh": f"kubectl apply -f - <<END\n{MANIFEST}END\n",
    "revision.json": json.dumps(custom("ControllerRevision", {}, "apps/v1") | {"data": WEB}),
}


def partial_notes(*paths, exclude=()):
    notes = read_files(paths, exclude).notes
    return [note.message for note in notes if note.level == "partial"]


@pytest.mark.parametrize("content", STAND_INS, ids=lambda content: str(content)[:20])
@pytest.mark.parametrize("name", ["pods.json", "apps.yaml"])
def test_what_was_saved_in_place_of_objects_is_named(name, content):
    path = write(f"d/{name}", content)
    (note,) = partial_notes("d")
    try:
        (when_named,) = partial_notes(path)
    except InputError as error:
        when_named = str(error)
    assert note == when_named
    assert note.startswith(f"{path}: ")
    assert STAND_INS[content] in note


@pytest.mark.parametrize("content", LIKE_SETTINGS, ids=lambda content: content[:20])
def test_a_file_without_objects_counts_if_it_is_named_or_is_named_for_objects(content):
    good, other = write("d/node.json", guarded()), write("d/other.yaml", content)
    assert partial_notes("d") == []
    try:
        assert len(partial_notes(good, other)) == 1
    except InputError as error:
        assert str(error).startswith(f"{other}: ")
    lost = [write(f"d/{name}", content) for name in ("deployments.yaml", "nodes.json", "pods.yaml")]
    assert [note.partition(": ")[0] for note in partial_notes("d")] == lost


@pytest.mark.parametrize(
    "message",
    [
        "error: You must be logged in to the server (Unauthorized)",
        "Unable to connect to the server: EOF",
        "---\nThe connection to the server 127.0.0.1:6443 was refused",
        "---\nError from server (NotFound): no such namespace",
        "---\nerror: You must be logged in to the server (Unauthorized)",
    ],
)
@pytest.mark.parametrize("before", [listed([]), listed([WEB]), WEB])
def test_a_message_after_objects_makes_the_input_partial(before, message):
    (note,) = partial_notes(write("apps.yaml", f"{yaml.safe_dump(before)}{message}\n"))
    assert "a line of text" in note


@pytest.mark.parametrize("name", LOST)
def test_an_unread_file_that_may_place_pods_makes_the_input_partial(name):
    path = write(f"d/{name}", LOST[name])
    assert [note.partition(": ")[0] for note in partial_notes("d")] == [path]
    assert partial_notes("d", exclude=[name]) == []


@pytest.mark.parametrize("name", BYSTANDERS)
def test_a_bystander_is_skipped(name):
    write("d/node.json", guarded())
    path = write(f"d/{name}", BYSTANDERS[name])
    inventory = read_files(["d"])
    assert (inventory.notes, inventory.pods, list(inventory.skipped)) == ([], [], [path])


@pytest.mark.parametrize("text", [MANIFEST, json.dumps(WEB, indent=2)], ids=["yaml", "json"])
@pytest.mark.parametrize("with_copy", [False, True])
def test_objects_in_a_commands_lines_are_read_once(text, with_copy):
    saved = {"rc": 0, "stdout": text * with_copy, "stdout_lines": text.splitlines()}
    report = scan_paths(write("saved.json", saved))
    assert (found(report), report.coverage.workloads, report.complete) == (WIDE, 1, True)


@pytest.mark.parametrize(
    ("name", "content", "to_render"),
    [
        ("values.yaml", BYSTANDERS["values.yaml"], True),
        ("values-prod.yaml", BYSTANDERS["values-prod.yaml"], True),
        ("prod.yaml", "agent:\n  tolerations: [{operator: Exists}]\n", True),
        ("values.yaml", "tolerations: []\n# tolerations: [{operator: Exists}]\n", False),
    ],
)
def test_values_with_tolerations_say_to_render_their_chart(name, content, to_render):
    write("d/dump.json", listed([guarded(), node("g1"), pod("a", "g1")]))
    write(f"d/{name}", content)
    report = scan_paths("d")
    (skipped,) = report.coverage.files_skipped
    assert ("helm template" in skipped.reason) == to_render
    assert (found(report), report.complete, report.pools[0].verdict) == (set(), True, "clean")


@pytest.mark.parametrize("name", ["shipper.log.yaml", "a.log.d/web.yml", "logs/web.yaml"])
def test_a_manifest_named_like_a_log_is_read(name):
    write(f"d/{name}", MANIFEST)
    assert found(scan_paths("d")) == WIDE


def as_folder(links):
    write("d/base/web.yaml", MANIFEST)
    for name, target in links.items():
        Path("d", name).symlink_to(target)
    return "d"


def as_tar(links):
    with tarfile.open("d.tar", "w") as archive:
        archive.add(as_folder(links), ".")
    return "d.tar"


def as_zip(links):
    with zipfile.ZipFile("d.zip", "w") as archive:
        archive.writestr("base/web.yaml", MANIFEST)
        for name, target in links.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = stat.S_IFLNK << 16
            archive.writestr(info, target)
    return "d.zip"


@pytest.mark.parametrize("pack", [as_folder, as_tar, as_zip])
def test_only_a_link_that_leads_nowhere_and_may_be_data_is_partial(pack):
    whole = {"prod": "base", "web.yaml": "prod/web.yaml", "README.md": "gone.md"}
    lost = {"apps": "../gone", "loop.yaml": "loop.yaml", "pods.json": "gone.json"}
    path = pack(whole | lost)
    notes = partial_notes(path)
    assert sorted(note.partition(": the link ")[0] for note in notes) == [
        f"{path}/{name}" for name in lost
    ]
    assert found(scan_paths(path, exclude=list(lost))) == WIDE


def test_a_hard_link_without_its_file_is_partial():
    out, link = io.BytesIO(), tarfile.TarInfo("pods.json")
    link.type, link.linkname = tarfile.LNKTYPE, "gone.json"
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(link)
    (note,) = partial_notes(write("d.tar", out.getvalue()))
    assert note.startswith("d.tar/pods.json: the link was not followed")


def test_a_pipe_in_a_folder_is_named_and_never_opened():
    Path("d").mkdir()
    os.mkfifo("d/pods.json")
    (note,) = partial_notes("d")
    assert note.startswith("d/pods.json: it is not a regular file")
