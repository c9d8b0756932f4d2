"""What takes the place of the network between a client and the server."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import urllib3

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.watch import View
from tests.support.api import Api
from tests.support.fault_proxy import Answer, Call, Drop, Hook
from tests.support.memory.clock import FakeClock
from tests.support.memory.server import Failure, Server

HOST = "http://memory.invalid"  # never resolved


@dataclasses.dataclass
class Interceptor:
    """Like a FaultProxy, it records calls, and its hooks may return an Answer or a Drop. A hook's own calls pass."""

    calls: list[Call] = dataclasses.field(default_factory=list)
    before: Hook | None = None
    after: Hook | None = None
    kubeconfig = None  # none is needed, but helpers that serve both clusters pass it on

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.is_write]


@dataclasses.dataclass
class Response:
    status: int
    data: bytes
    headers: dict[str, str]
    follow: Callable | None = None  # a watch's: see Server.watch

    def json(self) -> Any:
        return json.loads(self.data)


class Pool:
    """Stands in for urllib3's PoolManager, so that a client's own retries and error messages are under test."""

    def __init__(self, server: Server, clock: FakeClock, privileged: bool = False) -> None:
        self.interceptor: Interceptor | None = None
        self._server, self._clock, self._privileged = server, clock, privileged

    def request(self, method: str, url: str, body: bytes | None, headers: Mapping, **_settings: object) -> Response:
        parts = urlsplit(url)
        call = Call(method, unquote(parts.path), dict(parse_qsl(parts.query)), self._clock.now(), headers, body or b"")
        interceptor = self.interceptor or Interceptor()
        interceptor.calls.append(call)
        answer = self._ask_hook(interceptor.before, call)
        if answer is None:
            answer = self._ask_server(call)
            call.status = answer.status
            answer = self._ask_hook(interceptor.after, call) or answer
        call.status = answer.status
        headers = {"Content-Type": "application/json", **(answer.headers or {})}
        return Response(answer.status, answer.encoded_body(), headers, lambda to: self._server.watch(call, to))

    def _ask_server(self, call: Call) -> Answer:
        try:
            return Answer(201 if call.method == "POST" else 200, self._server.answer(call, self._privileged))
        except Failure as failure:
            return Answer(failure.code, {"kind": "Status", "code": failure.code, "message": str(failure)})

    def _ask_hook(self, hook: Hook | None, call: Call) -> Answer | None:
        interceptor, self.interceptor = self.interceptor, None
        try:
            outcome = hook(call) if hook else None
        finally:
            self.interceptor = interceptor
        if isinstance(outcome, Drop):
            raise urllib3.exceptions.ProtocolError("Connection aborted.")
        return outcome if isinstance(outcome, Answer) else None


class MemoryApi(Api):
    def __init__(self, pool: Pool) -> None:
        super().__init__(HOST, token="", ca_cert="")
        self._http = pool


class ThreadlessView(View):
    """The product's view, to which the server hands each event directly."""

    _end_watch: Callable[[], None] | None = None

    def start(self) -> None:
        if self._end_watch is None:
            self._end_watch = self._watch({"watch": "true", "resourceVersion": self._version}, 60).follow(self._apply)

    def stop(self) -> None:
        if self._end_watch:
            self._end_watch()
