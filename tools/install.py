"""Install the programs that the tests and benchmarks run, into .tools/."""

import asyncio
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1] / ".tools"
BIN = ROOT / "main" / "bin"
OLDEST_BIN = ROOT / "kubernetes-oldest" / "bin"
FIRST_MUTATING_BIN = ROOT / "kubernetes-first-mutating" / "bin"
CONDA = {
    "main": [
        "opa=1.17.0",
        "regal=0.39.0",
        "etcd=3.4.16",
        "kubernetes-server=1.34.3",
        "kubernetes-client=1.34.3",
        "kubernetes-helm=3.19.0",
        "kustomize=5.8.1",
        "flux=2.8.8",
        "conftest=0.68.0",
        "actionlint=1.7.12",
        "shellcheck=0.11.0",
        "seaweedfs=4.18",
    ],
    "kubernetes-oldest": ["kubernetes-server=1.30.3"],
    "kubernetes-first-mutating": ["kubernetes-server=1.32.3"],
    "python-newest": ["python=3.14.8", "pip"],
}
# conda-forge has neither. They are unpacked, not installed, so that no service is started.
DEBIAN = {"promtool": "prometheus", "prometheus-pushgateway": "prometheus-pushgateway"}
AXE_VERSION = "4.14.1"
AXE = ROOT / f"axe-core-{AXE_VERSION}" / "axe.min.js"


def chromium() -> str | None:
    """None means Playwright's own build."""
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


async def _install_conda(name: str, specs: list[str]) -> None:
    from rattler import VirtualPackage, install, solve

    stamp = ROOT / f"{name}.txt"
    if not stamp.exists() or stamp.read_text().split() != specs:
        print(f"installing {', '.join(specs)}", flush=True)
        records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=ROOT / name, show_progress=False)
        stamp.write_text("\n".join(specs))


def _install_debian() -> None:
    missing = [program for program in DEBIAN if not (BIN / program).exists()]
    if not shutil.which("apt-get") or (chromium() and not missing):
        return
    if os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        if not chromium():
            command = ["apt-get", "install", "-qq", "--no-install-recommends", "chromium"]
            subprocess.run(
                command, check=True, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
            )
    for program in missing:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["apt-get", "download", "-qq", DEBIAN[program]], cwd=folder, check=True)
            subprocess.run(["dpkg", "--extract", *Path(folder).glob("*.deb"), folder], check=True)
            for found in Path(folder, "usr", "bin").glob(program):
                shutil.copy(found, BIN)


def _install_axe() -> None:
    """The browser tests need one file of the package, so none of its scripts is run."""
    if AXE.exists() or not shutil.which("npm"):
        return
    with tempfile.TemporaryDirectory() as folder:
        command = ["npm", "pack", "--silent", f"axe-core@{AXE_VERSION}"]
        subprocess.run(command, cwd=folder, check=True)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            script = package.extractfile(f"package/{AXE.name}")
            if script is None:
                raise RuntimeError(f"axe-core {AXE_VERSION} has no {AXE.name}")
            AXE.parent.mkdir(parents=True, exist_ok=True)
            AXE.write_bytes(script.read())


def main() -> None:
    for name, specs in CONDA.items():
        asyncio.run(_install_conda(name, specs))
    _install_debian()
    _install_axe()
    if not chromium():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__":
    main()
