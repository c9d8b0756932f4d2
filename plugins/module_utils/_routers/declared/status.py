"""What a described kind's status says about the object as it is now."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._model.documents import Json, dig
from ..._model.router_kinds import Accepted, at_path


@dataclass
class Report:
    """One router's word on the object."""

    rejection: str | None = None
    generations: set[int] = field(default_factory=set)  # that it speaks of, if it says

    def is_current(self, live: Json) -> bool:
        return self.generations <= {live["metadata"].get("generation")}


def reports(accepted: Accepted | None, live: Json) -> list[Report]:
    if accepted is None:
        return []
    overall = dig(live, "status", "observedGeneration")
    if accepted.field:
        return [
            Report(None if str(value) in accepted.values else f"{accepted.field} is {value}", {overall} - {None})
            for value in at_path(live, accepted.field)
        ]
    found = []
    for listed in at_path(live, accepted.conditions or ""):
        conditions = [each for each in at_path({"all": listed}, "all[*]") if dig(each, "type") in accepted.types]
        bad = [f"{c['type']}={c.get('status')} ({c.get('message')})" for c in conditions if c.get("status") != "True"]
        if conditions:
            generations = {each.get("observedGeneration", overall) for each in conditions} - {None}
            found.append(Report(" and ".join(bad) or None, generations))
    return found
