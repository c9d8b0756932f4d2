"""Listing what an account may not be allowed to list. None means forbidden, which is never "there are none"."""

from __future__ import annotations

from collections.abc import Iterable

from .._cluster.client import Cluster
from .._errors import ApiError
from .._model.documents import Json
from .._model.kinds import Kind, Ref

EVERYWHERE = ""
LIST_EVERYWHERE = "cluster-wide list"  # as a lacking permission is named


def kinds_of(group: str, versions: str, *names: str) -> list[Kind]:
    def plural(name: str) -> str:
        return name.lower()[:-1] + "ies" if name.endswith("y") else name.lower() + "s"

    return [Kind(f"{group}/{version}", name, plural(name)) for name in names for version in versions.split()]


def served(cluster: Cluster, kinds: Iterable[Kind]) -> list[Kind]:
    """Each in the first of its versions that the cluster serves."""
    first: dict[str, Kind] = {}
    for kind in kinds:
        if kind.resource not in first and cluster.serves(kind):
            first[kind.resource] = kind
    return list(first.values())


def list_if_allowed(cluster: Cluster, kind: Kind, namespace: str) -> list[Json] | None:
    try:
        return cluster.select(kind, namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        return None


def list_widely(cluster: Cluster, kind: Kind, *namespaces: str) -> tuple[list[Json], bool]:
    """Those of every namespace, or else of these; and whether that was every namespace."""
    if (items := list_if_allowed(cluster, kind, EVERYWHERE)) is not None:
        return items, True
    return [item for namespace in dict.fromkeys(namespaces) for item in cluster.select(kind, namespace)], False


def ref_of(kind: Kind, item: Json) -> Ref:
    return Ref(kind, item["metadata"].get("namespace", ""), item["metadata"]["name"])
