"""What the tasks of a run share and may hold a secret. It rests in memory, as a killed run leaves its files behind."""

from __future__ import annotations

import contextlib
import json
import mmap

from ..module_utils._cluster.credential_cache import CredentialCache
from ..module_utils._model.documents import Json
from ._run import Run

# Mapped when ansible-playbook imports this, so each task's fork shares it. Only the pages in use take memory.
_MEMORY = mmap.mmap(-1, 128 << 20)
_NOTES = "notes of "


class RunCredentials(CredentialCache):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def turn(self, key: str) -> contextlib.AbstractContextManager[None]:
        return self._run.locked(f"login-{key}")

    def get(self, key: str) -> Json:
        with self._run.locked("memory"):
            return dict(_read().get(key, {}))

    def put(self, key: str, entry: Json) -> None:
        with self._run.locked("memory"):
            _write({**_read(), key: entry})


class HostNotes:
    """Maps by topic, which one host's tasks leave for its later ones."""

    def __init__(self, run: Run, host: str) -> None:
        self.run, self.host, self._key = run, host, _NOTES + host

    @classmethod
    def of_every_host(cls, run: Run) -> list[HostNotes]:
        with run.locked("memory"):
            return [cls(run, key.removeprefix(_NOTES)) for key in _read() if key.startswith(_NOTES)]

    def get(self, topic: str) -> Json:
        with self.run.locked("memory"):
            return dict(_read().get(self._key, {}).get(topic, {}))

    def add(self, topic: str, entries: Json) -> None:
        with self.run.locked("memory"):
            everything = _read()
            everything.setdefault(self._key, {}).setdefault(topic, {}).update(entries)
            _write(everything)

    def take(self, topic: str) -> Json:
        """Only one taker gets it."""
        with self.run.locked("memory"):
            everything = _read()
            entries = dict(everything.get(self._key, {}).pop(topic, {}))
            _write(everything)
            return entries


def _read() -> Json:
    return dict(json.loads(_MEMORY[: _MEMORY.find(b"\0", 0)] or b"{}"))


def _write(everything: Json) -> None:
    text = json.dumps(everything).encode() + b"\0"
    _MEMORY[: len(text)] = text
