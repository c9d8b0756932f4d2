"""Check mode: a cluster whose writes land in a local overlay, so that the real code prints the real plan."""

from __future__ import annotations

import re

from .._model.documents import Json, merged
from .._model.kinds import SECRET, Kind, Ref
from .._model.marks import PREFIX
from .._model.selectors import selects
from .._model.templates import annotations_of, labels_of
from .client import MERGE, Cluster
from .transport import Transport


class CheckModeCluster(Cluster):
    check_mode = True

    def __init__(self, transport: Transport, overlay: dict[str, Json | None]) -> None:
        super().__init__(transport)
        self._overlay = overlay  # by path; None for a deleted object

    def overlay(self) -> dict[str, Json | None]:
        """What the next task needs to go on from here, less any Secret data."""
        return {
            path: _without_values(item) if item and item.get("kind") == SECRET.name else item
            for path, item in self._overlay.items()
        }

    def fetch(self, ref: Ref) -> Json | None:
        return self._overlay[ref.path] if ref.path in self._overlay else super().fetch(ref)

    def get(self, ref: Ref) -> Json | None:
        return self.fetch(ref)

    def select(self, kind: Kind, namespace: str, selector: Json | None = None) -> list[Json]:
        return self._overlaid(kind, namespace, selector or {}, super().select(kind, namespace, selector))

    def select_metadata(self, kind: Kind, namespace: str, selector: Json) -> list[Json]:
        return self._overlaid(kind, namespace, selector, super().select_metadata(kind, namespace, selector))

    def create(self, ref: Ref, body: Json, dry_run: bool = False) -> Json:
        if dry_run:
            return super().create(ref, body, dry_run)
        return self._keep(ref, merged(body, {"metadata": {"resourceVersion": "0", "uid": "rehearsal"}}))

    def patch(self, ref: Ref, body: Json, content_type: str = MERGE, dry_run: bool = False) -> Json:
        if dry_run:
            return super().patch(ref, body, content_type, dry_run)
        return self._keep(ref, merged(self.fetch(ref), body))

    def delete(self, ref: Ref, preconditions: Json) -> None:
        self._overlay[ref.path] = None

    def _overlaid(self, kind: Kind, namespace: str, selector: Json, stored: list[Json]) -> list[Json]:
        found: dict[str, Json | None] = {
            Ref(kind, item["metadata"].get("namespace", ""), item["metadata"]["name"]).path: item for item in stored
        }
        place = re.escape(namespace) or "[^/]+"
        listed = re.compile(rf"{re.escape(kind.root)}(/namespaces/{place})?/{kind.plural}/[^/]+")
        found.update({path: item for path, item in self._overlay.items() if listed.fullmatch(path)})
        return [item for item in found.values() if item and selects(selector, labels_of(item))]

    def _keep(self, ref: Ref, item: Json) -> Json:
        self._overlay[ref.path] = item
        return item


def _without_values(secret: Json) -> Json:
    """Its keys stay, for the next diff. Others' annotations go, because kubectl keeps a copy of the data in one."""
    keys = [*(secret.get("data") or {}), *(secret.get("stringData") or {})]
    foreign = dict.fromkeys(key for key in annotations_of(secret) if not key.startswith(PREFIX))
    blanked: Json = merged(
        secret, {"data": dict.fromkeys(keys, ""), "stringData": None, "metadata": {"annotations": foreign}}
    )
    return blanked
