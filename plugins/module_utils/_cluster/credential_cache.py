"""Credentials that cost a program's run or a login, kept so that the later tasks of a run can use them."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from .._model.documents import Json, digest

_EXPIRY_MARGIN = 10  # seconds, so that a credential outlasts the call that it is sent with


@dataclass(frozen=True, repr=False)
class Credential:
    token: str = ""
    certificate: str = ""  # PEM, as is the key
    key: str = ""
    refresh_token: str = ""
    expires: float = math.inf

    @property
    def expired(self) -> bool:
        return time.time() + _EXPIRY_MARGIN >= self.expires


class CredentialCache:
    """This one serves one process. The action plugin gives the tasks that it runs one that they share."""

    def __init__(self) -> None:
        self._entries: Json = {}

    def obtain(self, source: Any, issue: Callable[[Credential], Credential], rejected: Credential | None) -> Credential:
        """The credential that is kept for `source`, or else a new one. `issue` is given the one that it replaces."""
        key = digest(source, 32)
        with self.turn(key):
            entry = self.get(key)
            kept = Credential(**entry)
            if entry and not kept.expired and kept != rejected:
                return kept
            credential = issue(kept)
            self.put(key, asdict(credential))
            return credential

    def turn(self, key: str) -> contextlib.AbstractContextManager[None]:
        """Held while a credential is issued, so that tasks that run side by side log in once."""
        return contextlib.nullcontext()

    def get(self, key: str) -> Json:
        return dict(self._entries.get(key, {}))

    def put(self, key: str, entry: Json) -> None:
        self._entries[key] = entry
