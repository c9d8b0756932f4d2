"""Letting an object that we created outlive the release: as a lasting one of ours, or as the user's own."""

from __future__ import annotations

from .._model import marks
from .._model.documents import Json, contains
from .._model.kinds import Ref
from .call import is_ours
from .journal import Journal
from .release import Release


def keep(release: Release, ref: Ref) -> None:
    _relabel(release, ref, {"labels": {marks.LASTING: "true", marks.STAMP: None}}, "keep")


def give_away(release: Release, ref: Ref) -> None:
    labels = dict.fromkeys((marks.OWNER, marks.LASTING, marks.STAMP))
    # One empty entry clears the field owners, so that the user's first apply meets none of ours.
    _relabel(release, ref, {"labels": labels, "managedFields": [{}]}, "hand_over")


def _relabel(release: Release, ref: Ref, metadata: Json, action: str) -> None:
    def wanted(live: Json) -> bool:
        return is_ours(live, release.ref) and not contains(live["metadata"]["labels"], metadata["labels"])

    def send(live: Json) -> None:
        release.cluster.patch(ref, {"metadata": {**metadata, "resourceVersion": live["metadata"]["resourceVersion"]}})

    Journal(release).write(ref, wanted, send, action)
    if ref in release.record.created:
        release.record.created.remove(ref)
