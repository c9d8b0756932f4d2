"""The Services of the primary strategy: the main ones, which are turned to the primary, and one for each side."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.documents import Json, dig
from .._model.kinds import SERVICE, Ref
from .._model.marks import suffixed
from .._model.ports import service_ports
from .._model.primary import Settings, primary_labels, turned
from .._model.scope import PRIMARY
from .._model.selectors import Labels
from .._model.steps import CANARY
from .._state.call import is_ours
from .._state.journal import Journal
from .._state.record import ENDPOINTS
from .._state.release import Release
from .cloning import clone_service


class PrimaryServices:
    def __init__(self, release: Release, settings: Settings) -> None:
        self._release, self._cluster, self._journal = release, release.cluster, Journal(release)
        self._settings = settings
        self._original, self._primary = settings.labels, primary_labels(settings.labels)

    def ref(self, name: str) -> Ref:
        return Ref(SERVICE, self._release.ref.namespace, name)

    def astray(self) -> list[Ref]:
        """The main Services that select the original, as an apply of the user's manifest makes them do."""
        return self._selecting(self._original, self._primary)

    def ensure(self, primary: Json) -> None:
        """The Services that are ours, as the primary and the user's Services now call for."""
        for name in self._settings.services:
            self._ensure_main(name, primary)
        for ref, main in self._mains():
            for side, labels in ((PRIMARY, self._primary), (CANARY, self._original)):
                self._ensure_own(self.ref(suffixed(ref.name, side)), main, {**main["spec"]["selector"], **labels})

    def turn_to_primary(self) -> bool:
        return self._turn(self._original, self._primary)

    def turn_to_original(self) -> bool:
        return self._turn(self._primary, self._original)

    def hand_over(self) -> None:
        for name in self._settings.services:
            self._journal.hand_over(self.ref(name))

    def _mains(self) -> Iterator[tuple[Ref, Json]]:
        for ref in map(self.ref, self._settings.services):
            if (item := self._cluster.get(ref)) and dig(item, "spec", "selector"):
                yield ref, item

    def _selecting(self, old: Labels, new: Labels) -> list[Ref]:
        """One that a release has switched to the canary is that release's business."""
        return [
            ref
            for ref, item in self._mains()
            if turned(item["spec"]["selector"], old, new) != item["spec"]["selector"]
            and not self._journal.topics(ref, item)
        ]

    def _turn(self, old: Labels, new: Labels) -> bool:
        def shape(item: Json) -> None:
            item["spec"]["selector"] = turned(item["spec"]["selector"], old, new)

        refs = self._selecting(old, new)
        for ref in refs:
            self._release.unsettle(ENDPOINTS)
            self._journal.overwrite(ref, shape)
        return bool(refs)

    def _ensure_main(self, name: str, primary: Json) -> None:
        live, settings = self._cluster.get(self.ref(name)), self._settings
        missing = live is None and name == self._release.ref.name
        ports = service_ports(primary["spec"]["template"], settings.port, settings.port_discovery)
        if ports and (missing or (live and is_ours(live, self._release.ref))):
            selector = {"selector": primary["spec"]["selector"]["matchLabels"]} if missing else {}
            self._journal.ensure(self.ref(name), {"spec": {"ports": ports, **selector}}, lasting=True)

    def _ensure_own(self, ref: Ref, main: Json, selector: Labels) -> None:
        live, body = self._cluster.get(ref), clone_service(main, selector)
        if live:
            del body["spec"]["type"]  # a router may have needed a node port
            body["spec"]["selector"] = {**dict.fromkeys(dig(live, "spec", "selector", default={})), **selector}
        if live is None or is_ours(live, self._release.ref):  # else the user lends it to each release
            self._journal.ensure(ref, body, lasting=True)
