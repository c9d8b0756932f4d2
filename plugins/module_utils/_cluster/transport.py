"""HTTP to the API server by its own rules: a time-out on every call, bounded retries, renewed credentials."""

from __future__ import annotations

import json
import random
import re
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from .._errors import ApiError, Refused
from .._model.documents import Json
from .._model.marks import FIELD_MANAGER
from .connection import Connection, connect
from .credential_cache import CredentialCache
from .credentials import find_target, with_environment
from .server_clock import ServerClock

try:
    import urllib3
    from urllib3._collections import HTTPHeaderDict  # public only from urllib3 2
except ImportError:
    pass  # the module reports missing libraries before it connects

JSON = "application/json"
_LONGEST_PATIENCE = 30.0
_SHORTEST_LOGIN, _LONGEST_LOGIN = 10.0, 120.0
_FIRST_DELAY, _LONGEST_DELAY = 0.02, 2.0
_TRANSIENT = (0, 429, 500, 502, 503, 504)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_WARNING = re.compile(rf"(?:^|,)\s*(\d{{3}}) \S+ ({_QUOTED.pattern})")
_LONGEST_QUOTE = 200
# OpenSSL's codes for the alerts by which a server turns a client's certificate down.
_CLIENT_REJECTED = {
    *(f"SSLV3_ALERT_{name}_CERTIFICATE" for name in ("BAD", "UNSUPPORTED")),
    *(f"SSLV3_ALERT_CERTIFICATE_{name}" for name in ("EXPIRED", "REVOKED", "UNKNOWN")),
    *("TLSV1_ALERT_UNKNOWN_CA", "TLSV13_ALERT_CERTIFICATE_REQUIRED"),
}
_VERBS = {"GET": "read", "POST": "create", "PATCH": "change", "PUT": "replace", "DELETE": "delete"}


class Transport:
    def __init__(self, options: Json, wait_timeout: float, check_alive: Callable[[], None]) -> None:
        """`options` has the connection options, and perhaps the run's `credential_cache`."""
        self._check_alive = check_alive
        # A failing run still tries to abort and to report, and all of that should fit in the user's deadline.
        self.patience = min(_LONGEST_PATIENCE, max(wait_timeout / 4, 2))
        self.answering = True
        self.warnings: list[str] = []  # the API server's, once each
        self._clock = ServerClock()
        self._lock = threading.Lock()  # each watch has a thread
        self._cache = options.get("credential_cache") or CredentialCache()
        self._login_timeout = min(_LONGEST_LOGIN, max(wait_timeout, _SHORTEST_LOGIN))
        self._settings = with_environment(options)
        target = find_target(self._settings)
        if target.context:  # `kubectl config use-context` must not move a task that is under way
            self._settings["context"] = target.context
        self.connection = connect(target, self._settings, self._cache, self._login_timeout)

    @property
    def clock_offset(self) -> float:
        """The seconds to add to our time to get the API server's. 0 while they agree to within a second."""
        return self._clock.offset

    def fresh_connection(self) -> Connection:
        """The connection, renewed first if its credential has expired."""
        connection = self.connection
        return self.renew(connection) if connection.expired else connection

    def renew(self, stale: Connection) -> Connection:
        """Read the credentials again, unless another thread has done so since it took `stale`."""
        with self._lock:
            if self.connection is stale:
                try:
                    self.connection = self._reconnect(stale)
                except Refused as error:  # which would say that nothing has been written
                    raise ApiError(f"Cannot renew the credentials for {stale.host}. {error}", 401) from None
            return self.connection

    def _reconnect(self, stale: Connection) -> Connection:
        target = find_target(self._settings)
        if (server := target.cluster.fields["server"].rstrip("/")) != stale.host:
            raise Refused(f"The kubeconfig now leads to {server}. Put it back, and run again.")
        target.namespace = stale.namespace
        return connect(target, self._settings, self._cache, self._login_timeout, stale.issued)

    def request(self, method: str, path: str, subject: object, body: Any = None, **keywords: Any) -> Json:
        """Send a request and return the decoded answer. `subject` names the object in errors."""
        response = self.send(method, path, subject, body, **keywords)
        try:
            answer: Json = json.loads(response.data)
        except ValueError:
            raise ApiError(f"Cannot {_VERBS[method]} {subject}: {self.connection.host} did not send JSON.") from None
        return answer

    def send(
        self,
        method: str,
        path: str,
        subject: object,
        body: Any = None,
        query: Json | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        stream_for: float | None = None,
        patience: float | None = None,
    ) -> Any:
        """Repeating a write is safe, because each has a precondition or a fixed name."""
        parameters = urlencode({key: value for key, value in (query or {}).items() if value})
        target = f"{path}?{parameters}" if parameters else path
        headers = [("Accept", accept), ("Content-Type", content_type), ("User-Agent", FIELD_MANAGER)]
        deadline, delay, renewed = time.monotonic() + min(patience or self.patience, self.patience), _FIRST_DELAY, False
        while True:
            self._check_alive()
            connection = self.fresh_connection()
            response, problem = self._attempt(connection, method, target, headers, body, stream_for, patience)
            status = response.status if response else 0
            self.answering = status != 0
            if 200 <= status < 300:
                return response
            if status == 401 and not renewed:
                self.renew(connection)
                renewed = True
                continue
            pause = max(delay * random.uniform(0.5, 1), _retry_after(response))
            if status not in _TRANSIENT or time.monotonic() + pause > deadline:
                raise ApiError(f"Cannot {_VERBS[method]} {subject}: {problem}", status)
            time.sleep(pause)
            delay = min(2 * delay, _LONGEST_DELAY)

    def _attempt(
        self,
        connection: Connection,
        method: str,
        target: str,
        headers: list[tuple[str, str]],
        body: Any,
        stream_for: float | None,
        patience: float | None,
    ) -> tuple[Any, str]:
        """The response, if there was one, and what was wrong with it."""
        host, pool = connection.host, connection.watch_pool if stream_for else connection.pool
        sent = time.time()
        try:
            response = pool.request(
                method,
                host + target,
                body=None if body is None else json.dumps(body).encode(),
                headers=HTTPHeaderDict(headers + connection.headers),
                timeout=urllib3.Timeout(connect=self.patience / 2, read=stream_for or patience or self.patience / 2),
                preload_content=stream_for is None,
                retries=False,
                redirect=False,
            )
            self._note(response, sent)
            return response, "" if response.status < 300 else _explain(response)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if advice := _distrust(error):
                raise ApiError(f"No trusted connection to {host}: {error}. {advice}") from None
            return None, f"no answer from {host} ({error})."

    def _note(self, response: Any, sent: float) -> None:
        if response.status < 500:  # the others may be a gateway's, which has a clock of its own
            self._clock.observe(response.headers.get("Date", ""), sent, time.time())
        for warning in _warnings(response.headers.get("Warning", "")):
            with self._lock:
                if warning not in self.warnings:
                    self.warnings.append(warning)


def _warnings(header: str) -> list[str]:
    """Code 299 is the API server's. The others are about HTTP caches."""
    texts = (re.sub(r"\\(.)", r"\1", quoted[1:-1]) for code, quoted in _WARNING.findall(header) if code == "299")
    decoded = (text.encode("latin-1").decode(errors="replace") for text in texts if text)
    return [f"The API server warns: {''.join(filter(str.isprintable, text))}" for text in decoded]


def _distrust(error: BaseException) -> str | None:
    """What to check, if one side has turned the other's certificate down. Trying again would not help."""
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None) in _CLIENT_REJECTED:
        return "Check the client certificate."
    causes = [cause for cause in error.args if isinstance(cause, BaseException)]
    # A failed verification and a wrong name are both ValueErrors, in every version of urllib3.
    if isinstance(error, urllib3.exceptions.SSLError) and any(isinstance(cause, ValueError) for cause in causes):
        return "Check ca_cert and the host."
    return next(filter(None, map(_distrust, causes)), None)


def _retry_after(response: Any) -> float:
    seconds = response.headers.get("Retry-After", "") if response else ""
    return float(seconds) if seconds.isdigit() else 0


def _explain(response: Any) -> str:
    if response.status == 401:
        return "the API server did not accept the credentials (401). Log in again, or renew the token."
    try:
        return f"{_QUOTED.sub(_unless_long, json.loads(response.data)['message'])} ({response.status})"
    except (ValueError, KeyError, TypeError):
        return f"the API server answered {response.status}."


def _unless_long(quoted: re.Match[str]) -> str:
    """The server may quote a whole object, which buries the cause and may hold a secret."""
    return quoted[0] if len(quoted[0]) <= _LONGEST_QUOTE else '"..."'
