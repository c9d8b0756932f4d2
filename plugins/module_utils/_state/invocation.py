"""One call of a module: its request, its cluster, and what it has to tell the user."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._cluster.client import Cluster
from .._cluster.clock import Clock
from .._input.request import Request
from .._model import marks
from .._model.documents import Json, dig
from .._model.kinds import SECRET, Ref
from .._model.metadata import LAST_APPLIED
from .events import Event, Wrote
from .undo import content

if TYPE_CHECKING:
    from .release import Release


@dataclass(repr=False)
class Invocation:
    request: Request
    cluster: Cluster
    run: str  # the same for every task of one ansible-playbook process
    report: Callable[[Event], None]  # live progress
    check_alive: Callable[[], None]
    clock: Clock
    job: str = ""  # AWX's
    job_link: str = ""
    process: str = ""  # ansible-playbook's, as `presence` names it
    shows_diff: bool = False
    searches: dict[str, object] = field(default_factory=dict)  # for dependents, by namespace; its dry runs share them
    peers: list[Ref] = field(default_factory=list)  # in a group, all its members: this call is for one of them
    actions: list[Json] = field(default_factory=list, init=False)
    diffs: list[Json] = field(default_factory=list, init=False)
    warnings: list[str] = field(default_factory=list, init=False)
    releases: list[Release] = field(default_factory=list, init=False)  # those that it read, to be flushed at the end

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def acted(self, action: str, ref: Ref) -> None:
        entry = {"action": action, "kind": ref.kind.name, "namespace": ref.namespace, "name": ref.name}
        if entry not in self.actions:
            self.actions.append(entry)

    def wrote(self, action: str, ref: Ref, before: Json | None, after: Json | None) -> None:
        self.acted(action, ref)
        headers = {"before_header": str(ref), "after_header": str(ref)}
        self.diffs.append({"before": _for_diff(ref, before), "after": _for_diff(ref, after), **headers})
        self.report(Wrote(action, ref, self.cluster.check_mode))


def _for_diff(ref: Ref, item: Json | None) -> Json:
    if item is None:
        return {}
    shown = content(item)
    shown["metadata"]["annotations"].pop(LAST_APPLIED, None)
    shown["metadata"] = {key: value for key, value in shown["metadata"].items() if value}
    if ref.kind == SECRET:
        shown["data"] = dict.fromkeys([*dig(shown, "data", default={}), *shown.pop("stringData", {})], "(hidden)")
    return shown


def is_ours(item: Json, workload: Ref) -> bool:
    return bool(dig(item, "metadata", "labels", marks.OWNER) == marks.owner_of(workload))
