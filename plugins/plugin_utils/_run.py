"""What the tasks of one ansible-playbook process share. Each task is a fork, so it lives in files."""

from __future__ import annotations

import contextlib
import fcntl
import json
import multiprocessing
import os
from collections.abc import Iterator
from pathlib import Path

from ansible import constants

from ..module_utils._model.documents import Json, digest


class Run:
    def __init__(self) -> None:
        # Ansible makes this private folder for each process, and removes it at the end.
        self.folder = Path(constants.DEFAULT_LOCAL_TMP)
        self.token = digest([os.uname().nodename, str(self.folder)])
        parent = multiprocessing.parent_process()
        self.pid = parent.pid if parent else os.getpid()

    def overlay(self, host: str) -> Json:
        """What check mode has pretended to write for this host so far."""
        return self._read(f"overlay-{digest(host)}")

    def keep_overlay(self, host: str, overlay: Json) -> None:
        if overlay or self.overlay(host):  # rewriting a file waits for the disk, and a real run has no need to
            self._write(f"overlay-{digest(host)}", overlay)

    def play_variables(self) -> list[str] | None:
        """The variables that the play's waves were worked out from. None in a play of the user's own."""
        return self._read("play").get("variables")

    def keep_play_variables(self, names: list[str]) -> None:
        self._write("play", {"variables": names})

    @contextlib.contextmanager
    def shared(self, name: str) -> Iterator[Json]:
        """A map to which every host adds, locked while the caller has it."""
        with self.locked(name):
            entries = self._read(name)
            yield entries
            self._write(name, entries)

    @contextlib.contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """One task at a time holds each name."""
        with (self.folder / f"rollout-{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _read(self, name: str) -> Json:
        path = self.folder / f"rollout-{name}.json"
        return dict(json.loads(path.read_text())) if path.exists() else {}

    def _write(self, name: str, value: Json) -> None:
        (self.folder / f"rollout-{name}.json").write_text(json.dumps(value))
