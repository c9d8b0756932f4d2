"""The credentials that the tasks of a run share. They rest in memory, because a killed run leaves its files behind."""

from __future__ import annotations

import contextlib
import json
import mmap

from ..module_utils._cluster.credential_cache import CredentialCache
from ..module_utils._model.documents import Json
from ._run import Run

# Mapped when ansible-playbook imports this, so each task's fork shares it. Only the pages in use take memory.
_MEMORY = mmap.mmap(-1, 32 << 20)


class RunCredentials(CredentialCache):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def turn(self, key: str) -> contextlib.AbstractContextManager[None]:
        return self._run.locked(f"login-{key}")

    def get(self, key: str) -> Json:
        with self._run.locked("credentials"):
            return dict(_read().get(key, {}))

    def put(self, key: str, entry: Json) -> None:
        with self._run.locked("credentials"):
            text = json.dumps({**_read(), key: entry}).encode() + b"\0"
            _MEMORY[: len(text)] = text


def _read() -> Json:
    return dict(json.loads(_MEMORY[: _MEMORY.find(b"\0", 0)] or b"{}"))
