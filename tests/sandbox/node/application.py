"""The HTTP server that runs in every simulated pod."""

from __future__ import annotations

import asyncio
import json
import random
import re
from http import HTTPStatus

from tests.sandbox.node.behaviour import Behaviour, image_of

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")


class Application:
    def __init__(self, pod: dict, configuration: dict[str, str]) -> None:
        self.image = image_of(pod)
        self.configuration = configuration
        self.connections: set[asyncio.StreamWriter] = set()
        self.follow(pod)
        self._hits = 0
        # Errors are evenly spaced, so that small samples show their share. The random start keeps pods out of step.
        self._errors_due = random.uniform(0, 100)
        self._identity = {
            "pod": pod["metadata"]["name"],
            "namespace": pod["metadata"]["namespace"],
            "image": self.image,
            "version": self._behaviour.version,
            "config": configuration,
        }

    def follow(self, pod: dict) -> None:
        self.annotations = pod["metadata"].get("annotations", {})
        self._behaviour = Behaviour.of(pod)

    def stop(self) -> None:
        for connection in self.connections:
            connection.transport.abort()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer the requests of one connection."""
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            method, target = head.split(b" ", 2)[:2]
            await _skip_body(reader, head.lower())
            code, content = await self._answer(target.partition(b"?")[0])
            body = json.dumps(content).encode()
            reply = f"HTTP/1.1 {code.value} {code.phrase}\r\n"
            reply += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write(reply.encode() + (b"" if method == b"HEAD" else body))
            await writer.drain()
            if b"\r\nconnection: close" in head.lower():
                return

    async def _answer(self, path: bytes) -> tuple[HTTPStatus, object]:
        if path == b"/hits":
            return HTTPStatus.OK, self._hits
        self._hits += 1
        if self._behaviour.slow:
            await asyncio.sleep(self._behaviour.slow / 1000)
        failing, self._errors_due = divmod(self._errors_due + self._behaviour.errors, 100)
        return HTTPStatus.INTERNAL_SERVER_ERROR if failing else HTTPStatus.OK, self._identity


async def _skip_body(reader: asyncio.StreamReader, lowercase_head: bytes) -> None:
    if length := CONTENT_LENGTH.search(lowercase_head):
        await reader.readexactly(int(length[1]))
    elif b"\r\ntransfer-encoding: chunked" in lowercase_head:
        while size := int(await reader.readline(), 16):
            await reader.readexactly(size + len(b"\r\n"))
        await reader.readline()
