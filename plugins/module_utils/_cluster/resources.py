"""Every kind that the API server serves, from its discovery documents."""

from __future__ import annotations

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


def listable_kinds(transport: Transport) -> dict[Kind, bool]:
    """Whether each is namespaced. Discovery names a group's preferred version first."""
    answer = transport.request("GET", "/apis", "the list of API groups", accept=_ALL_AT_ONCE)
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
    for api_version in (version["groupVersion"] for group in answer["groups"] for version in group["versions"]):
        try:
            document = transport.request("GET", f"/apis/{api_version}", f"the API {api_version}", patience=_PATIENCE)
        except ApiError as error:
            if error.status not in (404, 503):
                raise
            continue
        for entry in (entry for entry in document["resources"] if "/" not in entry["name"]):
            yield Kind(api_version, entry["kind"], entry["name"]), entry.get("namespaced", True), entry
