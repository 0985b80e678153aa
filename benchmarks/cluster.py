"""A live scan, and the cost of the admission policies, on a real API server."""

import json
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from auditor import clock
from auditor.admission.render import validating
from auditor.config.model import Config
from auditor.config.schema import Admission
from benchmarks.generator import Spec, generate
from benchmarks.measure import SCAN, measure, row
from benchmarks.objects import Json
from tools.controlplane import ControlPlane, control_plane
from tools.install import BIN
from tools.processes import wait_for

_PODS = "/api/v1/namespaces/default/pods"
_REQUESTS = 100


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


def _install(plane: ControlPlane, admission: Admission | None) -> None:
    plane.kubectl(
        "delete", "validatingadmissionpolicybindings,validatingadmissionpolicies", "--all"
    )

    def refused() -> bool:
        return not plane.request("POST", f"{_PODS}?dryRun=All", _pod("probe", nodeName="node-0")).ok

    wait_for(lambda: not refused(), "the policies to go")
    if admission:
        objects = validating(Config(admission=admission), clock.now().date(), enforce=True)
        plane.kubectl(
            "apply",
            "-f",
            "-",
            stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
        )
        wait_for(refused, "the policies")
    time.sleep(3)  # the last of them may take one more refresh


def _latencies(plane: ControlPlane) -> list[str]:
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
    return [f"{step} {1000 * statistics.median(each):.1f} ms" for step, each in times.items()]


def admission(folder: Path) -> None:
    spec, made = Spec(0), 0
    with control_plane(folder, controllers=False) as plane:
        for size in (10, 100, 1000):
            for number in range(made, size):
                node = {
                    "metadata": {"name": f"node-{number}", "labels": spec.label(0)},
                    "spec": {"taints": [spec.taint(0)]},
                }
                plane.call("POST", "/api/v1/nodes", node)
            made = size
            for mode in (None, Admission(pinning="pool"), Admission(pinning="cluster")):
                _install(plane, mode)
                row(
                    f"{size:,} pool nodes",
                    f"pinning: {mode.pinning}" if mode else "no policy",
                    ", ".join(_latencies(plane)),
                )
