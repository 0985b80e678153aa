"""A live scan, and the cost of the admission policies, on a real API server."""

import json
import statistics
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.generator import Spec, generate
from benchmarks.measure import PROGRAM, SCAN, measure, row
from benchmarks.objects import Json
from tools.controlplane import ControlPlane, control_plane
from tools.install import BIN
from tools.processes import wait_for

_PODS = "/api/v1/namespaces/default/pods"
_REQUESTS = 200
_MUTATION = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


def live(folder: Path) -> None:
    with control_plane(folder, controllers=False) as plane:

        def create(obj: Json) -> None:
            del obj["metadata"]["resourceVersion"]
            namespace = obj["metadata"].get("namespace")
            plane.call(
                "POST",
                f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/nodes",
                obj,
            )

        objects = list(generate(Spec(15_000)))
        for namespace in {each["metadata"].get("namespace") for each in objects} - {
            None,
            "kube-system",
        }:
            plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        with ThreadPoolExecutor(4) as workers:
            list(workers.map(create, objects))
        config = f"--kubeconfig={plane.kubeconfig()}"
        fetch = " && ".join(
            f"{BIN}/kubectl {config} get --raw /api/v1/{kind}" for kind in ("nodes", "pods")
        )
        row("15,000 pods, live", "kubectl get --raw", measure(["/bin/sh", "-c", fetch], folder, 5))
        for engine in ("embedded", "opa"):
            row(
                "15,000 pods, live",
                f"taint-auditor, {engine}",
                measure([*SCAN, config, "--engine", engine], folder, 5),
            )


def _pod(name: str, **spec: str) -> Json:
    return {
        "metadata": {"name": name},
        "spec": {"containers": [{"name": "a", "image": "a"}], **spec},
    }


def _install(plane: ControlPlane, config: Json | None) -> None:
    kinds = (
        f"{a}admissionpolic{b}" for a in ("validating", "mutating") for b in ("ybindings", "ies")
    )
    plane.kubectl("delete", ",".join(kinds), "--all")

    def refused() -> bool:
        return not plane.request("POST", f"{_PODS}?dryRun=All", _pod("probe", nodeName="node-0")).ok

    wait_for(lambda: not refused(), "the policies to go")
    if config:
        (path := plane.folder / "config.json").write_text(json.dumps(config))
        command = [str(PROGRAM), "admission", "--enforce", "--config", str(path)]
        rendered = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        plane.kubectl("apply", "-f", "-", stdin=rendered)
        wait_for(refused, "the policies")
    time.sleep(3)  # the last of them may take one more refresh


def _latencies(plane: ControlPlane) -> dict[str, float]:
    times = defaultdict(list)
    for number in range(_REQUESTS):
        name = f"pod-{number}"
        binding = {"metadata": {"name": name}, "target": {"name": "general"}}
        for step, method, path, body, user in (
            ("create", "POST", _PODS, _pod(name), "admin"),
            ("bind", "POST", f"{_PODS}/{name}/binding", binding, "system:kube-scheduler"),
            (
                "status",
                "PATCH",
                f"{_PODS}/{name}/status",
                {"status": {"phase": "Running"}},
                "admin",
            ),
        ):
            start = time.perf_counter()
            plane.call(method, path, body, user)
            times[step].append(time.perf_counter() - start)
    plane.call("DELETE", _PODS, {"gracePeriodSeconds": 0})
    return {step: 1000 * statistics.median(each) for step, each in times.items()}


def admission(folder: Path) -> None:
    """50 pools and 200 exemptions. Each mode is held to a run with no policy just before it."""
    spec, made = Spec(0, pools=50), 0
    with control_plane(folder, controllers=False, flags=_MUTATION) as plane:
        plane.call("POST", "/api/v1/nodes", {"metadata": {"name": "general"}})
        for size in (50, 1000):
            for number in range(made, size):
                pool = number % spec.pools
                node = {
                    "metadata": {"name": f"node-{number}", "labels": spec.label(pool)},
                    "spec": {"taints": [spec.taint(pool)]},
                }
                plane.call("POST", "/api/v1/nodes", node)
            made = size
            for mode in ("pool", "marked", "cluster"):
                _install(plane, None)
                plain = _latencies(plane)
                _install(plane, spec.config() | {"admission": {"pinning": mode}})
                steps = (
                    f"{step} {took:.1f} ms, {took / plain[step]:.1f} times {plain[step]:.1f}"
                    for step, took in _latencies(plane).items()
                )
                row(f"{size:,} pool nodes", f"pinning: {mode}", "; ".join(steps))
