"""Small servers on loopback that stand between the product and a real API server."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        return True

    def upstream(self, path=None):
        plane = self.server.plane
        headers = {"Authorization": self.headers.get("Authorization", "")}
        return requests.get(plane.url + (path or self.path), headers=headers, verify=plane.ca_file)

    def do_GET(self):
        """`fault` answers in the server's place by returning True."""
        resource = self.path.partition("?")[0].rpartition("/")[2]
        self.server.seen.append(resource)
        with suppress(ConnectionError):
            if not self.server.fault(self, resource, self.server.seen.count(resource)):
                answer = self.upstream()
                self.reply(answer.status_code, answer.content)

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers.get("Proxy-Authorization")))
        with (
            socket.create_connection(("127.0.0.1", self.server.plane.port)) as far,
            suppress(ConnectionError),
        ):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@contextmanager
def proxy(plane, fault=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.plane, server.fault, server.seen = plane, fault, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
