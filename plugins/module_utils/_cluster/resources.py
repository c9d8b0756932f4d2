"""Every kind that the API server serves, from its discovery documents."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from .._errors import ApiError
from .._model.documents import Json, dig
from .._model.kinds import Kind
from .transport import JSON, Transport

# From Kubernetes 1.27 on, one answer holds them all.
_ALL_AT_ONCE = ",".join(
    [*(f"{JSON};g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1")), JSON]
)
_PATIENCE = 2.0  # with one group, whose own server may be down


class Resources:
    """Discovery needs no permission, so it tells "not installed" from "forbidden". It is read once."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._turn = threading.Lock()  # a group's members share it
        self._groups: Json | None = None
        self._plurals: dict[str, set[str]] = {}  # by API version
        self._versions: set[str] = set()
        self._listable: dict[Kind, bool] | None = None

    def load(self) -> Json:
        with self._turn:
            return self._load()

    def _load(self) -> Json:
        if self._groups is None:
            answer = self._transport.request("GET", "/apis", "the list of API groups", accept=_ALL_AT_ONCE)
            for kind, _namespaced, _entry in _aggregated(answer) if "items" in answer else ():
                self._plurals.setdefault(kind.api_version, set()).add(kind.plural)
            self._versions, self._groups = set(_versions(answer)), answer
        return self._groups

    def serves(self, kind: Kind) -> bool:
        if kind.group:
            self.load()
            if kind.api_version not in self._versions:
                return False
        if kind.api_version not in self._plurals:
            resources = self._transport.request("GET", kind.root, f"the API {kind.api_version}")["resources"]
            self._plurals[kind.api_version] = {resource["name"] for resource in resources}
        return kind.plural in self._plurals[kind.api_version]

    def listable(self) -> dict[Kind, bool]:
        if self._listable is None:
            self._listable = _listable(self._transport, self.load())
        return self._listable


def _versions(answer: Json) -> Iterator[str]:
    """An answer in neither form must not pass for a cluster with no routes."""
    for group in answer.get("items") or []:
        yield from (f"{group['metadata']['name']}/{version['version']}" for version in group.get("versions") or [])
    for group in () if "items" in answer else answer["groups"]:
        yield from (version["groupVersion"] for version in group["versions"])


def _listable(transport: Transport, answer: Json) -> dict[Kind, bool]:
    """Whether each is namespaced. Discovery names a group's preferred version first."""
    first: dict[str, tuple[Kind, bool]] = {}
    for kind, namespaced, entry in _aggregated(answer) if "items" in answer else _group_by_group(transport, answer):
        if "list" in entry.get("verbs", ["list"]):
            first.setdefault(kind.resource, (kind, namespaced))
    return dict(first.values())


def _aggregated(answer: Json) -> Iterator[tuple[Kind, bool, Json]]:
    for group in answer["items"]:
        for version in (version for version in group.get("versions") or [] if version.get("freshness") != "Stale"):
            api_version = f"{group['metadata']['name']}/{version['version']}"
            for entry in version.get("resources") or []:
                name = dig(entry, "responseKind", "kind", default="")
                yield Kind(api_version, name, entry["resource"]), entry["scope"] == "Namespaced", entry


def _group_by_group(transport: Transport, answer: Json) -> Iterator[tuple[Kind, bool, Json]]:
    for api_version in _versions(answer):
        try:
            document = transport.request("GET", f"/apis/{api_version}", f"the API {api_version}", patience=_PATIENCE)
        except ApiError as error:
            if error.status not in (404, 503):
                raise
            continue
        for entry in (entry for entry in document["resources"] if "/" not in entry["name"]):
            yield Kind(api_version, entry["kind"], entry["name"]), entry.get("namespaced", True), entry
