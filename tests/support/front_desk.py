"""Loopback stand-ins for what a client logs in to: a server that notes who calls, a proxy, and a credential plugin."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import select
import socket
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.transport import Transport
from tests.sandbox import certificates

EXEC_V1 = "client.authentication.k8s.io/v1"


@dataclasses.dataclass
class Visit:
    path: str
    headers: dict[str, list[str]]  # those that say who calls, with names in lower case
    certificate: str | None  # its common name
    server_name: str | None  # as asked for in the TLS handshake

    @property
    def token(self) -> str:
        return self.headers.get("authorization", [""])[0].removeprefix("Bearer ")


class FrontDesk(ThreadingHTTPServer):
    """`answer` gives a status and headers for a visit, or bytes to send as they are. CONNECT leads to `tunnel_to`."""

    def __init__(self, folder: Path | None = None) -> None:
        """With a folder, which gets `ca.crt` and the pair `alice.crt` and `alice.key`, it speaks TLS."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer: Callable[[Visit], tuple[int, list] | bytes] = lambda visit: (200, [])
        self.visits: list[Visit] = []
        self.tunnel_to: FrontDesk | None = None
        self.url = f"http{'s' * bool(folder)}://127.0.0.1:{self.server_port}"
        if folder:
            self.ca_cert, ca_key = certificates.create_authority(folder)
            self.certificate, self.key = certificates.issue(self.ca_cert, ca_key, folder, "alice")
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca_cert)
            self.tls.load_cert_chain(self.certificate, self.key)
            self.tls.verify_mode = ssl.CERT_OPTIONAL
            self.tls.sni_callback = lambda connection, name, _context: setattr(connection, "asked_for", name)
            self.socket = self.tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self) -> FrontDesk:
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.005}, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def kubeconfig(self, user: dict, cluster: dict | None = None, **context: object) -> dict:
        trust = {"certificate-authority": self.ca_cert} if self.url.startswith("https") else {}
        return {
            "current-context": "desk",
            "contexts": [{"name": "desk", "context": {"cluster": "desk", "user": "visitor", **context}}],
            "clusters": [{"name": "desk", "cluster": {"server": self.url, **trust, **(cluster or {})}}],
            "users": [{"name": "visitor", "user": user}],
        }

    def visit(self, **options: object) -> Visit:
        """What the server sees of one task's call."""
        before = len(self.visits)
        get(transport(**options))
        assert len(self.visits) > before, "the call went to another server"
        return self.visits[-1]


class _Handler(BaseHTTPRequestHandler):
    def handle(self) -> None:
        try:
            super().handle()
        except OSError:
            # Closing with a request unread would reset the connection, and the client might miss our TLS alert.
            with contextlib.suppress(OSError):
                self.connection.shutdown(socket.SHUT_WR)
                while self.connection.recv(65536):
                    pass

    def note(self) -> Visit:
        names = {name.lower() for name in self.headers}
        telling = [name for name in names if name.endswith("authorization") or name.startswith("impersonate-")]
        peer = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        visit = Visit(
            self.path,
            {name: self.headers.get_all(name) for name in telling},
            peer["subject"][-1][0][1] if peer else None,
            getattr(self.connection, "asked_for", None),
        )
        self.server.visits.append(visit)
        return visit

    def do_GET(self) -> None:
        answer = self.server.answer(self.note())
        if isinstance(answer, bytes):
            self.wfile.write(answer)
            return
        status, headers = answer
        body = json.dumps({"kind": "Status", "message": "from the front desk"}).encode()
        self.send_response_only(status)
        for name, value in [("Content-Length", len(body)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self) -> None:
        self.note()
        with socket.create_connection(self.server.tunnel_to.server_address) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other_end = {self.connection: far, far: self.connection}
            while (ready := select.select(list(other_end), [], [], 60)[0]) and (data := ready[0].recv(65536)):
                other_end[ready[0]].sendall(data)


def transport(wait_timeout: float = 60, **options: object) -> Transport:
    return Transport(options, wait_timeout, lambda: None)


def get(through: Transport) -> dict:
    return through.request("GET", "/api", "the API")


def saved(path: Path, content: dict | str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content), encoding="utf-8")
    return str(path)


def forget_the_environment(monkeypatch: pytest.MonkeyPatch, home: Path) -> None:
    """So that nothing leads to a cluster or a proxy that the test has not made."""
    for name in list(os.environ):
        if name.startswith(("K8S_AUTH_", "KUBE", "POD_NAMESPACE")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))


class Plugin:
    """A credential plugin that notes each of its runs. `$run` in its status is the run's number."""

    def __init__(self, folder: Path, before: str = "", **status: str) -> None:
        self._log = Path(saved(folder / "runs", ""))
        answer = json.dumps({"apiVersion": EXEC_V1, "kind": "ExecCredential", "status": status or {"token": "t$run"}})
        script = [
            "#!/bin/sh",
            f"printf '%s\\n' \"$(printf %s \"$KUBERNETES_EXEC_INFO\")\" >> '{self._log}'",  # as one line
            f"run=$(($(wc -l < '{self._log}')))",
            before,
            f"cat <<END\n{answer}\nEND\n",
        ]
        self.path = saved(folder / "plugin", "\n".join(script))
        os.chmod(self.path, 0o700)

    def user(self, **fields: object) -> dict:
        return {"exec": {"apiVersion": EXEC_V1, "command": self.path, "interactiveMode": "Never", **fields}}

    @property
    def runs(self) -> list[dict]:
        """What each run was told."""
        return [json.loads(line) for line in self._log.read_text("utf-8").splitlines()]
