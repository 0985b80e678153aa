"""The kubeconfig's `oidc` auth provider: its id token, refreshed when it has expired."""

import base64
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import msgspec
import urllib3
from kubernetes import client

from auditor.inventory.sources.cluster.connection import open_pool
from auditor.inventory.sources.cluster.kubeconfig import Entry, User, load
from auditor.inventory.sources.cluster.saving import saving_tokens
from auditor.util.errors import IncompleteError

_CLOCK_SKEW = 10


class _Claims(msgspec.Struct):
    exp: float = 0


class _Reply(msgspec.Struct):
    token_endpoint: str | None = None
    id_token: str | None = None
    refresh_token: str | None = None
    error: str | None = None


def id_token(user: Entry[User], timeout: float) -> str:
    # An earlier refresh, by this process or another, has left its tokens in the file.
    provider = load([user.file]).users.get(user.name, user).value.auth_provider
    config = provider.config if provider else {}
    if not (config.get("idp-issuer-url") and config.get("client-id")):
        raise user.error("oidc needs an idp-issuer-url and a client-id")
    if (token := config.get("id-token")) and _expiry(token, user) > time.time() + _CLOCK_SKEW:
        return token
    if not config.get("refresh-token"):
        raise _failed("there is no valid id-token, and no refresh-token. Log in again")
    with saving_tokens(user) as tokens:
        reply = _refresh(config, _authority(config, user), timeout)
        if not reply.id_token:
            raise _failed("the provider gave no id_token")
        tokens["id-token"] = reply.id_token
        tokens["refresh-token"] = reply.refresh_token or config["refresh-token"]
    return reply.id_token


def _expiry(token: str, user: Entry[User]) -> float:
    try:
        _, claims, _ = token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Claims).exp
    except ValueError:
        raise user.error("its id-token is not a JWT") from None


def _authority(config: Mapping[str, str], user: Entry[User]) -> bytes:
    key = "idp-certificate-authority"
    # Unlike a kubeconfig's other paths, kubectl looks for this one in the working directory.
    path = config.get(key) and str(Path(config[key]).absolute())
    return user.read(key, path or "", config.get(f"{key}-data", ""))


def _refresh(config: Mapping[str, str], authority: bytes, timeout: float) -> _Reply:
    def ask(method: str, url: str, **options: Any) -> tuple[int, _Reply]:
        try:
            pool = open_pool(client.Configuration(host=url), authority)
            retries = urllib3.Retry(connect=0, read=0, other=0, redirect=5 * (method == "GET"))
            answer = pool.request(method, url, timeout=timeout, retries=retries, **options)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise _failed(str(getattr(error, "reason", None) or error)) from None
        try:
            return answer.status, msgspec.json.decode(answer.data, type=_Reply)
        except ValueError:
            return answer.status, _Reply()

    issuer = config["idp-issuer-url"].removesuffix("/")
    status, reply = ask("GET", f"{issuer}/.well-known/openid-configuration")
    if status != 200 or not (endpoint := reply.token_endpoint):
        raise _failed(f"discovery gave no token endpoint (HTTP {status})")
    grant = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    name, secret = config["client-id"], config.get("client-secret", "")
    # Providers take the client's name and secret either in a header or in the form.
    for headers, fields in (
        (urllib3.make_headers(basic_auth=f"{quote_plus(name)}:{quote_plus(secret)}"), {}),
        ({}, {"client_id": name} | ({"client_secret": secret} if secret else {})),
    ):
        status, reply = ask(
            "POST", endpoint, headers=headers, fields=grant | fields, encode_multipart=False
        )
        if status == 200 and not reply.error:
            return reply
    # Only OAuth's error code is shown, since the rest of the reply may quote the token.
    code = f", {reply.error}" if re.fullmatch("[a-z]+_[a-z_]+", reply.error or "") else ""
    raise _failed(f"the provider refused (HTTP {status}{code}). Log in again")


def _failed(cause: str) -> IncompleteError:
    return IncompleteError(f"cannot refresh the kubeconfig's OIDC token: {cause}")
