"""Routers that never write the user's object: a copy of it beside the original takes the canary's share."""

from __future__ import annotations

from abc import abstractmethod

from .._errors import Drift
from .._model.documents import Json
from .._model.findings import MANAGE, Permission
from .._model.kinds import Kind, Ref
from .._model.steps import Traffic
from .base import Inexpressible, Router


class SiblingRouter(Router):
    @abstractmethod
    def idle(self, item: Json) -> Json:
        """A sibling that carries no traffic."""

    def siblings(self) -> dict[Ref, Json]:
        return self.companions.find(self.ref.kind, self.ref.namespace)

    def companion_kinds(self) -> list[tuple[Kind, str]]:
        return [(self.ref.kind, self.ref.namespace)]

    def permissions(self) -> list[Permission]:
        return [Permission(self.ref.kind, self.ref.namespace, MANAGE)]

    def rehearse(self, item: Json, traffic: Traffic) -> None:
        if self.route.rules:
            raise Inexpressible(f"the {self.name} router moves the whole object. Leave out `rules`.")
        self.companions.check_names(self.companions_for(item, traffic))

    def apply(self, traffic: Traffic) -> None:
        if (item := self._original()) is None:
            self.companions.delete(self.companion_kinds())  # without the original they would take everything
            if traffic.diverted:
                raise self.led_away() if self.cluster.get(self.ref) else Drift(f"{self.ref} has been deleted.")
            return
        for ref, body in self._states(item, traffic).items():
            if self.cluster.get(ref) is None:
                # No resourceVersion fences a create, so a run that has been replaced must not route with one.
                self.companions.write(ref, self.idle(item))
            self.companions.write(ref, body)

    def carries(self, traffic: Traffic) -> bool:
        if (item := self._original()) is None:
            return not traffic.diverted and not self.siblings()
        try:
            return all(self.companions.is_current(ref, body) for ref, body in self._states(item, traffic).items())
        except Inexpressible:
            return False

    def _original(self) -> Json | None:
        item = self.cluster.get(self.ref)
        return item if item and self.leads_here(item) else None

    def _states(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        """Those that lose their traffic come first, so that the weights never add up to more than the whole."""
        wanted = self.companions_for(item, traffic) if traffic.diverted else {}
        return {**{ref: self.idle(item) for ref in self.siblings() if ref not in wanted}, **wanted}
