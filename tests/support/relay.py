"""A way to the simulated pods for routers that cannot speak SOCKS5: Traefik's TCP routes, and HAProxy."""

from __future__ import annotations

import contextlib
import fcntl
import select
import socket
import socketserver
import struct
import threading

from tests.sandbox import Sandbox
from tests.sandbox.node.kubelet import POD_NETWORK
from tests.sandbox.node.network import SOCKS_CONNECTED, SOCKS_NO_AUTHENTICATION

SIOCSIFADDR, SIOCSIFNETMASK = 0x8916, 0x891C


class Relay(socketserver.ThreadingTCPServer):
    """Hands each connection to a pod: the one at `pod_address`, or else the one whose address was dialled."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, sandbox: Sandbox, address: tuple[str, int], pod_address: str | None = None) -> None:
        super().__init__(address, None)
        self._socks_port, self._pod_address = sandbox.socks_port, pod_address

    def __enter__(self) -> Relay:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        pod = socket.inet_aton(self._pod_address or request.getsockname()[0])
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._socks_port)) as node:
            node.sendall(b"\x05\x01\x00" + b"\x05\x01\x00\x01" + pod + bytes(2))
            expected = SOCKS_NO_AUTHENTICATION + SOCKS_CONNECTED
            if node.recv(len(expected), socket.MSG_WAITALL) != expected:
                return  # the pod has gone
            while True:
                for source in select.select([request, node], [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    (node if source is request else request).sendall(data)


def pods_on_loopback() -> None:
    """Make the pods' addresses local, in the sandbox's own network namespace and never on the host."""
    assert [name for _index, name in socket.if_nameindex()] == ["lo"], "this test needs a network namespace"
    with socket.socket() as control:
        for call, address in ((SIOCSIFADDR, POD_NETWORK[-2]), (SIOCSIFNETMASK, POD_NETWORK.netmask)):
            fcntl.ioctl(control, call, struct.pack("16sH2x4s16x", b"lo:pods", socket.AF_INET, address.packed))
