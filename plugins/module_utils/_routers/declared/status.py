"""What a described kind's status says about the object as it is now."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._model.documents import Json, dig
from ..._model.router_kinds import Accepted, at_path, spelt


@dataclass
class Report:
    """One router's word on the object."""

    rejection: str | None = None
    generations: set[str] = field(default_factory=set)  # that it speaks of, if it says

    def is_current(self, live: Json) -> bool:
        return self.generations <= {spelt(live["metadata"].get("generation"))}


def reports(accepted: Accepted | None, live: Json) -> list[Report]:
    if accepted is None:
        return []
    overall = dig(live, "status", "observedGeneration")
    if accepted.field:
        return [
            Report(None if value in accepted.values else f"{accepted.field} is {value}", _known([overall]))
            for value in map(spelt, at_path(live, accepted.field))
        ]
    found = []
    for listed in at_path(live, accepted.conditions or ""):
        conditions = [each for each in at_path({"all": listed}, "all[*]") if dig(each, "type") in accepted.types]
        bad = [f"{c['type']}={c.get('status')} ({c.get('message')})" for c in conditions if not _is_true(c)]
        if conditions:
            generations = _known([each.get("observedGeneration", overall) for each in conditions])
            found.append(Report(" and ".join(bad) or None, generations))
    return found


def _is_true(condition: Json) -> bool:
    return spelt(condition.get("status")).lower() == "true"


def _known(generations: list[object]) -> set[str]:
    return {spelt(generation) for generation in generations if generation is not None}
