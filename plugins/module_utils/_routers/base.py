"""What every router does. A new one is a subclass in a file of its own, and a line in registry.py."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from .._errors import Drift
from .._model.documents import Json
from .._model.findings import EDIT, Finding, Permission
from .._model.kinds import Kind
from .._model.scope import Route, ServicePair
from .._model.steps import Traffic
from .._state import undo
from .._state.journal import Journal
from .._state.release import Release

TOPIC = "traffic"


class Router(ABC):
    """Drives one route object for one release."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]  # of two with one name, the first that the cluster serves is used
    crosses_namespaces: ClassVar[bool] = False
    settle: ClassVar[float] = 3
    features: ClassVar[tuple[str, ...]] = ()  # of match, mirror, sticky and destinations
    option_names: ClassVar[tuple[str, ...]] = ()

    def __init__(self, release: Release, route: Route) -> None:
        self.release, self.route, self.ref = release, route, route.ref
        self.cluster, self.journal = release.cluster, Journal(release)
        self.namespace = release.ref.namespace  # the Services'
        self.pairs: list[ServicePair] = [pair for pair in release.record.scope.services if pair.name in route.services]

    @classmethod
    @abstractmethod
    def backends(cls, item: Json, namespace: str) -> set[str]:
        """The Services in `namespace` that this object sends traffic to."""

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        """Why this route cannot carry these states."""
        for feature in ("match", "mirror", "sticky", "destinations"):
            if feature not in self.features and any(getattr(traffic, feature) for traffic in plan):
                yield Finding(
                    f"{self.ref}: the {self.name} router cannot express `{feature}`. Take it out of the steps."
                )

    def permissions(self) -> list[Permission]:
        return [Permission(self.ref.kind, self.ref.namespace, EDIT)]

    def needs_node_port(self) -> bool:
        return False

    @abstractmethod
    def apply(self, traffic: Traffic) -> None:
        """Bring the route to this whole state. `Traffic()` is the route as its owner wrote it."""

    @abstractmethod
    def carries(self, traffic: Traffic) -> bool:
        """Whether `apply` would have nothing to do."""

    @abstractmethod
    def weight(self) -> int:
        """The canary's percentage, read back from the cluster."""

    def unconfirmed(self) -> str | None:
        """What the router has yet to acknowledge."""
        return None

    def evidence(self) -> str:
        """How a change is confirmed: by `status`, by `api`, or only by `delay`."""
        return "delay"

    def clean_up(self) -> None:
        """Leave no trace, once the restored route has settled."""
        self.journal.hand_over(self.ref)


class InPlaceRouter(Router):
    """A router whose whole state is in the user's own object."""

    @abstractmethod
    def shape(self, item: Json, traffic: Traffic) -> None:
        """Change the owner's version of the object to carry `traffic`. Write every field that the server defaults."""

    @abstractmethod
    def strip(self, item: Json) -> None:
        """Take our changes out of an object that someone has edited since. Change nothing that is not ours."""

    @abstractmethod
    def read_weight(self, item: Json) -> int:
        """The canary's percentage of this workload's traffic."""

    def apply(self, traffic: Traffic) -> None:
        def shape(item: Json) -> None:
            if not self.backends(item, self.namespace) & set(self.route.services):
                raise Drift(f"{self.ref} no longer sends traffic to {', '.join(self.route.services)}.")
            self.shape(item, traffic)

        self.journal.edit(self.ref, {TOPIC: shape if traffic.diverted else None}, self.strip)

    def carries(self, traffic: Traffic) -> bool:
        if (live := self.cluster.get(self.ref)) is None:
            return not traffic.diverted
        wanted = self.journal.without(self.ref, live, TOPIC, self.strip)
        if traffic.diverted:
            if not self.backends(wanted, self.namespace) & set(self.route.services):
                return False
            self.shape(wanted, traffic)
        return wanted == undo.content(live)

    def weight(self) -> int:
        live = self.cluster.get(self.ref)
        return self.read_weight(live) if live else 0
