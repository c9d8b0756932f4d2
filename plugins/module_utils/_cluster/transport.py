"""HTTP to the API server by its own rules: a time-out on every call, bounded retries, renewed credentials."""

from __future__ import annotations

import json
import random
import re
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from .._errors import ApiError
from .._model.documents import Json
from .._model.marks import FIELD_MANAGER
from .credentials import connect

try:
    import urllib3
    from urllib3._collections import HTTPHeaderDict  # public only from urllib3 2
except ImportError:
    pass  # the module reports missing libraries before it connects

JSON = "application/json"
_LONGEST_PATIENCE = 30.0
_FIRST_DELAY, _LONGEST_DELAY = 0.02, 2.0
_TRANSIENT = (0, 429, 500, 502, 503, 504)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_LONGEST_QUOTE = 200
_VERBS = {"GET": "read", "POST": "create", "PATCH": "change", "PUT": "replace", "DELETE": "delete"}


class Transport:
    def __init__(self, options: Json, wait_timeout: float, check_alive: Callable[[], None]) -> None:
        self._options = options
        self._check_alive = check_alive
        # A failing run still tries to abort and to report, and all of that should fit in the user's deadline.
        self.patience = min(_LONGEST_PATIENCE, max(wait_timeout / 4, 2))
        self.connection = connect(options)
        self.answering = True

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
    ) -> Any:
        """Repeating a write is safe, because each has a precondition or a fixed name."""
        parameters = urlencode({key: value for key, value in (query or {}).items() if value})
        target = f"{path}?{parameters}" if parameters else path
        headers = [("Accept", accept), ("Content-Type", content_type), ("User-Agent", FIELD_MANAGER)]
        deadline, delay, renewed = time.monotonic() + self.patience, _FIRST_DELAY, False
        while True:
            self._check_alive()
            response, problem = self._attempt(method, target, headers, body, stream_for)
            status = response.status if response else 0
            self.answering = status != 0
            if 200 <= status < 300:
                return response
            if status == 401 and not renewed:
                self.connection, renewed = connect(self._options), True
                continue
            pause = max(delay * random.uniform(0.5, 1), _retry_after(response))
            if status not in _TRANSIENT or time.monotonic() + pause > deadline:
                raise ApiError(f"Cannot {_VERBS[method]} {subject}: {problem}", status)
            time.sleep(pause)
            delay = min(2 * delay, _LONGEST_DELAY)

    def _attempt(
        self, method: str, target: str, headers: list[tuple[str, str]], body: Any, stream_for: float | None
    ) -> tuple[Any, str]:
        """The response, if there was one, and what was wrong with it."""
        host, pool = self.connection.host, self.connection.watch_pool if stream_for else self.connection.pool
        try:
            response = pool.request(
                method,
                host + target,
                body=None if body is None else json.dumps(body).encode(),
                headers=HTTPHeaderDict(headers + self.connection.headers),
                timeout=urllib3.Timeout(connect=self.patience / 2, read=stream_for or self.patience / 2),
                preload_content=stream_for is None,
                retries=False,
                redirect=False,
            )
            return response, "" if response.status < 300 else _explain(response)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if "certificate" in str(error).lower() or "doesn't match" in str(error):
                raise ApiError(f"No trusted connection to {host}: {error}. Check ca_cert and the host.") from None
            return None, f"no answer from {host} ({error})."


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
