"""A loopback proxy in front of the API server that records calls and lets a test delay, refuse or lose them."""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import json
import socket
import ssl
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from tests.sandbox import ClusterAccess
from tests.support import manifests

QUESTIONS = ("accessreviews", "selfsubjectreviews", "selfsubjectrulesreviews")  # POSTs that store nothing
HOP_BY_HOP_HEADERS = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}


@dataclasses.dataclass
class Call:
    method: str
    path: str  # without the query
    query: dict[str, str]
    time: float  # of arrival, as time.time()
    headers: dict[str, str] = dataclasses.field(repr=False)
    body: bytes = dataclasses.field(repr=False)
    status: int | None = None  # None until answered, and for ever if dropped before the API server saw it

    @property
    def is_write(self) -> bool:
        changes = self.method in ("POST", "PUT", "PATCH", "DELETE")
        return changes and "dryRun" not in self.query and not self.path.endswith(QUESTIONS)

    @property
    def is_watch(self) -> bool:
        return self.query.get("watch", "").lower() in ("true", "1")


@dataclasses.dataclass
class Drop:
    """Close the connection. From `after`, that is a call which took effect and whose answer was lost."""


@dataclasses.dataclass
class Answer:
    """Answer in the API server's place. With no body, it is a Status object like the server's own."""

    status: int
    body: dict | str | bytes | None = None
    headers: dict[str, str] | None = None

    def encoded_body(self) -> bytes:
        body = self.body
        if body is None:
            body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": self.status}
            body["message"] = "injected by the fault proxy"
        if isinstance(body, dict):
            body = json.dumps(body)
        return body.encode() if isinstance(body, str) else body


Hook = Callable[[Call], Drop | Answer | None]


class FaultProxy:
    """`with FaultProxy(sandbox) as proxy:`, then give the client `proxy.kubeconfig`.

    Set `before` and `after` to hooks, which run in the call's own thread and may block. `after` runs once the API
    server has answered or, for a watch, has begun to. `token` goes into the kubeconfig instead of the administrator's.
    """

    def __init__(self, cluster: ClusterAccess, token: str | None = None) -> None:
        self.calls: list[Call] = []
        self.before: Hook | None = None
        self.after: Hook | None = None
        self._api_server = urlsplit(cluster.server).netloc
        self._tls = ssl.create_default_context(cafile=cluster.ca_cert)
        self._sockets: list[socket.socket] = []
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._scratch = tempfile.TemporaryDirectory(prefix="pd-proxy-")
        kubeconfig = Path(self._scratch.name, "kubeconfig")
        kubeconfig.write_text(json.dumps(manifests.kubeconfig(self.url, token or cluster.token)), encoding="utf-8")
        self.kubeconfig = str(kubeconfig)

    def __enter__(self) -> FaultProxy:
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.cut_connections()
        self._scratch.cleanup()

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.is_write]

    def cut_connections(self) -> None:
        """Break every open connection, watches included."""
        while self._sockets:
            with contextlib.suppress(OSError):  # already closed
                # The plain socket's method: TLS's own would pull the state from under a thread that is reading.
                socket.socket.shutdown(self._sockets.pop(), socket.SHUT_RDWR)

    def connect_upstream(self, client: socket.socket) -> http.client.HTTPSConnection:
        upstream = http.client.HTTPSConnection(self._api_server, context=self._tls)
        upstream.connect()
        self._sockets += [client, upstream.sock]
        return upstream


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, proxy: FaultProxy) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.proxy = proxy


class _Connection(BaseHTTPRequestHandler):
    """One client connection, paired with one to the API server."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream: http.client.HTTPSConnection

    def handle(self) -> None:
        # Clients are killed and connections cut on purpose here.
        with contextlib.suppress(ConnectionError, ssl.SSLError, http.client.HTTPException):
            self.upstream = self.server.proxy.connect_upstream(self.connection)
            with contextlib.closing(self.upstream):
                super().handle()

    def relay(self) -> None:
        proxy = self.server.proxy
        call = self._read_call()
        proxy.calls.append(call)
        if self._intercepted(proxy.before, call):
            return
        self.upstream.request(call.method, self.path, call.body or None, call.headers)
        response = self.upstream.getresponse()
        call.status = response.status
        body = None if call.is_watch else response.read()
        if self._intercepted(proxy.after, call):
            self.close_connection |= call.is_watch  # the unread stream blocks the upstream connection
        elif body is None:
            self._stream(response)
        else:
            self._send(response.status, _end_to_end(response.headers), body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def _read_call(self) -> Call:
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return Call(self.command, url.path, dict(parse_qsl(url.query)), time.time(), _end_to_end(self.headers), body)

    def _intercepted(self, hook: Hook | None, call: Call) -> bool:
        action = hook(call) if hook else None
        if isinstance(action, Drop):
            self.close_connection = True
        elif isinstance(action, Answer):
            call.status = action.status
            headers = {"Content-Type": "application/json", **(action.headers or {})}
            self._send(action.status, headers, action.encoded_body())
        return isinstance(action, Drop | Answer)

    def _send(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self._send_head(status, {**headers, "Content-Length": str(len(body))})
        self.wfile.write(body)

    def _stream(self, response: http.client.HTTPResponse) -> None:
        self._send_head(response.status, {**_end_to_end(response.headers), "Transfer-Encoding": "chunked"})
        while chunk := response.read1(65536):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _end_to_end(headers: http.client.HTTPMessage) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in HOP_BY_HOP_HEADERS}
