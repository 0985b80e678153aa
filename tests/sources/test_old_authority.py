"""Older clusters' certificates lack extensions that Python 3.13 and newer demand by default."""

import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import HTTPServer
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from auditor.inventory.sources.cluster.api import Api
from auditor.inventory.sources.cluster.credentials import Credentials
from tests.support.proxy import Handler
from tests.support.run import write

PEM = serialization.Encoding.PEM


class Answers(Handler):
    def do_GET(self):
        self.reply(200, b"reached")


def certificate(name, key, signer, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "old-ca"))
    start = datetime.now(UTC) - timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), 1, start, start + timedelta(days=2)
    )
    return builder.add_extension(extension, False).sign(signer, hashes.SHA256()).public_bytes(PEM)


def test_an_authority_that_kubectl_accepts_is_accepted():
    authority, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    write("ca.pem", certificate("old-ca", authority, authority, x509.BasicConstraints(True, None)))
    names = x509.SubjectAlternativeName([x509.DNSName("apiserver.test")])
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(
        write("server.pem", secret + certificate("server", key, authority, names))
    )
    with HTTPServer(("127.0.0.1", 0), Answers) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        cluster = {
            "server": f"https://127.0.0.1:{server.server_port}",
            "certificate-authority": "ca.pem",
            "tls-server-name": "apiserver.test",
        }
        config = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        }
        api = Api(Credentials(Path(write("kubeconfig", config)), "a"), 10)
        assert api.request("GET", "/") == b"reached"
