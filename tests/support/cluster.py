"""Driving a real control plane."""

import base64
import json
import os
import re
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests

from auditor.admission.install import prune_flags
from auditor.report.load import parse_report
from tests.support.objects import VERSIONS
from tests.support.run import cli, write
from tools.controlplane import control_plane
from tools.install import BIN, FIRST_MUTATING_BIN, OLDEST_BIN
from tools.processes import wait_for

ADMISSION = "/apis/admissionregistration.k8s.io/v1"
NAMESPACES = ("shop", "pci-a", "pci-b", "monitoring", "kube-system")
# Each version's programs, and the API in which it has mutating policies.
SERVERS = {
    "1.34": (BIN, "v1beta1"),
    "1.32": (FIRST_MUTATING_BIN, "v1alpha1"),
    "1.30": (OLDEST_BIN, None),
}
_SERVERS_OWN = re.compile(
    rb"^/registry/(\w*leases|events|flowschemas|prioritylevel\w+|ranges|services|ipaddresses"
    rb"|servicecidrs|apiregistration\.k8s\.io|configmaps/kube-system"
    rb"|serviceaccounts/kube-system/[-\w]+-(controller|collector))/?"
    rb"|^/registry/clusterroles/(admin|edit|view)$"
)


def collection(kind, namespace="shop"):
    if kind == "Node":
        return "/api/v1/nodes"
    version = VERSIONS.get(kind, "v1")
    return (
        f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/{namespace}/{kind.lower()}s"
    )


def path_of(obj):
    return f"{collection(obj['kind'], obj['metadata'].get('namespace'))}/{obj['metadata']['name']}"


class Cluster:
    def __init__(self, plane, version):
        self.plane, self.version, self.mutating = plane, version, SERVERS[version][1]
        self.kubeconfig = plane.kubeconfig()
        for namespace in NAMESPACES:
            plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        # Only admission stands in the tenant's way.
        self.grant(
            "tenant", [{"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["*"]}]
        )

    def grant(self, user, rules):
        rbac, name = "/apis/rbac.authorization.k8s.io/v1", {"metadata": {"name": user}}
        self.plane.call("POST", f"{rbac}/clusterroles", name | {"rules": rules})
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": user},
            "subjects": [{"kind": "User", "name": user}],
        }
        self.plane.call("POST", f"{rbac}/clusterrolebindings", name | binding)
        path = collection("Node")
        wait_for(lambda: self.plane.request("GET", path, user=user).ok, "the role to apply")

    def try_create(self, obj, user="tenant", dry=False):
        path = collection(obj["kind"], obj["metadata"].get("namespace"))
        return self.plane.request("POST", path + "?dryRun=All" * dry, obj, user)

    def create(self, *objects, user="admin"):
        for obj in objects:
            reply = self.try_create(obj, user)
            assert reply.ok, reply.text

    def patch(self, obj, patch, user="tenant", subresource=""):
        return self.plane.request("PATCH", path_of(obj) + subresource, patch, user)

    def get(self, obj):
        return self.plane.call("GET", path_of(obj))

    def pods(self, namespace="shop", app=None):
        query = f"?labelSelector=app={app}" if app else ""
        return self.plane.call("GET", collection("Pod", namespace) + query)["items"]

    def placed(self, app, number=1, namespace="shop"):
        """The workload's pods, once this many have nodes."""

        def bound():
            pods = [pod for pod in self.pods(namespace, app) if pod["spec"].get("nodeName")]
            return len(pods) >= number and pods

        return wait_for(bound, f"{number} pods of {app} to be scheduled")

    def scheduled(self, pod):
        """The node that the scheduler chose, or '' once it has found none."""

        def decision():
            stored = self.get(pod)
            refused = any(
                c.get("reason") == "Unschedulable" for c in stored["status"].get("conditions", ())
            )
            return (stored["spec"].get("nodeName") or refused) and stored

        return wait_for(decision, "the scheduler")["spec"].get("nodeName", "")

    def clear(self, namespaces=NAMESPACES, kinds=("CronJob", *VERSIONS, "Pod")):
        def emptied():
            removed = 0
            for namespace in namespaces:
                for kind in kinds:
                    options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
                    removed += len(
                        self.plane.call("DELETE", collection(kind, namespace), options)["items"]
                        or ()
                    )
            return not removed

        wait_for(emptied, "the namespaces to empty")
        self.plane.call("DELETE", collection("Node"))

    def admit(self, *flags, config=None):
        """Install the mirror as the docs say, and wait until it is in force."""
        named = ["--config", write(self.plane.folder / "config.json", config or {"version": 1})]
        named = [] if "--config" in flags else named
        text = cli("admission", *flags, *named, "--kube-version", self.version, code=0).stdout
        self.plane.kubectl("apply", "-f", "-", *prune_flags(self.mutating), stdin=text)
        self.settle()

    def unadmit(self, verbs=("validating", "mutating")):
        for verb in verbs:
            for plural in ("policybindings", "policies") if self._api(verb) else ():
                self.plane.call("DELETE", f"{self._api(verb)}/{verb}admission{plural}")
        self.settle()

    def _api(self, verb):
        if verb == "validating":
            return ADMISSION
        return self.mutating and ADMISSION.removesuffix("v1") + self.mutating

    def settle(self):
        """Policies take effect in order, so once a new one does, all earlier changes have."""
        name = f"sentinel-{secrets.token_hex(4)}"
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["configmaps"],
            "resourceNames": [name],
        }
        match = {"matchConstraints": {"resourceRules": [rule]}}
        patch = "[JSONPatch{op: 'add', path: '/data', value: {'a': 'b'}}]"
        mutation = {"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}
        refuses = "!has(object.data)" if self.mutating else "false"
        specs = {
            ("validating", "policies"): match | {"validations": [{"expression": refuses}]},
            ("validating", "policybindings"): {"policyName": name, "validationActions": ["Deny"]},
            ("mutating", "policies"): match
            | {"mutations": [mutation], "reinvocationPolicy": "Never"},
            ("mutating", "policybindings"): {"policyName": name},
        }
        paths = {
            f"{self._api(v)}/{v}admission{p}": s for (v, p), s in specs.items() if self._api(v)
        }
        for path, spec in paths.items():
            self.plane.call("POST", path, {"metadata": {"name": name}, "spec": spec})
        probe = {"kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}}
        wait_for(
            lambda: self.try_create(probe, "admin", dry=True).status_code == 422, "the policies"
        )

    def installed(self):
        found = self.plane.call("GET", f"{ADMISSION}/validatingadmissionpolicies")["items"]
        return [each for each in found if each["metadata"]["name"].startswith("taint-auditor.")]

    def policies(self):
        """The installed validating policies, once each has been type-checked."""

        def checked():
            ours = self.installed()
            for policy in ours:
                # The controller can write a deleted policy's status to a new one of its name.
                if policy["status"].get("observedGeneration", 0) > policy["metadata"]["generation"]:
                    path = f"{ADMISSION}/validatingadmissionpolicies/{policy['metadata']['name']}"
                    self.plane.call("PATCH", f"{path}/status", {"status": None})
            seen = [each["status"].get("observedGeneration") for each in ours]
            return seen == [each["metadata"]["generation"] for each in ours] and ours

        return wait_for(checked, "the type checks")

    def scan(self, *arguments, config=None, kubeconfig=None, code=None):
        named = ["--config", write("config.json", json.dumps(config))] if config else []
        done = cli(
            "scan",
            "--kubeconfig",
            kubeconfig or self.kubeconfig,
            "--format",
            "json",
            *named,
            *arguments,
            code=code,
        )
        return parse_report(done.stdout.encode(), done.stderr)


def shell_env(cluster):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"KUBECONFIG": str(cluster.kubeconfig), "PATH": path}


def paste(cluster, fix, succeeds=True):
    """Run commands as a user would, in a shell without pipefail if they may fail."""
    done = subprocess.run(
        ["bash", *["-eo", "pipefail"] * succeeds, "-c", fix],
        env=shell_env(cluster),
        capture_output=True,
        text=True,
    )
    assert (done.returncode == 0) == succeeds, (fix, done.stderr)
    return done.stdout if succeeds else done.stderr


_shared = {}
shared_planes = ExitStack()  # closed when the tests end


@contextmanager
def started(tmp_path_factory, version="1.34", flags=(), controllers=True):
    """A control plane as new. One without flags is handed on to the next module, wiped."""
    if flags or version != "1.34":
        with _started(tmp_path_factory, version, flags, controllers=controllers) as cluster:
            yield cluster
        return
    if controllers in _shared:
        cluster, contents = _shared[controllers]
        _restore(cluster, contents)
    else:
        starting = _started(tmp_path_factory, version, flags, controllers=controllers)
        cluster = shared_planes.enter_context(starting)
        shared_planes.callback(_shared.pop, controllers)
        _shared[controllers] = cluster, _stored(cluster.plane)
    yield cluster


def _etcd(plane, verb, **request):
    with requests.Session() as session:
        session.trust_env = False
        return session.post(f"{plane.etcd}/v3/kv/{verb}", json=request).json()


def _stored(plane):
    """The objects in etcd, by key, in base64, without what the control plane keeps for itself."""
    start, end = (base64.b64encode(key).decode() for key in (b"/registry/", b"/registry0"))
    return {
        pair["key"]: pair["value"]
        for pair in _etcd(plane, "range", key=start, range_end=end)["kvs"]
        if not _SERVERS_OWN.search(base64.b64decode(pair["key"]))
    }


def _restore(cluster, contents):
    """Through etcd, which reaches every kind and needs no finalizer to run."""

    def restored():
        now = _stored(cluster.plane)
        for key in now.keys() - contents.keys():
            _etcd(cluster.plane, "deleterange", key=key)
        for key, value in contents.items() - now.items():
            _etcd(cluster.plane, "put", key=key, value=value)
        return now == contents

    wait_for(restored, "the control plane to be as new")
    cluster.settle()
    wait_for(restored, "the sentinel to go")


@contextmanager
def _started(tmp_path_factory, version, flags, **options):
    programs, mutating = SERVERS[version]
    if mutating:
        gate = "--feature-gates=MutatingAdmissionPolicy=true"
        flags = [*flags, gate, f"--runtime-config=admissionregistration.k8s.io/{mutating}=true"]
    folder = tmp_path_factory.mktemp("plane")
    with control_plane(folder, programs=programs, flags=flags, **options) as plane:
        yield Cluster(plane, version)
