"""A loopback HTTP server that stands in for a provider, a webhook or a chat service."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import ssl
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclasses.dataclass
class Seen:
    method: str
    path: str
    params: dict[str, str]
    headers: dict[str, str]  # with names in lower case
    body: str
    time: float

    @property
    def json(self) -> dict:
        return json.loads(self.body)


class MockServer(ThreadingHTTPServer):
    """`answer` gets each request and returns a status and a body, and perhaps headers. It may be replaced."""

    def __init__(self, answer: Callable[[Seen], tuple] = lambda seen: (200, {}), tls: ssl.SSLContext | None = None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.seen: list[Seen] = []
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self) -> MockServer:
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def respond(self) -> None:
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.command, url.path, dict(parse_qsl(url.query)), headers, body.decode(), time.time())
        self.server.seen.append(seen)
        status, content, *extra = self.server.answer(seen)
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        with contextlib.suppress(ConnectionError):  # a client may have given up
            self.send_response_only(status)
            for name, value in {"Content-Length": str(len(data)), **dict(*extra)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = respond


def vector(*numbers: object, **extra: object) -> tuple[int, dict]:
    """Prometheus's answer with one series for each number."""
    result = [{"metric": {"pod": f"p{index}"}, "value": [0, str(number)]} for index, number in enumerate(numbers)]
    return 200, {"status": "success", "data": {"resultType": "vector", "result": result}, **extra}


def in_turn(*answers: tuple) -> Callable[[Seen], tuple]:
    """Each answer once, and then the last for ever."""
    remaining = list(answers)
    return lambda seen: remaining.pop(0) if len(remaining) > 1 else remaining[0]
