"""What every router does. A new one is a subclass in a file of its own, and a line in registry.py."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from .._errors import ApiError, Drift, Refused
from .._model.documents import Json, clone, merge_patch
from .._model.findings import EDIT, MANAGE, Finding, Permission
from .._model.kinds import Kind, Ref
from .._model.scope import Route, ServicePair
from .._model.steps import CANARY, Traffic
from .._state import undo
from .._state.journal import Journal
from .._state.release import Release
from .companions import Companions

TOPIC = "traffic"
GROUNDWORK = "routing objects"  # the settle for what routers must have taken up before a route refers to it
FEATURES = ("match", "mirror", "sticky", "destinations")


class Inexpressible(Refused):
    """This route cannot carry this state. The message says why, and what to do."""


def receiving_sides(traffic: Traffic) -> list[str]:
    """The sides beside stable that this state sends requests to."""
    sides = [CANARY] if traffic.reaches_canary else []
    return sides + [destination.side for destination in traffic.destinations if destination.side]


class Router(ABC):
    """Drives one route object for one release."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]  # of two with one name, the first that the cluster serves is used
    crosses_namespaces: ClassVar[bool] = False
    settle: ClassVar[float] = 3
    features: ClassVar[tuple[str, ...]] = ()  # of FEATURES
    option_names: ClassVar[tuple[str, ...]] = ()
    tells_workloads_apart: ClassVar[bool] = False  # it can weight one of several workloads behind a Service

    def __init__(self, release: Release, route: Route) -> None:
        self.release, self.route, self.ref = release, route, route.ref
        self.cluster, self.journal = release.cluster, Journal(release)
        self.companions = Companions(release, route.ref)
        self.namespace = release.ref.namespace  # the Services'
        self.pairs: list[ServicePair] = [pair for pair in release.record.scope.services if pair.name in route.services]

    @abstractmethod
    def backends(self, item: Json) -> set[str]:
        """The Services in the workload's namespace that this object sends traffic to."""

    def recognise(self, item: Json, named: bool) -> set[str]:
        """`backends` for discovery, which may fill in the route's notes. `named`: the user named this router."""
        return self.backends(item)

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        """Why this route cannot carry these states."""
        named = {destination.service for traffic in plan for destination in traffic.destinations}
        for service in [name for pair in self.pairs for name in (pair.name, pair.canary) if name in named]:
            yield Finding(f"{self.ref}: `weight` sets the share of {service}. Take it out of `destinations`.")
        lacking = [name for name in FEATURES if name not in self.features and any(getattr(t, name) for t in plan)]
        for feature in lacking:
            what = "an `experiment` with a weight, or `destinations`" if feature == "destinations" else f"`{feature}`"
            yield Finding(f"{self.ref}: the {self.name} router cannot express {what}. Take it out of the steps.")
        if lacking:
            return
        for traffic in (*plan, Traffic(100)):  # the last is the promotion's
            try:
                self.rehearse(item, traffic)
            except Inexpressible as error:
                yield Finding(f"{self.ref}: {error}")

    def rehearse(self, item: Json, traffic: Traffic) -> None:
        """Work out a state without writing it. Raises Inexpressible."""
        self.companions_for(item, traffic)

    def companions_for(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        """The objects of our own that this state needs beside the route."""
        return {}

    def companion_kinds(self) -> list[tuple[Kind, str]]:
        """Every kind that `companions_for` may return, with its namespace."""
        return []

    def permissions(self) -> list[Permission]:
        managed = [Permission(kind, namespace, MANAGE) for kind, namespace in self.companion_kinds()]
        return [Permission(self.ref.kind, self.ref.namespace, EDIT), *managed]

    def needs_node_port(self) -> bool:
        """Whether the Services that we create must be reachable on the nodes."""
        return False

    def before_pods(self, sides: Sequence[str]) -> None:
        """Write what has to exist before the first pod of these sides does."""
        return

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

    def objection(self) -> str | None:
        """Why the router does not run the route as it is now."""
        return None

    def stable_unready(self) -> str | None:
        """Why the router could not send traffic back to stable yet, although its pods are ready."""
        return None

    def evidence(self) -> str:
        """How a change is confirmed: by `status`, by `api`, or only by `delay`."""
        return "delay"

    def clean_up(self) -> None:
        """Leave no trace, once the restored route has settled."""
        self.companions.delete(self.companion_kinds())
        self.journal.hand_over(self.ref)

    def is_untouched(self) -> bool:
        """Once we have written a route, its bad state must not keep a call from taking traffic off it."""
        return self.release.record.entry_for(self.ref) is None

    def leads_here(self, item: Json) -> bool:
        return bool(self.backends(item) & set(self.route.services))

    def led_away(self) -> Drift:
        return Drift(f"{self.ref} no longer sends traffic to {', '.join(self.route.services)}.")


class EditingRouter(Router):
    """A router that edits the user's own object. Its companions carry no traffic until that names them."""

    @abstractmethod
    def shape(self, item: Json, traffic: Traffic) -> None:
        """Change the owner's version of the object to carry `traffic`. Write every field that the server defaults."""

    @abstractmethod
    def strip(self, item: Json) -> None:
        """Take our changes out of an object that someone has edited since. Change nothing that is not ours."""

    @abstractmethod
    def read_weight(self, item: Json) -> int:
        """The canary's percentage of this workload's traffic."""

    def unshaped(self, live: Json) -> Json:
        """The owner's version of the object."""
        return self.journal.without(self.ref, live, TOPIC, self.strip)

    def rehearse(self, item: Json, traffic: Traffic) -> None:
        original = self.unshaped(item)
        shaped = clone(original)
        self.shape(shaped, traffic)
        self.companions.check_names(self.companions_for(original, traffic))
        if traffic.match or traffic.mirror or traffic.sticky:
            self._try_on_server(merge_patch(undo.content(item), shaped))

    def apply(self, traffic: Traffic) -> None:
        if traffic.diverted:
            self.lay_groundwork(traffic)
            self.release.settle(GROUNDWORK)
            self.write(traffic)
        else:
            self.journal.edit(self.ref, {TOPIC: None}, self.strip)

    def lay_groundwork(self, traffic: Traffic) -> None:
        """Write what the route is about to refer to."""
        if (live := self.cluster.get(self.ref)) is None:
            return
        for ref, body in self.companions_for(self.unshaped(live), traffic).items():
            if not self.companions.is_current(ref, body):
                self.release.unsettle(GROUNDWORK)
                self.companions.write(ref, body)

    def write(self, traffic: Traffic) -> None:
        def shape(item: Json) -> None:
            if not self.leads_here(item):
                raise self.led_away()
            self.shape(item, traffic)

        self.journal.edit(self.ref, {TOPIC: shape}, self.strip)

    def carries(self, traffic: Traffic) -> bool:
        if (live := self.cluster.get(self.ref)) is None:
            return not traffic.diverted
        wanted = self.unshaped(live)
        if traffic.diverted:
            try:
                if not self.leads_here(wanted) or not all(map(self.cluster.get, self.companions_for(wanted, traffic))):
                    return False
                self.shape(wanted, traffic)
            except Inexpressible:  # someone has edited it into that
                return False
        return wanted == undo.content(live)

    def weight(self) -> int:
        live = self.cluster.get(self.ref)
        return self.read_weight(live) if live else 0

    def _try_on_server(self, patch: Json) -> None:
        """The installed schema and its webhooks may be stricter than we know."""
        try:
            self.cluster.patch(self.ref, patch, dry_run=True)
        except ApiError as error:
            if error.status in (400, 422):
                raise Inexpressible(f"the API server would reject a step. {error}") from None
            if error.status not in (403, 404):  # the preflight lists missing permissions itself
                raise
