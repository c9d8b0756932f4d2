"""Pins: a revision label in a Service's selector, which keeps the other version's pods out of it."""

from __future__ import annotations

from collections.abc import Iterable

from .._errors import RecordChanged
from .._model.documents import Json, dig
from .._model.kinds import SERVICE, Ref
from .._model.revisions import pin_in, without_pin
from .._model.scope import PIN
from .._model.selectors import Labels
from .._model.templates import labels_of
from .._state import undo
from .._state.journal import setting
from .._state.record import ENDPOINTS
from .._state.release import Release
from .._state.store import parse_record
from .pods import is_ready

PIN_GROUP = "pin"
SELECTOR_GROUP = "selector"  # of a canary Service that is the user's own


def busiest(key: str, pods: Iterable[Json]) -> Labels:
    """The pin that selects most of the ready pods among these; of two equals, the later revision's."""
    revisions: dict[str, list[Json]] = {}
    for pod in pods:
        if revision := labels_of(pod).get(key):
            revisions.setdefault(revision, []).append(pod)

    def rank(revision: str) -> tuple[int, str]:
        members = revisions[revision]
        return sum(map(is_ready, members)), max(pod["metadata"]["creationTimestamp"] for pod in members)

    return {key: max(revisions, key=rank)} if revisions else {}


def is_pinned(service: Json) -> bool:
    """By the Service's own annotation, so that it holds without a record too."""
    return PIN_GROUP in undo.from_annotation(service)[1]


def unpinned(service: Json) -> Json:
    """A Service as its owner wrote it."""
    if not is_pinned(service):
        return service
    return {**service, "spec": {**service["spec"], "selector": without_pin(_selector(service))}}


class Pins:
    def __init__(self, release: Release) -> None:
        self._release, self._record = release, release.record
        self._cluster, self._journal = release.cluster, release.journal

    def move(self, pin: Labels, claim: bool = True) -> bool:
        """Narrow the user's Services to this pin, or with an empty one to nothing but their own selectors."""

        def mutate(service: Json) -> None:
            if not claim:
                self._check_still_wanted()
            if selector := _selector(service):
                service["spec"]["selector"] = {**selector, **pin}

        moved = False
        for ref in self._services():
            selector = _selector(self._cluster.get(ref))
            if selector and pin_in(selector) != pin and (claim or self._record.entry_for(ref)):
                if claim:
                    self._release.unsettle(ENDPOINTS)
                moved |= self._journal.edit(ref, {PIN_GROUP: mutate}, _strip, claim)
        return moved

    def move_canaries(self, pin: Labels, claim: bool = True) -> None:
        """Turn those canary Services that exist to this revision."""
        for pair in self._record.scope.services:
            ref = Ref(SERVICE, self._release.ref.namespace, pair.canary)
            borrowed = bool(self._record.entry_for(ref))
            selector = _selector(self._cluster.get(ref)) if borrowed or ref in self._record.created else {}
            if pin_in(selector) not in ({}, pin):
                if claim:
                    self._release.unsettle(ENDPOINTS)
                mutate = setting("spec", "selector", value={**selector, **pin})
                # A Service of our own is deleted at the end, so the record needs no entry to undo this by.
                self._journal.edit(ref, {SELECTOR_GROUP: mutate}, claim=claim and borrowed)

    def lift(self) -> None:
        """Restore the selectors for good."""
        if not self._record.pinned and self._record.scope.isolation != PIN:
            return
        self._record.pinned = False
        for ref in filter(self._record.entry_for, self._services()):
            self._journal.edit(ref, {PIN_GROUP: None}, _strip)
            self._journal.return_ownership(ref)

    def _services(self) -> list[Ref]:
        namespace = self._release.ref.namespace
        return [Ref(SERVICE, namespace, pair.name) for pair in self._record.scope.services if not pair.shared]

    def _check_still_wanted(self) -> None:
        """With no claim to fence it, a repair could put back a pin that a run has just lifted."""
        stored = self._cluster.fetch(self._release.lease.store.ref)
        ours, now = self._record, parse_record(stored) if stored else self._record
        if (now.id, now.pinned, now.rolled) != (ours.id, ours.pinned, ours.rolled):
            raise RecordChanged(f"Other runs keep changing the release of {self._release.ref}. Try again.")


def _selector(service: Json | None) -> Labels:
    return dict(dig(service, "spec", "selector", default={}))


def _strip(service: Json) -> None:
    """A repair by `watchdog` is not in the record, so the record's undo may not know the pin's value."""
    if selector := _selector(service):
        service["spec"]["selector"] = without_pin(selector)
