"""The PersistentVolumeClaims that a pod template mounts, and whether two versions can mount them at once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .._cluster.access import Forbidden, unless_forbidden
from .._cluster.client import Cluster
from .._model.documents import Json, dig
from .._model.findings import Finding, unchecked, warning
from .._model.kinds import Kind, Ref

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")


def claims_of(template: Json, namespace: str) -> list[Ref]:
    volumes = dig(template, "spec", "volumes", default=[])
    names = (dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes)
    return [Ref(CLAIM, namespace, name) for name in names if name]


def sharing_findings(cluster: Cluster, template: Json, namespace: str, advice: str) -> Iterator[Finding]:
    """For a template whose pods are to run beside others that have the same claims."""
    for ref in claims_of(template, namespace):
        claim = unless_forbidden(partial(cluster.get, ref))
        modes = set(dig(claim, "spec", "accessModes", default=[]))
        if isinstance(claim, Forbidden):
            yield unchecked(f"whether two pods can mount {ref}", "get", CLAIM)
        elif "ReadWriteOncePod" in modes:
            yield Finding(f"{ref} is ReadWriteOncePod, so no second pod could start beside the first. {advice}.")
        elif modes == {"ReadWriteOnce"}:
            yield warning(f"{ref} is ReadWriteOnce, so a new pod can start only on the node that has it attached.")
