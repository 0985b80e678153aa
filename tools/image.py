"""Build the image with buildah, on a base made by debootstrap, and scan a cluster from inside it.

It needs root, and no container engine or image registry.
"""

import json
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

from tools.controlplane import control_plane
from tools.install import BIN, ROOT

_ENVIRONMENT = os.environ | {"BUILDAH_ISOLATION": "chroot"}
_BASE = ROOT / "debian-base"


def _make_base() -> None:
    if not (_BASE / "usr/bin/python3").exists():
        packages = "--include=python3,python3-venv,ca-certificates"
        subprocess.run(
            ["debootstrap", "--variant=minbase", packages, "bookworm", _BASE], check=True
        )
    # pip in the build trusts what this machine trusts, which a package proxy may need.
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    shutil.copy(ssl.get_default_verify_paths().cafile or bundle, f"{_BASE}{bundle}")
    (_BASE / "etc/pip.conf").write_text(f"[global]\ncert = {bundle}\n")


def _check(folder: Path) -> None:
    def buildah(*arguments: str | Path) -> str:
        command = [
            "buildah",
            "--storage-driver=vfs",
            f"--root={folder}/store",
            f"--runroot={folder}/run",
            *arguments,
        ]
        return subprocess.run(
            command, env=_ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True
        ).stdout.strip()

    programs = {"opa": "/opa", "kustomize": "/app/kustomize", "helm": "/usr/bin/helm"}
    images = [("python", _BASE, "/"), *((name, BIN / name, at) for name, at in programs.items())]
    for name, source, target in images:
        container = buildah("from", "scratch")
        buildah("copy", container, source, target)
        buildah("commit", "--quiet", "--rm", container, f"localhost/{name}")
    bases = [f"--build-arg={name.upper()}_IMAGE=localhost/{name}" for name, _, _ in images]
    buildah("build", "--pull-never", *bases, "--tag=localhost/taint-auditor", ROOT.parent)
    container = buildah("from", "--pull-never", "localhost/taint-auditor")

    # The image's user can write nowhere in it but these, so closing them makes it read-only.
    root = Path(buildah("mount", container))
    for name in ("tmp", "var/tmp", "work"):
        os.chown(root / name, 0, 0)
        (root / name).chmod(0o555)
    (root / "run/secrets/kubernetes.io").mkdir(parents=True)  # buildah would make it private
    assert buildah("run", container, "id", "-u") == "65532"
    buildah("run", container, "python3", "-c", "import regopy")  # it needs system libraries
    writable = buildah(
        "run", container, "sh", "-c", "find / -xdev -type d -writable 2>/dev/null; true"
    )
    assert not [path for path in writable.split() if not path.startswith(("/dev", "/run/lock"))], (
        writable
    )

    account, reports, shared_memory = (folder / name for name in ("account", "reports", "shm"))
    for path in (account, reports, shared_memory):
        path.mkdir()
        path.chmod(0o777)
    deploy = shutil.copytree(ROOT.parent / "deploy", folder / "deploy")
    (deploy / "kustomization.yaml").write_text("resources: [taint-auditor.yaml]")
    mounts = f"--volume={deploy}:/work/deploy:ro", f"--volume={shared_memory}:/dev/shm"
    scan = "taint-auditor", "scan", "deploy", "--fail-on=never", "--format=json"
    rendered = json.loads(buildah("run", *mounts, container, *scan))
    assert rendered["complete"], rendered["coverage"]
    with control_plane(folder, controllers=False) as plane:
        plane.call(
            "POST",
            "/api/v1/nodes",
            {"metadata": {"name": "r1", "labels": {"node-type": "restricted"}}},
        )
        plane.kubectl("create", "namespace", "taint-auditor")
        plane.kubectl("apply", "-f", str(ROOT.parent / "deploy/taint-auditor.yaml"))
        (account / "token").write_text(
            plane.kubectl("create", "token", "taint-auditor", "-n", "taint-auditor")
        )
        shutil.copy(plane.ca_file, account / "ca.crt")
        table = buildah(
            "run",
            f"--volume={account}:/run/secrets/kubernetes.io/serviceaccount:ro",
            f"--volume={reports}:/reports",
            f"--volume={shared_memory}:/dev/shm",
            "--env=KUBERNETES_SERVICE_HOST=127.0.0.1",
            f"--env=KUBERNETES_SERVICE_PORT={plane.port}",
            container,
            *("taint-auditor", "scan", "--fail-on=never", "--output-dir=/reports"),
        )
    report = json.loads((reports / "report.json").read_text())
    assert (report["engine"], report["findings"][0]["rule"]) == ("opa", "node-missing-taint"), (
        report
    )
    print(table)


if __name__ == "__main__":
    _make_base()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        _check(Path(scratch))
