"""The ConfigMaps and Secrets that a pod template uses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from .documents import Json, clone, dig
from .kinds import CONFIG_MAP, SECRET, Kind, Ref
from .templates import containers

_FIELDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), CONFIG_MAP),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), SECRET),
}


def references(template: Json, namespace: str) -> dict[Ref, bool]:
    """Each object, and whether the pods cannot start without it. Pull secrets and CSI's are not configuration."""
    required: dict[Ref, bool] = {}
    for kind, reference, key in _places(template):
        ref = Ref(kind, namespace, reference[key])
        required[ref] = required.get(ref, False) or not reference.get("optional")
    return required


def mounted(template: Json, namespace: str) -> set[Ref]:
    """Those in volumes, whose files change under a running pod."""
    return set(references({"spec": {"volumes": dig(template, "spec", "volumes", default=[])}}, namespace))


def redirected(template: Json, namespace: str, names: Mapping[Ref, str]) -> Json:
    """`template` with each reference to one of these objects turned to the name given for it."""
    result = clone(template)
    for kind, reference, key in _places(result):
        reference[key] = names.get(Ref(kind, namespace, reference[key]), reference[key])
    return result


def _places(template: Json) -> Iterator[tuple[Kind, Json, str]]:
    """Each reference, with the key under which it has the name."""
    holders: list[Json] = []
    for volume in dig(template, "spec", "volumes", default=[]):
        holders += [volume, *dig(volume, "projected", "sources", default=[])]
    for container in containers(template):
        holders += container.get("envFrom") or []
        holders += [variable.get("valueFrom") or {} for variable in container.get("env") or []]
    for holder in holders:
        for field, kind in _FIELDS.items():
            yield from ((kind, holder[field], key) for key in ("name", "secretName") if dig(holder, field, key))
