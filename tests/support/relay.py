"""A proxy on loopback that passes an API server's bytes on, and can mistreat them."""

import re
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer

_REQUEST = re.compile(rb"^GET \S*/(\w+)\?(\S*) HTTP")


class _Connection(BaseRequestHandler):
    resource, fault = "", ""

    def handle(self):
        relay = self.server
        trust = ssl.create_default_context(cafile=relay.plane.ca_file)
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", relay.port)) as plain,
            trust.wrap_socket(plain, server_hostname="127.0.0.1") as far,
        ):
            relay.connections.add(self)
            self.pump(far)
        relay.connections.discard(self)

    def pump(self, far):
        near, relay = self.request, self.server
        far.settimeout(0.01)  # a TLS record need not hold any data
        while self.fault != "cut" and not relay.is_closed:
            if self.fault == "half-close":
                near.shutdown(socket.SHUT_WR)
                self.fault = "stall"
            is_held = self.fault == "stall" or time.time() < relay.held.get(self.resource, 0)
            ready = select([near] if is_held else [near, far], [], [], 0.1)[0]
            if near in ready:
                if not (data := near.recv(65536)):
                    return
                if request := _REQUEST.match(data):
                    self.resource = request[1].decode()
                    relay.lists += b"watch=" not in request[2]
                far.sendall(data)
            if far in ready:
                if self.fault == "stall" or time.time() < relay.held.get(self.resource, 0):
                    continue
                with suppress(TimeoutError):
                    if not (data := far.recv(65536)):
                        return
                    if self.resource == relay.garbled and b'{"type":"ADDED"' in data:
                        data, relay.garbled = data.replace(b'{"type":', b"{'type':", 1), None
                    near.sendall(data)


class Relay(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.plane, self.connections, self.held = plane, set(), {}
        self.port = plane.port
        self.lists, self.garbled, self.is_closed = 0, None, False
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def mistreat(self, fault, resources=None):
        """Cut, stall or half-close the connections that are open now."""
        for connection in self.connections.copy():
            if resources is None or connection.resource in resources:
                connection.fault = fault

    def hold(self, resource, seconds):
        """All replies about it come late, on any connection."""
        self.held[resource] = time.time() + seconds


@contextmanager
def relay_to(plane):
    with Relay(plane) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.is_closed = True
            relay.shutdown()
