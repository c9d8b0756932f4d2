"""The writes that are still to be made, worked out afresh from the cluster before each stage."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from .._model.documents import Json, clone, dig, merged, put
from .._model.findings import Finding, warning
from .._model.kinds import Kind, Ref
from .inventory import Inventory
from .subject import Subject


class Stage(IntEnum):
    """`run.py` has what each waits for."""

    HOLD = 1  # keep a copy of the resource, and stop its controller
    START = 2  # run the serving version in the Deployment
    OPEN = 3  # let the Services reach the new pods
    ROUTE = 4  # take the traffic off all that will go
    STOP = 5  # scale the old pods to zero
    DELETE = 6
    FINISH = 7  # take our marks off


@dataclass(frozen=True)
class Change:
    stage: Stage
    ref: Ref
    before: Json | None
    after: Json | None
    what: str

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "change"

    def __str__(self) -> str:
        return f"{self.action} {self.ref}: {self.what}"


@dataclass(frozen=True)
class Pods:
    """Some of those in the namespace."""

    selector: Json
    includes: Callable[[Json], bool]


class Plan:
    """`objects` are as the changes so far would leave them. An object's changes are added in their order."""

    def __init__(self, subject: Subject, inventory: Inventory) -> None:
        self.subject, self.namespace, self.fetch = subject, subject.ref.namespace, inventory.cluster.get
        objects, self.confined = inventory.read(), inventory.confined
        self.objects = {ref: item for ref, item in objects.items() if ref.kind.resource != subject.ref.kind.resource}
        self.objects |= {subject.ref: subject.live} if subject.live else {}
        self.findings: list[Finding] = []
        self.workload: Ref | None = None  # what releases name from now on
        self.services: list[Ref] = []  # those that must reach its pods
        self.old_pods: Pods | None = None  # None where no pod moves
        self._changes: list[Change] = []

    @property
    def changes(self) -> list[Change]:
        return sorted(self._changes, key=lambda change: change.stage)

    def ref(self, kind: Kind, name: str) -> Ref:
        return Ref(kind, self.namespace, name)

    def of(self, *resources: Kind | str) -> list[tuple[Ref, Json]]:
        """The objects of these kinds, in whichever version they were read."""
        wanted = {each.resource if isinstance(each, Kind) else each for each in resources}
        return [(ref, item) for ref, item in self.objects.items() if ref.kind.resource in wanted]

    def owned(self) -> list[tuple[Ref, Json]]:
        return [(ref, item) for ref, item in self.objects.items() if self.subject.owns(item)]

    def create(self, stage: Stage, ref: Ref, what: str, body: Json) -> None:
        names = {"name": ref.name, "namespace": ref.namespace}
        self.objects[ref] = merged(body, {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": names})
        self._changes.append(Change(stage, ref, None, self.objects[ref], what))

    def patch(self, stage: Stage, ref: Ref, what: str, patch: Json) -> None:
        """A merge patch. One that changes nothing, or whose object has gone, is left out."""
        if ref in self.objects:
            self.update(stage, ref, what, merged(self.objects[ref], patch))

    def set(self, stage: Stage, ref: Ref, what: str, *path: str, value: object) -> None:
        if ref in self.objects:
            put(after := clone(self.objects[ref]), *path, value=value)
            self.update(stage, ref, what, after)

    def unmark(self, stage: Stage, ref: Ref, what: str, is_mark: Callable[[str], bool]) -> None:
        for part in ("labels", "annotations"):
            if keys := list(filter(is_mark, dig(self.objects.get(ref), "metadata", part, default={}))):
                self.patch(stage, ref, what, {"metadata": {part: dict.fromkeys(keys)}})

    def update(self, stage: Stage, ref: Ref, what: str, after: Json) -> None:
        """One stage makes one write to an object."""
        before, self.objects[ref] = self.objects[ref], after
        if after == before:
            return
        for place, earlier in enumerate(self._changes):
            if (earlier.stage, earlier.ref) == (stage, ref):
                both = earlier.what if what in earlier.what else f"{earlier.what}; {what}"
                self._changes[place] = replace(earlier, after=after, what=both)
                return
        self._changes.append(Change(stage, ref, before, after, what))

    def delete(self, stage: Stage, ref: Ref, what: str) -> None:
        if ref in self.objects:
            self._changes.append(Change(stage, ref, self.objects.pop(ref), None, what))

    def disown(self, stage: Stage, ref: Ref) -> None:
        """Keep an object from the garbage collector."""
        owners = self.objects[ref]["metadata"]["ownerReferences"]
        others = [owner for owner in owners if owner["uid"] != self.subject.uid]
        what = f"no longer owned by the {self.subject.ref.kind.name}"
        self.patch(stage, ref, what, {"metadata": {"ownerReferences": others or None}})

    def refuse(self, message: str, word: str | None = None) -> None:
        self.findings.append(Finding(message, word=word))

    def warn(self, message: str) -> None:
        self.findings.append(warning(message))

    def refuse_midway(self, sign: str, remedy: str = "Let it finish, or abort it.") -> None:
        self.refuse(f"{self.subject.controller.title} is in the middle of a release: {sign}. {remedy}")


def strings_in(node: object) -> Iterator[str]:
    """Keys and values, at any depth."""
    if isinstance(node, str):
        yield node
    for child in (*node, *node.values()) if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from strings_in(child)
