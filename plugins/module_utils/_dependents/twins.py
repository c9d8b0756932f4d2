"""The life of a release's twins: made before a side's first pod, watched, and removed after its last."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._errors import Drift
from .._model import marks
from .._model.documents import Json, merge_patch, with_removals
from .._model.kinds import POD, Ref
from .._model.scope import Twin
from .._model.templates import annotations_of, labels_of
from .._state.record import ENDPOINTS
from .._state.release import Release
from .._state.sides import side_name
from .decisions import decide
from .search import own_twins
from .shapes import Namespace, fingerprint, read_dependent
from .twinning import Copy, Draft


def as_twin(draft: Draft) -> Twin:
    """Another release's twin goes when that ends, so it has no fingerprint to keep."""
    original = draft.original
    return Twin(draft.ref, original.ref, draft.side, "" if original.owner else fingerprint(original.item))


def make(release: Release, copies: Sequence[Copy], sides: Sequence[str]) -> None:
    """The record holds no policy's text, so the twins are written anew from their originals."""
    twins = release.record.scope.twins
    due = [twin for twin in twins if twin.side in sides and not twin.made]
    if not due:
        return
    live = _read(release)
    if problem := _drift(twins, live):
        raise Drift(problem)
    originals = dict.fromkeys(twin.original for twin in twins if twin.original in live)
    dependents = [read_dependent(ref.kind, live[ref]) for ref in originals]
    bodies = {draft.ref: draft.body for draft in decide(dependents, copies, Namespace(release.ref.namespace)).drafts}
    release.unsettle(ENDPOINTS)  # routers and meshes take policies up as slowly as they do endpoints
    for twin in due:
        if twin.ref in bodies:
            write(release, twin.ref, bodies[twin.ref])
            twin.made = fingerprint(release.cluster.get(twin.ref) or {})
        else:
            twins.remove(twin)


def write(release: Release, ref: Ref, body: Json, persistent: bool = False) -> bool:
    """The spec of one that exists is replaced as a whole: a merge would keep rights that the original has lost."""
    if live := release.cluster.get(ref):
        body = {**body, "spec": with_removals(body["spec"], merge_patch(live.get("spec") or {}, body["spec"]))}
    return release.journal.ensure(ref, body, persistent)


def drift(release: Release) -> str | None:
    return _drift(release.record.scope.twins, _read(release))


def remove(release: Release) -> None:
    record = release.record
    made = [twin for twin in record.scope.twins if twin.ref in record.created]
    if made:
        await_pods_gone(release, sorted({side_name(record, twin.side) for twin in made}))
    for twin in reversed(made):
        release.journal.delete(twin.ref)
    record.scope.twins = []


def await_pods_gone(release: Release, copies: list[str]) -> None:
    """A pod that is draining still serves, and still calls others."""
    release.waiter.until("the copy's pods to go", lambda: _running(release, copies))


def recover(release: Release) -> list[Twin]:
    """For a lost record: the twins that a release has left, by their marks."""
    found = own_twins(release.cluster, release.ref.namespace, marks.made_for(release.ref))
    return [
        Twin(ref, replace(ref, name=annotations_of(item).get(marks.COPY_OF, "")), labels_of(item)[marks.TWIN])
        for ref, item in found
        if marks.PERSISTENT not in labels_of(item) and "deletionTimestamp" not in item["metadata"]
    ]


def _read(release: Release) -> dict[Ref, Json]:
    """By kind, so that a wait needs one watch for each, however many twins there are."""
    namespace = release.ref.namespace
    return {
        Ref(kind, namespace, item["metadata"]["name"]): item
        for kind in dict.fromkeys(twin.ref.kind for twin in release.record.scope.twins)
        for item in release.cluster.select(kind, namespace)
    }


def _drift(twins: Sequence[Twin], live: dict[Ref, Json]) -> str | None:
    for twin in (twin for twin in twins if twin.found):
        for ref, expected in ((twin.original, twin.found), (twin.ref, twin.made)):
            if expected and (ref not in live or fingerprint(live[ref]) != expected):
                act = "changed" if ref in live else "deleted"
                return f"Someone {act} {ref}, so the {twin.side} is no longer treated as stable is. Release again."
    return None


def _running(release: Release, copies: list[str]) -> str | None:
    """A pod that has outlasted its grace period is on a node that does not answer, and may stay for good."""
    selector = {"matchExpressions": [{"key": marks.SIDE, "operator": "In", "values": copies}]}
    pods = release.cluster.select(POD, release.ref.namespace, selector)
    running = [
        pod for pod in pods if not (end := pod["metadata"].get("deletionTimestamp")) or release.clock.age(end) < 1
    ]
    return f"{len(running)} are running" if running else None
