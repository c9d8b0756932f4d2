"""What every workload kind does. A new one is a subclass in a file of its own, and a line in registry.py."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from .._cluster.client import STRATEGIC
from .._errors import ApiError, Drift, InvalidInput
from .._model import marks
from .._model.documents import Json, dig, merge_patch
from .._model.findings import Finding, Permission
from .._model.kinds import Kind, Ref
from .._model.metadata import belongs_to
from .._model.scope import Wishes
from .._model.selectors import Labels
from .._model.steps import Batch, Step, Traffic
from .._model.templates import annotations_of, same_version
from .._state.journal import Journal
from .._state.record import Record
from .._state.release import Release
from .configuration import Configuration
from .pinning import Pins, unpinned

TEMPLATE = "template"  # the journal topic of the new version


@dataclass(frozen=True)
class Side:
    """The pods of one version."""

    pods: int = 0
    ready: int = 0


@dataclass(frozen=True)
class Survey:
    """What was read before the first write."""

    item: Json  # the workload
    services: list[Json]  # every Service that selects its pods
    other_services: list[Json]  # the rest of the namespace's
    wishes: Wishes


class Steering(Protocol):
    """The routes, for the moves that a workload has to interleave with its own."""

    def retreat(self) -> None:
        """Lower the weight as far as ready stable pods allow."""

    def move(self, traffic: Traffic) -> None:
        """Route, confirm and settle."""

    def finish_moving(self) -> None:
        """Confirm and settle a change that is under way."""


class Workload(ABC):
    """Moves one workload's pods between versions. Unless it says so, a method only reads."""

    kinds: ClassVar[tuple[Kind, ...]]  # the first that the cluster serves is used
    spellings: ClassVar[tuple[str, ...]]  # kubectl's; the first is the one shown
    strategies: ClassVar[tuple[str, ...]]
    in_place: ClassVar[bool] = False  # no copy; and only the Services that the user names are touched

    def __init__(self, release: Release) -> None:
        self.release, self.ref, self.cluster = release, release.ref, release.cluster
        self.journal, self.configuration = Journal(release), Configuration(release)

    @property
    def record(self) -> Record:
        return self.release.record

    def live(self) -> Json:
        """The workload, provided that it is the one that the release began with."""
        item = self.cluster.get(self.release.ref)
        if item is None or item["metadata"]["uid"] != self.record.uid:
            raise Drift(f"{self.release.ref} has been deleted{' and made again' if item else ''}.")
        return item

    def stable_template(self, item: Json) -> Json:
        """The version that serves between releases."""
        return self.version_in(item)

    def version_in(self, item: Json) -> Json:
        """The template of the object that a promotion rolls, as the user would have written it."""
        return dict(item["spec"]["template"])

    def base_template(self, item: Json, stable: Json) -> Json:
        """What an image or a patch is laid over."""
        return stable

    def owners_view(self, service: Json) -> Json:
        """A Service with the selector that its owner wrote."""
        return unpinned(service)

    def accepted_template(self, item: Json, template: Json, patch: Json | None) -> Json:
        """A template as the server would store it, found by dry runs: validated, and with its defaults."""
        ref = self.release.ref
        try:
            if patch:
                patched = self.cluster.patch(ref, {"spec": {"template": patch}}, STRATEGIC, dry_run=True)
                template = patched["spec"]["template"]
            change = merge_patch(item["spec"]["template"], template)
            stored = self.cluster.patch(ref, {"spec": {"template": change}}, dry_run=True) if change else item
        except ApiError as error:
            if error.status in (400, 422):
                raise InvalidInput(f"The API server rejects the new version. {error}") from None
            raise
        return dict(stored["spec"]["template"])

    def drift(self) -> str | None:
        """How someone else has changed the workload so that the release cannot go on."""
        template = dig(self.live(), "spec", "template")
        if any(same_version(template, known) for known in (self.record.stable, self.record.canary) if known):
            return self.configuration.drift()
        return f"Someone gave {self.ref} another pod template during the release."

    def resized(self) -> bool:
        """Whether the workload has been scaled since the recorded batch was counted."""
        return self.replicas() != self.record.counted

    def pin(self) -> Labels:
        """The revision label that pinned Services should select on now. Empty lets them select every pod."""
        return {}

    def repin(self, claim: bool = True) -> None:
        """Write: bring the pins, if there are any, up to date with the pods."""
        if self.record.pinned:
            Pins(self.release).move(self.pin(), claim)

    def unmark_revisions(self, kind: Kind, item: Json | None) -> None:
        """Write: controllers copy our annotation to each revision, and `kubectl rollout undo` would copy it back."""
        if item is None:
            return
        for revision in self.cluster.select_metadata(kind, self.ref.namespace, item["spec"]["selector"]):
            if belongs_to(revision, item) and marks.UNDO in annotations_of(revision):
                self.journal.unmark(Ref(kind, self.ref.namespace, revision["metadata"]["name"]))

    # Before the first write.

    @abstractmethod
    def plan(self, survey: Survey) -> None:
        """Complete the record's scope, whose Services and routes are already filled in."""

    @abstractmethod
    def findings(self, survey: Survey, steps: Sequence[Step]) -> Iterator[Finding]:
        """What speaks against this release of this kind."""

    @abstractmethod
    def permissions(self) -> list[Permission]:
        """All that the release and its abort need."""

    @abstractmethod
    def preview(self, batch: Batch, traffic: Traffic) -> tuple[int, int]:
        """The canary and stable pods that a step would run."""

    @abstractmethod
    def check_batch(self, batch: Batch) -> None:
        """Refuse a batch that this kind cannot run, or that would take pods from under their traffic."""

    @abstractmethod
    def check_promotable(self) -> None:
        """Refuse to roll the workload while its pods carry traffic that a route could take off them."""

    # Observing. These run many times in a wait.

    @abstractmethod
    def replicas(self) -> int:
        """How many pods the whole load needs now."""

    @abstractmethod
    def stable(self) -> Side:
        """The pods that the user's Services lead to."""

    @abstractmethod
    def canary(self) -> Side:
        """The pods that the canary Services lead to."""

    @abstractmethod
    def pods(self, side: str) -> list[Json]:
        """The pods of `stable`, `canary` or `baseline` that are not terminating."""

    @abstractmethod
    def selector_for(self, selector: Labels, side: str) -> Labels:
        """A Service's selector, turned to this side's pods alone."""

    @abstractmethod
    def unready(self) -> str | None:
        """What the recorded batch still lacks. Raises PodsUnhealthy when waiting would not help."""

    def stragglers(self) -> str | None:
        """The same for pods that `make_whole` adds to a promotion, since a whole workload may still lack a few."""
        return None

    @abstractmethod
    def not_whole(self) -> str | None:
        """Why the workload itself cannot take all the traffic back."""

    @abstractmethod
    def weight_left(self) -> int:
        """The share of the traffic that stable pods cannot carry at this moment."""

    @abstractmethod
    def promotion(self) -> list[Step]:
        """The states to pass through, with no pause, before the workload itself is rolled."""

    # Writing. Each goes on from whatever the cluster shows.

    @abstractmethod
    def grow(self, batch: Batch) -> None:
        """Ask for the pods of this batch, without waiting and without taking any from under their traffic."""

    @abstractmethod
    def make_room(self, traffic: Traffic) -> None:
        """Grow stable, and wait for it, where the recorded batch and this traffic need more of it."""

    @abstractmethod
    def surplus(self) -> bool:
        """Whether pods beyond the recorded batch are running."""

    @abstractmethod
    def shrink(self) -> None:
        """Remove what the recorded batch and traffic do not need."""

    @abstractmethod
    def promote(self, steering: Steering, write: bool) -> None:
        """Roll the workload itself. Without `write`, someone else gives it the template and we wait for that."""

    @abstractmethod
    def revert(self, steering: Steering) -> None:
        """Take the new template back, if it was we who wrote it."""

    @abstractmethod
    def make_whole(self, steering: Steering) -> None:
        """After `promote` or `revert`: bring the workload to its full size, ready."""

    def set_aside(self, steering: Steering) -> None:
        """Make stable ready for all the traffic, while the new pods stay to be looked at."""
        self.revert(steering)
        self.make_whole(steering)

    @abstractmethod
    def remove(self) -> None:
        """Delete the copy or lift the hold, and hand the workload over."""
