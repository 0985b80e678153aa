"""Finding the cluster and the credentials that kubectl would use."""

import logging
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3
from kubernetes import client, config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from auditor.errors import IncompleteError, InputError
from auditor.text.words import suggest


@dataclass(frozen=True)
class Endpoint:
    configuration: Any
    pool: urllib3.PoolManager

    def headers(self) -> dict[str, str]:
        """Asked for anew on each request, which lets the client refresh a token."""
        with _plugin_errors():
            settings = self.configuration.auth_settings().values()
        return {each["key"]: each["value"].strip() for each in settings if each["value"]}


class Credentials:
    """Which cluster is meant. Nothing is run or contacted until `connect`."""

    def __init__(self, kubeconfig: Path | None, context: str | None) -> None:
        if kubeconfig and not kubeconfig.exists():
            raise InputError(f"--kubeconfig {kubeconfig}: no such file")
        paths = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
        with _kubeconfig_errors(paths):
            merger = KubeConfigMerger(paths)
        self._paths, self._merged = paths, merger.config
        if self._merged is None:
            if context:
                raise InputError(f"--context {context}: there is no kubeconfig at {paths}")
            self.name = "in-cluster"
            return
        # kubectl takes the first file's current-context, where the client would take the last.
        current = (file.get("current-context") for file in merger.config_files.values())
        self.name = str(context or next(filter(None, current), ""))
        known = [str(each["name"]) for each in self._merged["contexts"]]
        if self.name not in known:
            problem = f"no context {self.name!r}" if self.name else "no current context"
            raise InputError(f"kubeconfig {paths}: {problem}. {suggest(self.name, known)}")

    def connect(self) -> Endpoint:
        configuration = client.Configuration()
        if self._merged is None:
            try:
                config.load_incluster_config(configuration)
            except (config.ConfigException, OSError) as error:
                raise IncompleteError(
                    f"no cluster to scan: there is no kubeconfig at {self._paths}, and this is not "
                    f"a pod with a service account ({str(error).rstrip('.')}). Give --kubeconfig, "
                    "or a dump's path"
                ) from None
        else:
            with _kubeconfig_errors(self._paths), _plugin_errors():
                loader = KubeConfigLoader(self._merged, self.name, config_base_path=None)
                loader.load_and_set(configuration)
                if hasattr(loader, "proxy"):
                    configuration.no_proxy = ""  # proxy-url outranks NO_PROXY
        with _kubeconfig_errors(self._paths):
            return Endpoint(configuration, _pool(configuration))


def _pool(configuration: Any) -> urllib3.PoolManager:
    proxy = urllib3.util.parse_url(configuration.proxy or "")
    if proxy.auth and (proxy.scheme or "").startswith("http"):
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth))
    pool: urllib3.PoolManager = client.ApiClient(configuration).rest_client.pool_manager
    if configuration.verify_ssl:
        # Verify the chain and the name as kubectl does. Python 3.13's extra strictness refuses
        # older cluster CAs that lack optional extensions.
        context = urllib3.util.create_urllib3_context()
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not configuration.ssl_ca_cert:
            context.load_default_certs()
        pool.connection_pool_kw["ssl_context"] = context
    return pool


@contextmanager
def _kubeconfig_errors(paths: str) -> Iterator[None]:
    try:
        yield
    except IncompleteError:
        raise
    except Exception as error:  # the client lets any error out of a malformed file
        # YAML errors quote the offending line, which here may be a secret.
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: invalid YAML" if mark else f"cannot be used: {error}"
        raise InputError(f"kubeconfig {paths}: {cause}") from None


@contextmanager
def _plugin_errors() -> Iterator[None]:
    """The client only logs a failed credential plugin, and would go on as an anonymous user."""
    messages: list[str] = []

    class Collect(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            messages.append(record.getMessage())

    handler = Collect(logging.ERROR)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
    if messages:
        raise IncompleteError(f"the kubeconfig's credential plugin failed: {messages[0]}")
