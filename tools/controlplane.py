"""A real etcd, kube-apiserver, scheduler and controller manager, on loopback.

There is no kubelet: nodes are created with a Ready status, and bound pods stay Pending.
"""

import copy
import json
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import requests
import trustme

from tools.install import BIN
from tools.processes import free_port, running, wait_for

Json = dict[str, Any]
_USERS = {
    "admin": "system:masters",
    "tenant": "tenants",
    "nobody": "nobodies",
    "system:kube-scheduler": "components",
    "system:kube-controller-manager": "components",
}
_CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,cronjob,replicationcontroller,"
    "clusterrole-aggregation,garbagecollector,taint-eviction-controller,validatingadmissionpolicy-status-controller"
)


class ControlPlane:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.port = port
        self.url = f"https://127.0.0.1:{port}"
        self.etcd = f"http://127.0.0.1:{free_port()}"
        self.authority = trustme.CA()
        self.ca_file = folder / "ca.pem"
        self.authority.cert_pem.write_to_path(self.ca_file)
        self.tokens = {user: secrets.token_hex(16) for user in _USERS}
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(self.ca_file)
        self._server = ExitStack()
        self._command: Sequence[str | Path] = ()

    def start(self, command: Sequence[str | Path] = ()) -> None:
        """Start the API server. If it runs already, kill it and start it again."""
        self.stop()
        self._command = command or self._command
        self._server.enter_context(running(self._command, self.folder))
        wait_for(self.is_ready, f"the API server; see {self.folder}")

    @contextmanager
    def second_server(self) -> Iterator[int]:
        """Another API server on the same etcd. Gives its port."""
        other = copy.copy(self)
        other.port = free_port()
        other.url, other._server = f"https://127.0.0.1:{other.port}", ExitStack()
        with other._server:
            other.start([*self._command, f"--secure-port={other.port}"])
            yield other.port

    def stop(self) -> None:
        self._server.close()

    def kubeconfig(
        self, user: str = "admin", credentials: Json | None = None, **cluster: Any
    ) -> Path:
        server = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [
                {
                    "name": "test",
                    "cluster": server | {k.replace("_", "-"): v for k, v in cluster.items()},
                }
            ],
            "users": [{"name": "user", "user": credentials or {"token": self.tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "user"}}],
        }
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(json.dumps(config))
        return path

    def request(
        self, method: str, path: str, body: Any = None, user: str = "admin"
    ) -> requests.Response:
        """A user named system:node:NAME is that node's kubelet."""
        headers = {"Authorization": f"Bearer {self.tokens.get(user, self.tokens['admin'])}"}
        if user not in self.tokens:
            headers["Impersonate-User"] = user
        if user.startswith("system:node:"):
            headers["Impersonate-Group"] = "system:nodes"
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        return self._session.request(
            method, self.url + path, json=body, headers=headers, timeout=120
        )

    def call(self, method: str, path: str, body: Any = None, user: str = "admin") -> Any:
        reply = self.request(method, path, body, user)
        if not reply.ok:
            raise RuntimeError(f"{method} {path}: {reply.status_code} {reply.text}")
        return reply.json()

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        command = [
            str(BIN / "kubectl"),
            f"--kubeconfig={self.kubeconfig()}",
            f"--cache-dir={self.folder}/cache",
            *arguments,
        ]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(arguments)}: {done.stderr}")
        return done.stdout

    def is_ready(self) -> bool:
        try:
            return (
                self.request("GET", "/readyz").ok
                and self.request("GET", "/api/v1/namespaces/default").ok
            )
        except requests.ConnectionError:
            return False


@contextmanager
def control_plane(
    folder: Path, *, controllers: bool = True, programs: Path = BIN, flags: Sequence[str] = ()
) -> Iterator[ControlPlane]:
    plane = ControlPlane(folder, free_port())
    certificate = plane.authority.issue_cert("127.0.0.1", "apiserver.test")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    certificate.private_key_pem.write_to_path(folder / "accounts.key")
    (folder / "tokens.csv").write_text(
        "".join(f"{plane.tokens[user]},{user},{user},{group}\n" for user, group in _USERS.items())
    )
    clients, peers = plane.etcd, f"http://127.0.0.1:{free_port()}"
    etcd = [
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        f"--quota-backend-bytes={8 * 2**30}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    apiserver = [
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={plane.port}",
        "--tls-cert-file=server.pem",
        "--tls-private-key-file=server.pem",
        "--client-ca-file=ca.pem",
        "--token-auth-file=tokens.csv",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-account-issuer=https://apiserver.test",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--allow-privileged=true",
        "--authorization-mode=Node,RBAC",
        "--enable-admission-plugins=NodeRestriction",
        "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
        *flags,
    ]
    with ExitStack() as stack:
        stack.enter_context(running([BIN / "etcd", *etcd], folder))
        stack.callback(plane.stop)
        plane.start([programs / "kube-apiserver", *apiserver])
        components = {
            "kube-scheduler": [],
            "kube-controller-manager": [
                "--use-service-account-credentials",
                f"--controllers={_CONTROLLERS}",
            ],
        }
        for name, own in components.items() if controllers else ():
            common = [
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=500",
                "--kube-api-burst=500",
            ]
            config = f"--kubeconfig={plane.kubeconfig(f'system:{name}')}"
            stack.enter_context(running([programs / name, config, *common, *own], folder))
        yield plane
