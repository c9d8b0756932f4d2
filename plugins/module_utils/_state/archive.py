"""A workload's earlier releases, packed into one key beside its record so that both change in one write."""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import dataclass, field, replace

from .._model.codec import as_text, decode
from .._model.documents import Json
from .._model.kinds import Ref
from .._model.service_ports import StagedPorts
from .record import Staged

MAX_RELEASES = 20
MAX_BYTES = 200_000  # packed
_MAX_UNPACKED = 32 << 20


@dataclass(frozen=True)
class PastRelease:
    number: int
    result: Json
    stable: Json | None  # both templates go first when there is no room
    canary: Json | None
    took_effect: bool  # the workload was left at the new version
    goes_back: bool = False
    had_configuration: bool = False
    configuration: list[Staged] = field(default_factory=list)  # with the backups of what it replaced
    restored: list[Staged] = field(default_factory=list)  # and of what it went back to
    ports: list[StagedPorts] = field(default_factory=list)
    rendered_by_owner: bool = False  # an apply hook wrote the template, so only the images are known

    @property
    def id(self) -> str:
        return str(self.result["id"])


def backups_of(releases: list[PastRelease]) -> list[Ref]:
    return [staged.backup for release in releases for staged in release.configuration if staged.backup]


def pack(releases: list[PastRelease]) -> str:
    """Newest first. Past the limits, the oldest lose their details, and then their place."""
    kept = releases[:MAX_RELEASES]
    for index in reversed(range(len(kept))):
        if len(packed := _packed(kept)) <= MAX_BYTES:
            return packed
        brief = {**kept[index].result, "history": [], "checks": [], "failures": []}
        kept[index] = replace(kept[index], result=brief, stable=None, canary=None)
    while len(packed := _packed(kept)) > MAX_BYTES:
        kept.pop()
    return packed


def unpack(packed: str) -> list[PastRelease] | None:
    """None if it is damaged."""
    if not packed:
        return []
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(packed), _MAX_UNPACKED)
        return [decode(PastRelease, entry) for entry in json.loads(text)]
    except (ValueError, TypeError, zlib.error):
        return None


def _packed(releases: list[PastRelease]) -> str:
    return base64.b64encode(zlib.compress(as_text(releases).encode())).decode()
