"""A slow way to the API server. TLS passes through it, so that a handshake costs its round trips."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import json
import math
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.sandbox import ClusterAccess
from tests.support import manifests

FAR = 0.05  # seconds there and back
_HANDSHAKES = 2  # TCP's and TLS 1.3's, each one exchange


class Counts(NamedTuple):
    calls: int
    connections: int
    round_trips: int  # the longest chain of exchanges in which each began after the one before had ended


@dataclasses.dataclass
class _Connection:
    opens: float  # when the client would have heard the answer to its SYN
    asked: float | None = None  # since when the client has had no answer


class Line:
    """`with Line(sandbox, 0.05) as line:`, then give the client `line.kubeconfig`.

    Bytes are late, and never lost or throttled.
    """

    def __init__(self, cluster: ClusterAccess, round_trip: float) -> None:
        self._connections = 0
        self._cluster, self.round_trip, self._far_end = cluster, round_trip, urlsplit(cluster.server)
        self._exchanges: list[tuple[float, float]] = []  # from a client's bytes to the first that answer them
        self._scratch = tempfile.TemporaryDirectory(prefix="pd-line-")
        self.kubeconfig = str(Path(self._scratch.name, "kubeconfig"))
        self._listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Line:
        self._thread.start()
        self._listening.wait()
        config = manifests.kubeconfig(self.url, self._cluster.token, self._cluster.ca_cert)
        Path(self.kubeconfig).write_text(json.dumps(config), encoding="utf-8")
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._closed.set)
        self._thread.join()
        self._scratch.cleanup()

    def take_counts(self) -> Counts:
        """Since the last time. With no delay, TLS's session tickets may be taken for a call."""
        exchanges, connections, self._exchanges, self._connections = self._exchanges, self._connections, [], 0
        in_turn, free = 0, -math.inf
        for began, ended in sorted(exchanges, key=lambda exchange: exchange[1]):
            if began >= free:
                in_turn, free = in_turn + 1, ended
        return Counts(len(exchanges) - _HANDSHAKES * connections, connections, in_turn)

    async def _serve(self) -> None:
        self._loop, self._closed = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, "127.0.0.1", backlog=512)
        self.url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._listening.set()
        await self._closed.wait()
        server.close()

    async def _connect(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self._connections += 1
        now = time.monotonic()
        connection = _Connection(opens=now + self.round_trip)
        self._exchanges.append((now, connection.opens))
        with contextlib.suppress(asyncio.CancelledError):  # the line is closed under a connection that is kept
            from_server, to_server = await asyncio.open_connection(self._far_end.hostname, self._far_end.port)
            await asyncio.gather(
                self._carry(from_client, to_server, connection, outward=True),
                self._carry(from_server, to_client, connection, outward=False),
            )

    async def _carry(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, connection: _Connection, outward: bool
    ) -> None:
        under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while True:
                due, data = await under_way.get()
                await asyncio.sleep(due - time.monotonic())
                if not data or sink.is_closing():
                    return
                sink.write(data)

        delivery, data = asyncio.create_task(deliver()), b"?"
        with contextlib.closing(sink):
            while data:
                try:
                    data = await source.read(1 << 16)
                except OSError:
                    data = b""
                sent = max(time.monotonic(), connection.opens)
                due = sent + self.round_trip / 2
                under_way.put_nowait((due, data))
                if outward:
                    connection.asked = sent
                elif data and connection.asked is not None and sent >= connection.asked + self.round_trip / 2:
                    self._exchanges.append((connection.asked, due))
                    connection.asked = None
            await delivery
