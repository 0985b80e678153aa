"""Connections made by the Kubernetes client, with TLS verified as kubectl verifies it."""

import ssl
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3
from kubernetes import client

_CONNECTIONS = 32  # a watch keeps one for each kind


def open_pool(
    configuration: Any, authority: bytes = b"", certificate: bytes = b"", key: bytes = b""
) -> urllib3.PoolManager:
    """Without an authority, the system's are trusted. Raises ValueError for a bad setting."""
    try:
        proxy = urllib3.util.parse_url(configuration.proxy or "")
        if proxy.auth and (proxy.scheme or "").startswith("http"):
            configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth))
        urllib3.util.parse_url(configuration.host)
        pool: urllib3.PoolManager = client.ApiClient(configuration).rest_client.pool_manager
    except ValueError:  # its message quotes the URL, with any password
        raise ValueError("the URL of the server or the proxy is not valid") from None
    context = urllib3.util.create_urllib3_context(
        cert_reqs=ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE
    )
    # Python 3.13's extra strictness refuses older cluster CAs that lack optional extensions.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if authority:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except ssl.SSLError:
            raise ValueError("the certificate authority is not a PEM certificate") from None
    elif not configuration.ssl_ca_cert:
        context.load_default_certs()
    if certificate:
        _present(context, certificate, key)
    pool.connection_pool_kw |= {"ssl_context": context, "maxsize": _CONNECTIONS}
    return pool


def _present(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """`ssl` reads keys only from files, so the key is on disk for as long as that takes."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            pair = Path(folder, "client.pem")
            pair.write_bytes(certificate + b"\n" + key)
            context.load_cert_chain(pair, password="")
    except ssl.SSLError:
        raise ValueError("the client certificate and key are not a matching PEM pair") from None
    except OSError as error:
        raise ValueError(f"the client certificate needs a temporary file: {error}") from None
