"""The objects that a router creates beside a route. A label ties them to it, so they are found without a record."""

from __future__ import annotations

from collections.abc import Iterable

from .._errors import Refused
from .._model import marks
from .._model.documents import Json, contains, digest, merge_patch, merged
from .._model.kinds import Kind, Ref
from .._model.metadata import untracked_metadata
from .._model.selectors import of_labels
from .._model.templates import labels_of
from .._state.call import is_ours
from .._state.journal import Journal
from .._state.release import Release

_ROUTE = marks.PREFIX + "route"


def copied_labels(item: Json) -> Json:
    """Controllers may watch by label, so a copy keeps all but those of the tool that manages the original."""
    return dict(untracked_metadata(item)["labels"])


def is_temporary(item: Json) -> bool:
    """Whether some release made it, for as long as that release lasts."""
    return marks.OWNER in labels_of(item) and marks.LASTING not in labels_of(item)


class Companions:
    def __init__(self, release: Release, route: Ref) -> None:
        self._release, self._route = release, route
        self._cluster, self._journal = release.cluster, Journal(release)

    def name(self, suffix: str, original: str | None = None) -> str:
        """After the route or another original, and the workload: two behind one route may be released at once."""
        names = dict.fromkeys((original or self._route.name, self._release.ref.name))
        return marks.suffixed("-".join(names), suffix)

    def find(self, kind: Kind, namespace: str) -> dict[Ref, Json]:
        items = self._cluster.select(kind, namespace, of_labels(self._labels()))
        return {Ref(kind, namespace, item["metadata"]["name"]): item for item in items}

    def check_names(self, refs: Iterable[Ref]) -> None:
        for ref in refs:
            if (live := self._cluster.get(ref)) and not is_ours(live, self._release.ref):
                raise Refused(f"{ref} exists, and the release needs that name. Rename it.", "preflight")

    def is_current(self, ref: Ref, body: Json) -> bool:
        live = self._cluster.get(ref)
        return live is not None and contains(live, body)

    def write(self, ref: Ref, body: Json) -> None:
        """The spec is replaced as a whole. Metadata is merged, and None there means absent."""
        body = {**body, "metadata": dict(body.get("metadata", {}))}
        body["metadata"]["labels"] = {**body["metadata"].get("labels", {}), **self._labels()}
        if live := self._cluster.get(ref):
            body["spec"] = _with_removals(body["spec"], merge_patch(live["spec"], merged({}, body["spec"])))
        self._journal.ensure(ref, body)

    def delete(self, kinds: Iterable[tuple[Kind, str]]) -> None:
        for kind, namespace in kinds:
            for ref in self.find(kind, namespace):
                self._journal.delete(ref)

    def _labels(self) -> dict[str, str]:
        return {_ROUTE: digest([str(self._route), str(self._release.ref)])}


def _with_removals(wanted: Json, patch: Json) -> Json:
    """`wanted` with a None for each key that the patch removes."""
    result = dict(wanted)
    for key, change in patch.items():
        if change is None:
            result[key] = None
        elif isinstance(change, dict):
            result[key] = _with_removals(wanted[key], change)
    return result
