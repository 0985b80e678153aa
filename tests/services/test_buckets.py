"""What Google's and Azure's own clients send when they upload a report."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest

from tests.support.objects import guarded
from tests.support.run import cli, dump

TYPES = {"report.html": "text/html", "report.csv": "text/csv", "report.json": "application/json"}


class EmptyBucket(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(404, b'{"error": {"code": 404, "message": "none"}}')

    def do_HEAD(self):
        self.reply(404, b"")

    def do_POST(self):  # Google's upload has a part for the name, and then one for the content
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        name = re.search(r'"name": "(.*?)"', body)[1]
        self.server.types[name] = re.findall(r"^Content-Type: (\S+)", body, re.MULTILINE)[1]
        self.reply(200, b"{}")

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.types[self.path.rpartition("/")[2]] = self.headers["x-ms-blob-content-type"]
        self.reply(201, b"")

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("x-ms-error-code", "BlobNotFound")
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.parametrize(("scheme", "client"), [("gs", "gcsfs"), ("az", "adlfs")])
def test_each_report_is_uploaded_with_its_content_type(scheme, client):
    if not find_spec(client):
        pytest.skip(f"{client} is not installed")
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyBucket) as server:
        server.types = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        env = {
            "STORAGE_EMULATOR_HOST": url,
            "AZURE_STORAGE_CONNECTION_STRING": (
                f"AccountName=test;AccountKey=dGVzdA==;BlobEndpoint={url}/test"
            ),
            # Without these, gcsfs looks for Google's metadata server and its gRPC service.
            "FSSPEC_GS_TOKEN": "anon",
            "NO_GCE_CHECK": "true",
            "GCSFS_NO_TELEMETRY": "true",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        }
        try:
            cli("scan", dump(guarded()), f"--output-dir={scheme}://audit", env=env, code=0)
        finally:
            server.shutdown()
    assert server.types == TYPES
