"""Send requests through Traefik, never retrying, and tally what came back."""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import itertools
import json
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable
from urllib.parse import urlsplit

from tests.sandbox import Sandbox
from tests.support.waiting import wait_for

CONNECTIONS = 8
REQUEST_TIMEOUT = 10

Connect = Callable[[], http.client.HTTPConnection]


@dataclasses.dataclass
class Reply:
    time: float  # when the request was sent, as time.time()
    status: int | None = None
    error: str | None = None
    body: dict = dataclasses.field(default_factory=dict, repr=False)  # empty unless a pod answered
    headers: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)
    cookies: str = ""  # those that it set, as a Cookie header

    @property
    def version(self) -> str | None:
        return self.body.get("version")


class Tally:
    def __init__(self) -> None:
        self.answers: list[Reply] = []

    @property
    def total(self) -> int:
        return len(self.answers)

    @property
    def failed(self) -> list[Reply]:
        return [reply for reply in self.answers if reply.status != 200]

    @property
    def versions(self) -> Counter[str]:
        """Answers by the version of the pod that gave them, its 500s included."""
        return Counter(reply.version for reply in self.answers if reply.version)

    def share(self, version: str) -> float:
        """The percentage of all requests that this version answered."""
        return 100 * self.versions[version] / self.total

    def __repr__(self) -> str:
        return f"<{self.total} requests, {len(self.failed)} failed, {dict(self.versions)}>"


class Load(Tally):
    """`with Load(...) as load:` sends `rate` requests a second until the block ends or a bound is reached."""

    def __init__(
        self,
        sandbox: Sandbox,
        host: str,
        rate: float = 100,
        headers: dict[str, str] | None = None,
        path: str = "/",
        max_requests: int = 200_000,
        max_seconds: float = 600,
        connect: Connect | None = None,
    ) -> None:
        """`connect` leads to another router or port than Traefik's plain one."""
        super().__init__()
        router = urlsplit(sandbox.traefik_url).netloc
        self._connect = connect or (lambda: http.client.HTTPConnection(router, timeout=REQUEST_TIMEOUT))
        self._headers = {"Host": host, **(headers or {})}
        self._path = path
        self._rate = rate
        self._max_requests = max_requests
        self._max_seconds = max_seconds
        self._numbers = itertools.count()
        self._stopping = threading.Event()
        self._started = 0.0
        self._senders: list[threading.Thread] = []

    def __enter__(self) -> Load:
        self._started = time.monotonic()
        while len(self._senders) < min(CONNECTIONS, self._max_requests):
            self._senders.append(threading.Thread(target=self._send_until_done, daemon=True))
            self._senders[-1].start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self.wait()

    def wait(self) -> None:
        """Wait until a bound is reached."""
        for sender in self._senders:
            sender.join()

    def _send_until_done(self) -> None:
        with contextlib.closing(self._connect()) as connection:
            while (number := next(self._numbers)) < self._max_requests:
                due, elapsed = number / self._rate, time.monotonic() - self._started
                if max(due, elapsed) > self._max_seconds or self._stopping.wait(max(0, due - elapsed)):
                    return
                self.answers.append(self._send(connection))

    def _send(self, connection: http.client.HTTPConnection) -> Reply:
        sent = time.time()
        try:
            connection.request("GET", self._path, headers=self._headers)
            response = connection.getresponse()
            data = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            return Reply(sent, error=repr(error))
        if self._headers.get("Connection") == "close":  # a pod hangs up without saying so
            connection.close()
        body = json.loads(data) if data.startswith(b"{") else {}
        cookies = "; ".join(value.partition(";")[0] for value in response.headers.get_all("Set-Cookie", []))
        return Reply(sent, response.status, body=body, headers=dict(response.headers), cookies=cookies)


def over_tls(sandbox: Sandbox, host: str) -> Connect:
    """To Traefik's entry point `websecure`, with this server name. The certificate must be from the sandbox's CA."""
    context = ssl.create_default_context(cafile=sandbox.client_ca)
    context.check_hostname = False

    class Connection(http.client.HTTPConnection):
        def connect(self) -> None:
            plain = socket.create_connection(("127.0.0.1", sandbox.traefik_tls_port), REQUEST_TIMEOUT)
            self.sock = context.wrap_socket(plain, server_hostname=host)

    return lambda: Connection(host)


def sample(
    sandbox: Sandbox,
    host: str,
    count: int = 200,
    headers: dict[str, str] | None = None,
    path: str = "/",
    timeout: float = 60,
    connect: Connect | None = None,
) -> Tally:
    """Send `count` requests as fast as they are answered."""
    with Load(sandbox, host, float("inf"), headers, path, count, timeout, connect) as load:
        load.wait()
    if load.total < count:
        raise TimeoutError(f"only {load.total} of {count} requests to {host} were sent in {timeout} s")
    return load


def wait_until_routed(
    sandbox: Sandbox, host: str, headers: dict[str, str] | None = None, path: str = "/", timeout: float = 60
) -> None:
    """Wait until pods, and not Traefik's error pages, answer for the host."""

    def routed() -> bool:
        return all(reply.version for reply in sample(sandbox, host, CONNECTIONS, headers, path).answers)

    wait_for(routed, timeout, f"Traefik to route {host}")
