"""Flux's Kustomizations, held to the real `flux build kustomization`."""

import json
import random
import subprocess
from pathlib import Path

import pytest
import yaml

from auditor.inventory.inventory import silent
from auditor.inventory.sources.deployed.reading import Rendering, roots_in
from auditor.inventory.sources.deployed.repository import files_below
from tests.support.rbac import TAINT
from tests.support.repositories import (
    EXISTS,
    adding,
    base,
    custom,
    deployment,
    entering,
    flux,
    inline,
    judged,
    kustomization,
    line,
    patch,
    problems,
    put,
    text,
)
from tests.support.run import only, result, write

EXPRESSIONS = ["${ZONE}", "${UNSET:=b}", "${ZONE:0:2}", "${ZONE/eu/us}", "$${ZONE}", "x${UNSET}"]
EXPRESSIONS += ["${ZONE^^}", "${ZONE#eu-}", "${ZONE%%-*}", "${ZONE:-c}", "${ZONE//e/a}", "$ZONE"]


def seeded_repository(rng):
    def sometimes(**choices):
        return {key: value for key, value in choices.items() if rng.random() < 0.5}

    def toleration():
        return rng.choice([TAINT, EXISTS, {"key": "zone", "value": rng.choice(EXPRESSIONS)}])

    def a_patch():
        named = {"target": {"name": rng.choice(["web", "a-web", "w.*"])}}
        return inline(adding("tolerations/-", toleration())) | rng.choice([{}, named])

    web, other = (deployment(name, [toleration()]) for name in ("web", "other"))
    other["metadata"] |= sometimes(
        namespace="own", labels={"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
    )
    put("app/web.yaml", web)
    put("app/below/other.yml", other)
    if rng.random() < 0.5:
        kustomization("app/below", "other.yml", **sometimes(namePrefix="b-", namespace="below"))
    if rng.random() < 0.6:
        image = {"name": "registry.example/app", "newName": "mirror/app", "newTag": "2"}
        settings = sometimes(namespace="app", namePrefix="a-", patches=[a_patch()], images=[image])
        kustomization("app", "web.yaml", "below/other.yml", **settings)
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    put("part/kustomization.yaml", component | {"patches": [a_patch()]})
    spec = sometimes(
        targetNamespace="target",
        namePrefix="f-",
        nameSuffix="-s",
        patches=[a_patch(), a_patch()],
        components=["../part"],
        images=[{"name": "registry.example/app", "newTag": "3"}],
        postBuild={"substitute": {"ZONE": "eu-west-1"}},
        commonMetadata={"labels": {"team": "shop"}},
    )
    put("cluster/app.yaml", flux("app", "./app", **spec))


def comparable(objects):
    for found in objects:
        labels = found["metadata"].pop("labels", {})
        found["labels"] = {k: v for k, v in labels.items() if "fluxcd" not in k}
        found["metadata"].pop("annotations", None)
    return sorted(objects, key=lambda found: found["metadata"]["name"])


@pytest.mark.parametrize("seed", range(25))
def test_the_objects_are_those_that_flux_builds(seed):
    seeded_repository(random.Random(seed))
    rendering, folders = Rendering(), {Path(): list(files_below(Path.cwd()))}
    with rendering.stage:
        roots = list(roots_in(folders, rendering, {}, "default", lambda _: False, silent))
    (root,) = (root for root in roots if root.deployer)
    command = ["flux", "build", "kustomization", "app", "--dry-run", "--path=app"]
    printed = subprocess.check_output([*command, "--kustomization-file=cluster/app.yaml"])
    ours = json.loads(json.dumps([made.body for made in root.objects]))
    assert comparable(ours) == comparable(list(filter(None, yaml.safe_load_all(printed))))


def settings(kind="ConfigMap", **data):
    metadata = {"name": "settings", "namespace": "flux-system"}
    key = "data" if kind == "ConfigMap" else "stringData"
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, key: data}


def test_each_cluster_deploys_a_folder_with_its_own_namespace_and_variables():
    base(deployment("web", [TAINT | {"value": "${POOL}"}]), folder="apps")
    substitute = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
    for name, pool in (("prod", "only"), ("test", "none")):
        folder = f"clusters/{name}"
        put(f"{folder}/flux-system/sync.yaml", flux("flux-system", f"./{folder}"))
        put(
            f"{folder}/apps.yaml",
            flux("apps", "./apps", targetNamespace=name, postBuild=substitute),
        )
        put(f"{folder}/settings.yaml", settings(POOL=pool))
    report = judged()
    assert entering(report) == {"prod/web": [line("apps/web.yaml", "key: pci")]}
    roots = only(report, "unauthorized-toleration").deployed_by
    assert (roots, report.complete) == (
        ["Flux Kustomization flux-system/apps of clusters/prod/flux-system"],
        True,
    )


@pytest.mark.parametrize("source", [[], [settings("Secret", POOL="none")]])
def test_a_variable_that_is_secret_or_missing_is_unknown(source):
    base(deployment("web", [TAINT | {"value": "${POOL}"}]), folder="apps")
    substitute = {"substituteFrom": [{"kind": "Secret", "name": "settings"}]}
    put(
        "cluster.yaml",
        flux("apps", "./apps", targetNamespace="shop", postBuild=substitute),
        *source,
    )
    assert result(judged(), "unauthorized-toleration") == "notEvaluated"


def test_a_patch_of_the_kustomization_itself_is_named():
    base(deployment("web"), folder="apps")
    patches = [{"patch": text(patch(EXISTS))}]
    put("cluster.yaml", flux("apps", "./apps", targetNamespace="shop", patches=patches))
    assert entering(judged()) == {"shop/web": [line("cluster.yaml", "Exists")]}


def test_a_path_is_looked_for_as_far_as_the_git_root_and_a_missing_one_is_named():
    write("repo/.git/HEAD", "")
    base(folder="repo/apps")
    put("repo/clusters/a/apps.yaml", flux("apps", "./apps", targetNamespace="shop"))
    assert list(entering(judged("repo/clusters/a"))) == ["shop/web"]
    base(folder="beyond")
    put("repo/clusters/a/apps.yaml", flux("apps", "./beyond"))
    assert "its path ./beyond is not in the repository" in problems(judged("repo"))


def test_what_a_source_ignores_is_not_deployed():
    put("apps/web.yaml", deployment("web", [TAINT]))
    write("apps/notes.yaml", "these: are no object\n")
    write(".sourceignore", "notes.yaml\n")
    put("cluster.yaml", flux("apps", "./apps", targetNamespace="pci"))
    report = judged()
    assert (entering(report), problems(report)) == ({}, "")


@pytest.mark.parametrize(
    ("kind", "url", "is_here"),
    [
        ("GitRepository", "https://git.example/acme/gitops", True),
        ("GitRepository", "https://git.example/other/gitops.git", False),
        ("OCIRepository", "oci://registry.example/acme/gitops", True),
        ("OCIRepository", "oci://registry.example/vendor/agent", False),
    ],
)
@pytest.mark.parametrize("git", [".git", "vendor/main.git"], ids=["clone", "worktree"])
def test_another_source_is_not_taken_for_this_repository(kind, url, is_here, git):
    write(f"{git}/config", '[remote "origin"]\n\turl = git@git.example:acme/gitops.git\n')
    if git != ".git":
        write(".git", f"gitdir: {git}/worktrees/review\n")
    base(deployment("web"), folder="apps")
    source = custom("source.toolkit.fluxcd.io/v1", kind, "it", "flux-system", url=url)
    put("cluster.yaml", flux("apps", "./apps", sourceRef={"kind": kind, "name": "it"}), source)
    assert judged().complete == is_here


def test_a_namespace_that_a_secret_names_is_unknown():
    base(folder="apps")
    substitute = {"substituteFrom": [{"kind": "Secret", "name": "settings"}]}
    made = flux("apps", "./apps", targetNamespace="${TEAM}", postBuild=substitute)
    put("cluster.yaml", made, settings("Secret", TEAM="pci"))
    report = judged()
    assert (entering(report), result(report, "unauthorized-toleration")) == ({}, "notEvaluated")
