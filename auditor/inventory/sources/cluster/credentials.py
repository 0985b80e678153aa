"""Finding the cluster and the credentials that kubectl would use.

The Kubernetes client's loader gets one context, with its login settled. It is not given files to
merge, paths, plugins or auth providers: tests beside kubectl show it to get each of those wrong.
"""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
import urllib3
from kubernetes import client, config
from msgspec import structs

from auditor.inventory.sources.cluster import oidc
from auditor.inventory.sources.cluster.connection import open_pool
from auditor.inventory.sources.cluster.kubeconfig import Cluster, Entry, Kubeconfig, User, load
from auditor.inventory.sources.cluster.plugin import run_plugin
from auditor.util.errors import IncompleteError, InputError
from auditor.util.words import suggest

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Endpoint:
    configuration: Any
    pool: urllib3.PoolManager
    impersonation: Sequence[tuple[str, str]] = ()
    expires: float = math.inf  # in seconds since the epoch

    def headers(self) -> urllib3.HTTPHeaderDict:
        """Asked for anew on each request, which lets the client reread a pod's token."""
        headers = urllib3.HTTPHeaderDict(self.impersonation)
        for setting in self.configuration.auth_settings().values():
            headers[setting["key"]] = setting["value"].strip()
        return headers


def _find(kubeconfig: Path | None) -> tuple[str, Kubeconfig]:
    if kubeconfig and not kubeconfig.exists():
        raise InputError(f"--kubeconfig {kubeconfig}: no such file")
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111
    files = [Path(part) for part in listed.split(os.pathsep) if part]
    return str(kubeconfig or listed), load([kubeconfig] if kubeconfig else files)


def all_contexts(kubeconfig: Path | None) -> list[str]:
    paths, merged = _find(kubeconfig)
    if not merged.contexts:
        raise InputError(f"--all-contexts: there is no context in {paths}")
    return sorted(merged.contexts)


class Credentials:
    """Which cluster is meant. Nothing is run or contacted until `connect`."""

    def __init__(self, kubeconfig: Path | None, context: str | None) -> None:
        self._paths, self._merged = _find(kubeconfig)
        self._in_cluster = not kubeconfig and self._merged == Kubeconfig()
        if self._in_cluster:
            if context:
                raise InputError(f"--context {context}: there is no kubeconfig at {self._paths}")
            self.name = "in-cluster"
            return
        self.name = context or self._merged.current_context
        if self.name not in self._merged.contexts:
            problem = f"no context {self.name!r}" if self.name else "no current context"
            tip = suggest(self.name, list(self._merged.contexts))
            raise InputError(f"kubeconfig {self._paths}: {problem}. {tip}")

    def connect(self, timeout: float) -> Endpoint:
        try:
            return self._from_pod() if self._in_cluster else self._from_kubeconfig(timeout)
        except ValueError as error:
            raise InputError(f"kubeconfig {self._paths}: context {self.name!r}: {error}") from None

    def _from_pod(self) -> Endpoint:
        configuration = client.Configuration()
        try:
            config.load_incluster_config(configuration)
        except (config.ConfigException, OSError) as error:
            raise IncompleteError(
                f"no cluster to scan: there is no kubeconfig at {self._paths}, and this is not "
                f"a pod with a service account ({str(error).rstrip('.')}). Give --kubeconfig, "
                "or a dump's path"
            ) from None
        return Endpoint(configuration, open_pool(configuration))

    def _from_kubeconfig(self, timeout: float) -> Endpoint:
        context = self._merged.contexts[self.name]
        cluster = self._merged.clusters.get(context.value.cluster)
        if not (cluster and cluster.value.server):
            raise context.error(f"there is no cluster {context.value.cluster!r} with a server")
        user = self._merged.users.get(context.value.user, Entry("", User(), context.file))
        return _endpoint(cluster, user, timeout)


def _endpoint(cluster: Entry[Cluster], user: Entry[User], timeout: float) -> Endpoint:
    server, login = cluster.value, user.value
    impersonation = _impersonation(user)
    authority = cluster.read(
        "certificate-authority", server.certificate_authority, server.certificate_authority_data
    )
    certificate = user.read(
        "client-certificate", login.client_certificate, login.client_certificate_data
    )
    key = certificate and user.read("client-key", login.client_key, login.client_key_data)
    token, expires = _token(user, timeout), math.inf
    if login.plugin and not (token or login.username or certificate):
        status = run_plugin(login.plugin, user, server, authority)
        token = status.token
        certificate, key = status.client_certificate_data.encode(), status.client_key_data.encode()
        if status.expiration_timestamp:
            expires = status.expiration_timestamp.timestamp()
    settings = msgspec.to_builtins(
        structs.replace(server, certificate_authority="", certificate_authority_data="")
    )
    if "://" not in server.server:
        secure = authority or certificate or server.insecure_skip_tls_verify
        settings["server"] = f"{'https' if secure else 'http'}://{server.server}"
    settled = User(_header(token.strip(), "token", user), "", login.username, login.password)
    address = urlsplit(settings["server"])
    if address.scheme != "https" and (server.proxy_url or address.hostname not in _LOOPBACK):
        settled = User()  # anyone on the way could read them
    context = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": settings}],
        "users": [{"name": "it", "user": msgspec.to_builtins(settled)}],
    }
    configuration = client.Configuration()
    config.load_kube_config_from_dict(context, "it", configuration, persist_config=False)
    if server.proxy_url:
        configuration.no_proxy = ""  # it outranks NO_PROXY
    pool = open_pool(configuration, authority, certificate, key)
    return Endpoint(configuration, pool, impersonation, expires)


def _token(user: Entry[User], timeout: float) -> str:
    login = user.value
    token = user.read("tokenFile", login.token_file).decode(errors="replace").strip() or login.token
    if token or login.username or not login.auth_provider:
        return token
    if (name := login.auth_provider.name) != "oidc":
        raise user.error(f"kubectl has no auth provider {name!r}; use a credential plugin")
    return oidc.id_token(user, timeout)


def _impersonation(user: Entry[User]) -> list[tuple[str, str]]:
    login = user.value
    headers = [("Impersonate-Uid", login.as_uid)] if login.as_uid else []
    headers += [("Impersonate-Group", group) for group in login.as_groups]
    for key, values in login.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if login.as_user:
        headers.append(("Impersonate-User", login.as_user))
    elif headers:
        raise user.error("as-groups, as-uid and as-user-extra need `as`")
    return [(name, _header(value, "impersonation", user)) for name, value in headers]


def _header(value: str, what: str, user: Entry[User]) -> str:
    """UTF-8, in the Latin-1 that http.client sends. Its own refusal would quote the value."""
    if re.search(r"[\x00-\x1f\x7f]", value):
        raise user.error(f"its {what} has a line break or another control character")
    return value.encode().decode("latin-1")
