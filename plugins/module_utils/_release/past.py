"""A workload's releases that have ended: keeping them, and finding a version to go back to."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from .._errors import Refused
from .._model.configuration import same_data
from .._model.documents import Json
from .._model.kinds import Ref
from .._model.templates import images, same_version
from .._state import archive
from .._state.archive import PastRelease
from .._state.record import ABORTED, Record, Staged
from .summary import summary

if TYPE_CHECKING:
    from .context import Context

_HISTORY_LINES = 60  # of each


@dataclass(frozen=True)
class Destination:
    template: Json
    configuration: list[Staged]  # with the backups of the data that it ran with
    id: str = ""  # of the release that promoted it; empty if it ran before the first that is known
    objection: str | None = None  # why a rollback goes there only when told to by id
    ports: dict[str, list[Json]] = field(default_factory=dict)  # by Service, those that it ran behind


def releases(context: Context) -> list[PastRelease]:
    """Newest first."""
    record = context.record
    latest = [_as_past(record, context.title)] if record.id and not record.open else []
    return [*latest, *context.archived()]


def put_away(context: Context, successor: Record) -> None:
    """Move the latest release to the archive, with the first save of the next."""
    last, store = context.record, context.lease.store
    if last.id and not last.open:
        before = releases(context)
        store.archive = archive.pack(before)
        kept = archive.backups_of(context.archived())
        dropped = [ref for ref in archive.backups_of(before) if ref not in kept]
        successor.expired_backups = [*last.expired_backups, *dropped]


def destination(context: Context, to: str) -> Destination:
    known = _unbroken(releases(context), context.record)
    promotions = [release for release in known if release.took_effect]
    if (record := context.record).previous:  # the record has room for this one, and version 0.1.0 kept no other
        latest = promotions[0] if promotions else PastRelease(0, {"id": ""}, None, None, took_effect=True)
        promotions[:1] = [replace(latest, stable=record.previous, configuration=record.previous_configuration)]
    found = _by_count(context, promotions, known, -int(to)) if to.startswith("-") else _by_id(context, known, to)
    if found is None:
        raise Refused(f"The history of {context.ref} has had no room for that version. Release its manifests instead.")
    return found


def last_promotion(context: Context) -> PastRelease | None:
    return next((release for release in _unbroken(releases(context), context.record) if release.took_effect), None)


def is_overwritten(promotion: PastRelease, running: Json) -> bool:
    """Whether someone has applied another version since, and has not just gone back by other means."""

    def runs(template: Json | None) -> bool:
        """A chart adds labels and checksums of its own."""
        same_spec = same_version({"spec": running["spec"]}, {"spec": (template or running)["spec"]})
        return same_spec or (promotion.rendered_by_owner and images(running) == images(template or {}))

    return not runs(promotion.canary) and (promotion.goes_back or not runs(promotion.stable))


def is_undone(context: Context, promotion: PastRelease) -> bool:
    """Whether any configuration that it went back from has its data again."""
    backups = [
        staged for staged in promotion.configuration if promotion.goes_back and staged.backup and not staged.retired
    ]
    get = context.cluster.get
    return any(staged.backup and same_data(get(staged.serving), get(staged.backup)) for staged in backups)


def _by_count(
    context: Context, promotions: list[PastRelease], known: list[PastRelease], count: int
) -> Destination | None:
    if not promotions:
        raise Refused(f"{context.ref} has no promotion on record, so there is nothing to undo. Name the version.")
    if count > len(promotions):
        raise Refused(f"The history of {context.ref} reaches back only to rollout_to=-{len(promotions)}.")
    successor, earlier = promotions[count - 1], promotions[count:]
    if successor.stable is None:
        return None
    origin = earlier[0].id if earlier and images(earlier[0].canary or {}) == images(successor.stable) else ""
    objection = (
        f"release {successor.id} went back from it" if successor.goes_back else _rejection(known, successor.stable)
    )
    return Destination(successor.stable, _backups(promotions[:count]), origin, objection, _ports(promotions[:count]))


def _by_id(context: Context, known: list[PastRelease], wanted: str) -> Destination | None:
    place = next((place for place, release in enumerate(known) if release.id == wanted), None)
    if place is None:
        latest = ", ".join(release.id for release in known[:5] if release.took_effect) or "none"
        raise Refused(f"The history of {context.ref} has no release {wanted}. The latest promotions are: {latest}.")
    release = known[place]
    if release.had_configuration and not release.took_effect:
        raise Refused(f"Release {wanted} was not promoted, so its new configuration is gone. Release its manifests.")
    later = [each for each in known[:place] if each.took_effect]
    held = archive.backups_of(known)
    restored = [staged for staged in release.restored if staged.backup in held]
    configuration = {staged.original: staged for staged in (*_backups(later), *restored)}
    ports = {**_ports(later), **{staged.service: staged.new for staged in release.ports if not release.took_effect}}
    return Destination(release.canary, list(configuration.values()), wanted, None, ports) if release.canary else None


def _ports(promotions: list[PastRelease]) -> dict[str, list[Json]]:
    """For each Service, what the earliest of these promotions found in it."""
    return {staged.service: staged.old for release in promotions for staged in release.ports}


def _backups(promotions: list[PastRelease]) -> list[Staged]:
    """For each object, what the earliest of these promotions found in it."""
    earliest: dict[Ref, Staged] = {}
    for staged in (staged for release in promotions for staged in release.configuration):
        later = earliest.get(staged.original, staged)
        earliest[staged.original] = replace(staged, retired=staged.retired and later.retired)
    return list(earliest.values())


def _rejection(known: list[PastRelease], template: Json) -> str | None:
    """The latest verdict on a version counts. One on configuration alone says nothing of the template."""
    for release in known:
        if not (release.stable and release.canary) or same_version(release.stable, release.canary):
            continue
        if release.goes_back and not release.took_effect:  # that it failed is no verdict on where it was going
            continue
        if same_version(release.canary, template):
            return f"release {release.id} of it was aborted" if release.result["phase"] == ABORTED else None
        if release.goes_back and release.took_effect and same_version(release.stable, template):
            return f"release {release.id} went back from it"
    return None


def _unbroken(known: list[PastRelease], record: Record) -> list[PastRelease]:
    """Version 0.1.0 archives nothing, and what its releases changed is not known."""
    newest = record.number - record.open
    return [release for place, release in enumerate(known) if release.number == newest - place]


def _as_past(record: Record, title: str) -> PastRelease:
    result = summary(record, title)
    result["history"] = [*result["history"][:1], *result["history"][1:][-_HISTORY_LINES:]]
    result["checks"] = [{**verdict, "samples": []} for verdict in result["checks"]]
    took_effect = record.promoted and record.phase != ABORTED and record.previous == record.stable
    return PastRelease(
        number=record.number,
        result=result,
        stable=record.stable,
        canary=record.canary,
        took_effect=took_effect,
        goes_back=record.goes_back,
        had_configuration=bool(record.configuration),
        configuration=record.previous_configuration if took_effect else [],
        restored=record.restored,
        ports=record.ports,
        rendered_by_owner="apply" in record.hooks,
    )
