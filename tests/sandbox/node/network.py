"""The two ways to a pod: SOCKS5 for Traefik and HTTP CONNECT for the API server.

Both name the pod's address in a handshake, and the node then answers as that pod. The address is never dialled.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable

from tests.sandbox.node.application import Application

# On a pod: hand its connections to a real server on this loopback port.
FORWARD_ANNOTATION = "sandbox.test/forward-to-port"

SOCKS_NO_AUTHENTICATION = b"\x05\x00"
SOCKS_IPV4 = 1
SOCKS_CONNECTED = b"\x05\x00\x00\x01" + bytes(6)
SOCKS_REFUSED = b"\x05\x05\x00\x01" + bytes(6)

Handler = Callable[[StreamReader, StreamWriter], Awaitable[None]]


class PodNetwork:
    def __init__(self, application_at: Callable[[str], Application | None], metrics_port: int) -> None:
        self._application_at = application_at
        self._metrics_port = metrics_port

    async def serve(self, socks_port: int, tunnel_socket: str) -> None:
        await asyncio.start_server(functools.partial(_handle, self._socks), "127.0.0.1", socks_port, backlog=1024)
        await asyncio.start_unix_server(functools.partial(_handle, self._tunnel), tunnel_socket)

    async def _socks(self, reader: StreamReader, writer: StreamWriter) -> None:
        method_count = (await reader.readexactly(2))[1]
        await reader.readexactly(method_count)
        writer.write(SOCKS_NO_AUTHENTICATION)
        address_type = (await reader.readexactly(4))[3]
        application = None
        if address_type == SOCKS_IPV4:
            address_and_port = await reader.readexactly(6)
            application = self._application_at(socket.inet_ntoa(address_and_port[:4]))
        writer.write(SOCKS_CONNECTED if application else SOCKS_REFUSED)
        if application:
            await _connect(application, reader, writer)

    async def _tunnel(self, reader: StreamReader, writer: StreamWriter) -> None:
        target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        if target == f"localhost:{self._metrics_port}":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await _forward(self._metrics_port, reader, writer)
        elif application := self._application_at(target.rpartition(":")[0]):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await _connect(application, reader, writer)
        else:
            writer.write(b"HTTP/1.1 503 Service Unavailable\r\n\r\n")


async def _handle(handler: Handler, reader: StreamReader, writer: StreamWriter) -> None:
    # Either end may hang up at any time.
    with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
        await handler(reader, writer)


async def _connect(application: Application, reader: StreamReader, writer: StreamWriter) -> None:
    application.connections.add(writer)
    try:
        if port := application.annotations.get(FORWARD_ANNOTATION):
            await _forward(int(port), reader, writer)
        else:
            await application.serve(reader, writer)
    finally:
        application.connections.discard(writer)


async def _forward(port: int, reader: StreamReader, writer: StreamWriter) -> None:
    server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(_copy(reader, server_writer), _copy(server_reader, writer))


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
