"""A local view of one query's objects, kept current by a watch."""

from __future__ import annotations

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from .._errors import ApiError, RolloutError
from .._model.documents import Json, dig

_WATCH_SECONDS = 240
_FIRST_DELAY, _LONGEST_DELAY = 0.1, 2.0

Lister = Callable[[], tuple[list[Json], str]]
Watcher = Callable[[Json, float], Any]


class View:
    def __init__(self, lister: Lister, watcher: Watcher, changed: threading.Event) -> None:
        self._list, self._watch, self._changed = lister, watcher, changed
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self._response: Any = None
        self._error: RolloutError | None = None
        self._objects: dict[str, Json] = {}
        self._version = ""
        self._relist()

    def objects(self) -> list[Json]:
        """A view that has lost the API server raises, so that nothing is decided on stale data."""
        if self._error:
            raise self._error
        with self._lock:
            return list(self._objects.values())

    def start(self) -> None:
        """Called only once a wait blocks: most waits are over after the first list."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._follow, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        with contextlib.suppress(AttributeError, OSError):
            self._response.connection.sock.shutdown(socket.SHUT_RDWR)

    def _relist(self) -> None:
        items, self._version = self._list()
        with self._lock:
            self._objects = {_key(item): item for item in items}

    def _follow(self) -> None:
        delay = _FIRST_DELAY
        try:
            while not self._stopped.is_set():
                opened = time.monotonic()
                if not self._read_events() and not self._stopped.is_set():
                    self._relist()
                    self._changed.set()
                self._stopped.wait(delay)
                # Back off from a server or a proxy that ends every watch at once.
                short_lived = time.monotonic() - opened < delay + 1
                delay = min(2 * delay, _LONGEST_DELAY) if short_lived else _FIRST_DELAY
        except RolloutError as error:
            self._error = error
            self._changed.set()

    def _read_events(self) -> bool:
        """Read one watch to its end. False means that events may have been missed."""
        query = {"resourceVersion": self._version, "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_SECONDS}
        try:
            self._response = self._watch({"watch": "true", **query}, _WATCH_SECONDS + 10)
        except ApiError as error:
            if error.status == 410:
                return False
            raise
        try:
            return not self._stopped.is_set() and all(self._apply(json.loads(line)) for line in self._response)
        except Exception:  # a cut stream fails in as many ways as it has layers
            return False
        finally:
            self._response.close()

    def _apply(self, event: Json) -> bool:
        if event["type"] == "ERROR":
            return False
        item = event["object"]
        self._version = item["metadata"]["resourceVersion"]
        if event["type"] != "BOOKMARK":
            with self._lock:
                if event["type"] == "DELETED":
                    self._objects.pop(_key(item), None)
                else:
                    self._objects[_key(item)] = item
            self._changed.set()
        return True


def _key(item: Json) -> str:
    return f"{dig(item, 'metadata', 'namespace')}/{item['metadata']['name']}"
