"""The lasting `-primary` Deployment and its autoscaler."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

from .._errors import Refused
from .._model import marks
from .._model.codec import decode, encode
from .._model.documents import Json, compact, put
from .._model.kinds import DEPLOYMENT, Ref
from .._model.primary import Settings, copies_in, for_primary, primary_labels
from .._model.scope import PRIMARY
from .._model.templates import annotations_of
from .._state.call import is_ours
from .._state.journal import Journal, setting
from .._state.release import Release
from . import deployment_status as status
from .autoscalers import find_autoscaler, read_autoscaler
from .cloning import clone_deployment


def strategy_in_force(release: Release, asked: str | None) -> str | None:
    """Once there is a primary, the original serves nothing, and any other strategy would release into the void."""
    if release.ref.kind != DEPLOYMENT or not (release.record.scope.strategy == PRIMARY or PrimaryCopy(release).read()):
        return asked
    if asked not in (None, PRIMARY):
        raise Refused(
            f"{release.ref} is served by a primary, so it cannot use {asked}. Unset the strategy, or run "
            "primary_deployment with `state: absent` first."
        )
    return PRIMARY


class PrimaryCopy:
    def __init__(self, release: Release) -> None:
        self._release, self._cluster, self._journal = release, release.cluster, Journal(release)
        self.ref = replace(release.ref, name=marks.suffixed(release.ref.name, PRIMARY))

    def read(self) -> Json | None:
        item = self._cluster.get(self.ref)
        return item if item and is_ours(item, self._release.ref) else None

    def settings(self) -> Settings:
        try:
            return decode(Settings, json.loads(annotations_of(item)[marks.SETTINGS]) if (item := self.read()) else {})
        except (KeyError, TypeError, ValueError):
            raise Refused(f"The annotation {marks.SETTINGS} on {self.ref} is damaged. Put it back as it was.") from None

    def copies(self) -> dict[Ref, str]:
        item = self.read()
        return copies_in(item["spec"]["template"], self.ref.namespace) if item else {}

    def unready(self) -> str | None:
        item = self.read()
        return status.unfinished(self._cluster, item) if item else f"{self.ref} has been deleted"

    def create(self, original: Json, settings: Settings, copies: Mapping[Ref, str]) -> None:
        template = for_primary(original["spec"]["template"], self._release.ref, settings.labels, copies)
        # The record knows the size of a primary that someone deleted while the original was parked.
        replicas = status.size(original) or self._release.record.scope.replicas or 1
        body = clone_deployment(original, template, primary_labels(settings.labels), replicas)
        put(body, "metadata", "annotations", marks.SETTINGS, value=compact(encode(settings)))
        self._journal.ensure(self.ref, body, lasting=True)

    def save(self, settings: Settings) -> None:
        if self.read():
            annotations = {marks.SETTINGS: compact(encode(settings))}
            self._journal.ensure(self.ref, {"metadata": {"annotations": annotations}}, lasting=True)

    def follow_size(self) -> None:
        """Between releases, replicas on the original are its owner's word on how many should serve."""
        wanted = status.size(self._cluster.get(self._release.ref))
        if wanted and self.read() and not find_autoscaler(self._cluster, self.ref):
            self._journal.ensure(self.ref, {"spec": {"replicas": wanted}}, lasting=True)

    def copy_autoscaler(self, refresh: bool) -> None:
        """Give the primary a scaler like the original's. Without `refresh`, one that it has stays as it is."""
        source = read_autoscaler(self._cluster, find_autoscaler(self._cluster, self._release.ref))
        present = find_autoscaler(self._cluster, self.ref)
        if present and not refresh:
            return
        ref = replace(source.ref, name=marks.suffixed(source.ref.name, PRIMARY)) if source else None
        if present and present != ref:
            self._journal.delete(present)
        if source is None or ref is None:
            return
        body = source.clone_for(self.ref.name, PRIMARY)
        if present == ref:
            self._journal.overwrite(ref, setting("spec", value=body["spec"]))
            self._journal.hand_over(ref)
        elif find_autoscaler(self._cluster, self.ref) is None:  # else the user has given it one of their own
            self._journal.ensure(ref, body, lasting=True)
