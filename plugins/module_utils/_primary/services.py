"""The Services of the primary strategy: the main ones, which are turned to the primary, and one for each side."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.documents import Json, dig
from .._model.kinds import SERVICE, Ref
from .._model.marks import suffixed
from .._model.scope import PRIMARY
from .._model.selectors import Labels
from .._model.steps import CANARY
from .._state.invocation import is_ours
from .._state.record import ENDPOINTS
from .._state.release import Release
from .._workloads.cloning import clone_service
from .settings import Settings, primary_labels, turned

_SIDECARS = ("envoy", "istio-proxy", "linkerd-proxy")


class PrimaryServices:
    def __init__(self, release: Release, settings: Settings) -> None:
        self._release, self._cluster, self._journal = release, release.cluster, release.journal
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

    def return_ownership(self) -> None:
        for name in self._settings.services:
            self._journal.return_ownership(self.ref(name))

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
            and not self._journal.undo_groups(ref, item)
        ]

    def _turn(self, old: Labels, new: Labels) -> bool:
        def mutate(item: Json) -> None:
            item["spec"]["selector"] = turned(item["spec"]["selector"], old, new)

        refs = self._selecting(old, new)
        for ref in refs:
            self._release.unsettle(ENDPOINTS)
            self._journal.overwrite(ref, mutate)
        return bool(refs)

    def _ensure_main(self, name: str, primary: Json) -> None:
        live, settings = self._cluster.get(self.ref(name)), self._settings
        missing = live is None and name == self._release.ref.name
        ports = service_ports(primary["spec"]["template"], settings.port, settings.port_discovery)
        if ports and (missing or (live and is_ours(live, self._release.ref))):
            selector = {"selector": primary["spec"]["selector"]["matchLabels"]} if missing else {}
            self._journal.ensure(self.ref(name), {"spec": {"ports": ports, **selector}}, persistent=True)

    def _ensure_own(self, ref: Ref, main: Json, selector: Labels) -> None:
        live, body = self._cluster.get(ref), clone_service(main, selector)
        if live:
            del body["spec"]["type"]  # a router may have needed a node port
            body["spec"]["selector"] = {**dict.fromkeys(dig(live, "spec", "selector", default={})), **selector}
        if live is None or is_ours(live, self._release.ref):  # else the user lends it to each release
            self._journal.ensure(ref, body, persistent=True)


def service_ports(template: Json, port: int | None, discover: bool) -> list[Json]:
    """The main port comes first. It leads to the container port of that number, or else to the first one."""
    declared = [
        _port(entry, f"{entry.get('protocol', 'TCP').lower()}-{container['name'][:50]}-{index}")
        for container in dig(template, "spec", "containers", default=[])
        if container["name"] not in _SIDECARS
        for index, entry in enumerate(container.get("ports") or [])
    ]
    if not declared:
        return [_port({"containerPort": port}, "http")] if port else []
    target = next((entry for entry in declared if entry["port"] == port), declared[0])
    name = target["name"] if isinstance(target["targetPort"], str) else "http"
    ports = [{**target, "name": name, "port": port or target["port"]}]
    for entry in declared:
        if discover and entry is not target and not any(_collide(entry, other) for other in ports):
            ports.append(entry)
    return ports


def _port(declared: Json, fallback_name: str) -> Json:
    """A named target lets two versions listen on different numbers."""
    name, number = declared.get("name"), declared["containerPort"]
    protocol = declared.get("protocol", "TCP")
    return {"name": name or fallback_name, "port": number, "protocol": protocol, "targetPort": name or number}


def _collide(one: Json, other: Json) -> bool:
    return bool(one["name"] == other["name"] or (one["port"], one["protocol"]) == (other["port"], other["protocol"]))
