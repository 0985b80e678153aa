"""What a plain scan must neither send nor replace."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.support.keys import key_pair
from tests.support.objects import guarded, listed
from tests.support.run import cli, write


def test_a_remote_server_without_tls_gets_no_credentials():
    sent = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            sent.append(self.headers.get("Authorization"))
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        kubeconfig = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [
                {"name": "it", "cluster": {"server": "http://a.invalid", "proxy-url": address}}
            ],
            "users": [{"name": "it", "user": {"token": "hunter2"}}],
        }
        cli("scan", "--kubeconfig", write("kubeconfig", kubeconfig), code=3)
        server.shutdown()
    assert set(sent) == {None}


def test_the_default_folder_is_no_scratch_pad_once_it_has_a_history():
    def dump_of(uid):
        metadata = {"name": "kube-system", "uid": uid}
        system = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        return write(f"{uid}.json", listed([guarded(), system]))

    cli("scan", dump_of("one"), "--history=1")
    assert "another cluster" in cli("scan", dump_of("other"), code=2).stderr
    (cluster,) = json.loads(Path("reports/report.json").read_text())["clusters"]
    assert cluster["provenance"]["clusterUid"] == "one"


def test_a_plain_scan_keeps_a_signed_report():
    key_pair()
    dump = write("dump.json", listed([guarded()]))
    cli("scan", dump, "--sign-key=key.pem", code=0)
    assert "holds a signed report" in cli("scan", dump, code=2).stderr
    cli("scan", dump, "-o", "table", code=0)
    cli("report", "reports", "--public-key=public.pem", code=0)
    cli("scan", dump, "--sign-key=key.pem", code=0)
