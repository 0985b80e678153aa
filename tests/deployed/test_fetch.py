"""--fetch, against an HTTP repository, a registry and a Git server on loopback."""

import hashlib
import json
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest

from auditor.inventory.sources.deployed.revisions import ref_for
from tests.support.repositories import (
    CONFIG,
    EXISTS,
    application,
    base,
    chart,
    custom,
    deployment,
    flux,
    kustomization,
    put,
    release,
)
from tests.support.run import cli, write
from tests.support.served import serving


def run(command):
    subprocess.run(command.split(), check=True, capture_output=True)


def blob(data, media_type):
    digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
    write(f"v2/charts/web/blobs/{digest}", data)
    return {
        "mediaType": f"application/vnd.cncf.helm.{media_type}",
        "digest": digest,
        "size": len(data),
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with serving(folder) as started:
        with chdir(folder):
            chart("source/web", tolerations=[EXISTS])
            base(deployment("web", [EXISTS]), folder="source/base")
            run("helm package source/web")
            run(f"helm repo index . --url {started.url}")
            about = blob(b'{"name": "web", "version": "1.0.0"}', "config.v1+json")
            layer = blob(Path("web-1.0.0.tgz").read_bytes(), "chart.content.v1.tar+gzip")
            manifest = json.dumps({"schemaVersion": 2, "config": about, "layers": [layer]}).encode()
            for name in ("1.0.0", f"sha256:{hashlib.sha256(manifest).hexdigest()}"):
                write(f"v2/charts/web/manifests/{name}", manifest)
            write("v2/charts/web/tags/list", {"tags": ["1.0.0"]})
            git = "git -C source -c user.name=test -c user.email=test@example.com"
            for step in (
                "init --initial-branch=trunk",
                "add .",
                "commit -m first",
                "tag v1.0.0",
                "branch release/1.x",
                "branch 3.1.0",
                "branch master",
                "clone --bare . ../a/b.git",
            ):
                run(f"{git} {step}")
            run("git -C a/b.git update-server-info")
        yield started


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def source(kind, **spec):
    return custom("source.toolkit.fluxcd.io/v1", kind, "charts", "shop", **spec)


def pinned_release():
    made = release(source=("HelmRepository", "web"))
    made["spec"]["chart"]["spec"]["version"] = "1.0.0"
    return made


def oci(url):
    return url.replace("http", "oci") + "/charts"


def from_git(url):
    reference = {"kind": "GitRepository", "name": "charts", "namespace": "shop"}
    made = flux("web", "./base", targetNamespace="shop", sourceRef=reference)
    put("a.yaml", made, source("GitRepository", url=f"{url}/a/b.git", ref={"tag": "v1.0.0"}))


WAYS = {
    "file": lambda url: kustomization("app", f"{url}/source/base/web.yaml", namespace="shop"),
    "base": lambda url: kustomization("app", f"{url}/a/b.git//base?ref=v1.0.0", namespace="shop"),
    "git": from_git,
    "http": lambda url: put("a.yaml", pinned_release(), source("HelmRepository", url=url)),
    "oci": lambda url: put("a.yaml", pinned_release(), source("HelmRepository", url=oci(url))),
    "chartRef": lambda url: put(
        "a.yaml",
        release(chartRef={"kind": "OCIRepository", "name": "charts"}),
        source("OCIRepository", url=f"{oci(url)}/web", ref={"tag": "1.0.0"}),
    ),
    "argo": lambda url: put(
        "a.yaml", application(repoURL=url, chart="web", targetRevision="1.0.0")
    ),
    "dependency": lambda url: chart(
        "web", "", {"dependencies": [{"name": "web", "version": "1.0.0", "repository": url}]}
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_only_fetch_gets_what_is_elsewhere_and_a_pinned_version_is_cached(server, way):
    def scan(*flags, code):
        server.requests.clear()
        done = cli("scan", ".", "--default-namespace=shop", "--format=json", *flags, code=code)
        return json.loads(done.stdout)["findings"]

    write("taint-auditor.yaml", CONFIG)
    WAYS[way](server.url)
    assert (scan(code=3), server.requests) == ([], [])
    (finding,) = scan("--fetch", code=1)
    assert (finding["rule"], finding["namespace"], finding["name"]) == (
        "blanket-toleration",
        "shop",
        "web",
    )
    assert Path(finding["evidence"][0]["file"]).is_file()
    assert (len(scan("--fetch", code=1)), bool(server.requests)) == (1, way == "file")
    assert scan(code=3) == []


def test_a_failed_fetch_names_the_host_and_no_password(server):
    url = server.url.replace("//", "//me:hunter2@")
    kustomization("app", f"{url}/none.yaml?token=hunter2", f"{url}/none/none.git//a")
    put("a.yaml", application(repoURL=f"{url}/none", chart="web"))
    done = cli("scan", ".", "--fetch", "--format=json", code=3)
    assert ("hunter2" in done.stdout + done.stderr, done.stdout.count("127.0.0.1") >= 3) == (
        False,
        True,
    )


def test_fetch_reads_no_local_repository(tmp_path_factory):
    kustomization("app", f"file://{tmp_path_factory.getbasetemp()}/a.git//base")
    assert "only a Git repository with an HTTP or SSH" in cli("scan", ".", "--fetch", code=3).stderr


def pinned(deployer, url, revision, key="tag"):
    """The checkout has dropped a blanket toleration that the tag v1.0.0 still has."""
    write("taint-auditor.yaml", CONFIG)
    write(".git/config", f'[remote "origin"]\n\turl = {url}/a/b.git\n')
    write(".git/HEAD", "ref: refs/heads/work\n")
    write(".git/refs/remotes/origin/HEAD", "ref: refs/remotes/origin/trunk\n")
    base(deployment("web"), folder="base")
    if deployer == "argo":
        put("a.yaml", application(repoURL=f"{url}/a/b.git", path="base", targetRevision=revision))
    else:
        reference = {"kind": "GitRepository", "name": "charts", "namespace": "shop"}
        made = flux("web", "./base", targetNamespace="shop", sourceRef=reference)
        put("a.yaml", made, source("GitRepository", url=f"{url}/a/b.git", ref={key: revision}))


@pytest.mark.parametrize("deployer", ["argo", "flux"])
def test_a_pinned_source_is_judged_at_its_revision_and_in_the_checkout(server, deployer):
    def found(*flags, code):
        findings = json.loads(cli("scan", ".", "-o", "json", *flags, code=code).stdout)["findings"]
        return {(f["name"], f["evidence"][0]["file"]) for f in findings}

    pinned(deployer, server.url, "v1.0.0")
    assert "pinned to v1.0.0: add --fetch" in (cli("scan", ".", code=3).stderr)
    assert found("--fetch", code=1) == {("web", "a.yaml")}
    base(deployment("next", [EXISTS]), folder="base")
    assert found(code=3) == {("next", "base/web.yaml")}
    assert found("--fetch", code=1) == {("web", "a.yaml"), ("next", "base/web.yaml")}


@pytest.mark.parametrize("revision", ["", "HEAD", "work", "refs/heads/trunk", "staging"])
def test_a_source_that_follows_the_checkout_needs_no_fetch(server, monkeypatch, revision):
    monkeypatch.setenv("GITHUB_BASE_REF", "staging")
    pinned("argo", server.url, revision)
    assert json.loads(cli("scan", ".", "-o", "json", code=0).stdout)["complete"]


@pytest.mark.parametrize(
    ("deployer", "key", "revision"),
    [
        ("argo", "", "master"),
        ("argo", "", "1.*"),
        ("flux", "branch", "release/1.x"),
        ("flux", "semver", "1.0.0"),
    ],
)
def test_any_other_revision_is_fetched_and_named(server, deployer, key, revision):
    pinned(deployer, server.url, revision, key)
    (finding,) = json.loads(cli("scan", ".", "--fetch", "-o", "json", code=1).stdout)["findings"]
    assert finding["deployedBy"][0].endswith(f" at {revision}")
    assert (f"revision {revision}" in finding["fix"], "kubectl" in finding["fix"]) == (True, False)


@pytest.mark.parametrize(
    ("revision", "ref"),
    [
        ("1.x", "heads/1.x"),
        ("1.*", "tags/v1.10.0"),
        (">= 1.0.0, < 1.5", "tags/1.2.0"),
        ("^1.0 || ^2", "tags/v2.0.0"),
        ("~1.0", "tags/v1.0.0"),
        (">=3.0.0-0", "tags/v3.0.0-rc.1"),
        ("*", "tags/v2.0.0"),
        ("4.*", ""),
        ("1a2b3c4", ""),
    ],
)
def test_a_name_comes_before_a_range(revision, ref):
    tags = ["v1.0.0", "1.2.0", "v1.10.0", "v2.0.0", "v3.0.0-rc.1", "latest"]
    refs = ["refs/heads/1.x", "refs/heads/9.0.0", *(f"refs/tags/{tag}" for tag in tags)]
    assert ref_for(revision, refs) == (ref and f"refs/{ref}")


def test_a_branch_that_is_named_like_a_version_is_fetched_every_time(server):
    pinned("argo", server.url, "3.1.0")
    cli("scan", ".", "--fetch", code=1)
    server.requests.clear()
    cli("scan", ".", "--fetch", code=1)
    assert server.requests


def test_fix_changes_the_checkout_of_a_pinned_source(server):
    pinned("argo", server.url, "v1.0.0")
    base(deployment("web", [EXISTS]), folder="base")
    cli("fix", ".", "--write", code=0)
    assert "Exists" not in Path("base/web.yaml").read_text()


def test_a_path_that_is_newer_than_its_pin_is_judged_in_the_checkout(server):
    pinned("argo", server.url, "v1.0.0")
    base(deployment("new"), folder="new")
    put("a.yaml", application(repoURL=f"{server.url}/a/b.git", path="new", targetRevision="v1.0.0"))
    assert json.loads(cli("scan", ".", "--fetch", "-o", "json", code=0).stdout)["complete"]
