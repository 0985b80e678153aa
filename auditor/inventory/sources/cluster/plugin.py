"""Running a kubeconfig's credential plugin. Its stderr is the user's, as under kubectl."""

import base64
import os
import subprocess
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from auditor.inventory.sources.cluster.kubeconfig import Cluster, Entry, Plugin, User
from auditor.inventory.sources.cluster.prompt import clear_terminal
from auditor.util.errors import IncompleteError

_EXTENSION = "client.authentication.k8s.io/exec"


class Status(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Reply(Struct, rename="camel"):
    api_version: str
    status: Status


def run_plugin(plugin: Plugin, user: Entry[User], cluster: Cluster, authority: bytes) -> Status:
    if not (plugin.command and plugin.api_version):
        raise user.error("exec needs a command and an apiVersion")
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise _failed("its interactiveMode is Always, and stdin is not a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    command = user.resolve(plugin.command) if os.sep in plugin.command else plugin.command
    clear_terminal.get()()
    try:
        done = subprocess.run(
            [command, *plugin.args],
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=os.environ
            | {variable.name: variable.value for variable in plugin.env}
            | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
        )
    except OSError as error:
        raise _failed(f"{command}: {error.strerror}. {plugin.install_hint}".strip()) from None
    except ValueError:
        raise user.error("exec has an argument or a variable that cannot be passed") from None
    if done.returncode:
        raise _failed(f"{command} exited with {done.returncode}")
    return _status(done.stdout, plugin.api_version)


def _cluster_info(cluster: Cluster, authority: bytes) -> dict[str, Any]:
    shown = msgspec.structs.replace(
        cluster,
        certificate_authority="",
        certificate_authority_data=base64.b64encode(authority).decode(),
        extensions=(),
    )
    configs = (
        extension.extension for extension in cluster.extensions if extension.name == _EXTENSION
    )
    return {**msgspec.to_builtins(shown), "config": next(configs, None)}


def _status(output: bytes, api_version: str) -> Status:
    try:
        reply = msgspec.json.decode(output, type=_Reply)
    except (msgspec.DecodeError, UnicodeError):
        raise _failed("what it printed is not an ExecCredential") from None
    if reply.api_version != api_version:
        raise _failed(f"it did not answer in {api_version}")
    status = reply.status
    if not (status.token or (status.client_certificate_data and status.client_key_data)):
        raise _failed("it gave neither a token nor a certificate and key")
    return status


def _failed(cause: str) -> IncompleteError:
    return IncompleteError(f"the kubeconfig's credential plugin failed: {cause}")
