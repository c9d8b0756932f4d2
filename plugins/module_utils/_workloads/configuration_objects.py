"""Single ConfigMaps and Secrets: what they hold, whether they are followed, and who else uses them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from .._cluster.client import Cluster
from .._errors import ApiError
from .._model import marks
from .._model.documents import Json, dig
from .._model.findings import Finding
from .._model.kinds import DAEMON_SET, DEPLOYMENT, POD, STATEFUL_SET, Kind, Ref
from .._model.metadata import belongs_to
from .._model.references import references
from .._model.templates import annotations_of, labels_of
from .._state.call import is_ours
from .._state.release import Release
from . import pods

_DATA = ("data", "binaryData")
# The cluster fills these in, so a copy would not work.
_ISSUED = ("kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token")
_POD_OWNERS = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET, Kind("batch/v1", "CronJob", "cronjobs"))


def data_of(item: Json | None) -> Json:
    return {field: item[field] for field in _DATA if item and item.get(field)}


def same_data(one: Json | None, other: Json | None) -> bool:
    """An absent object differs from an empty one."""
    return (one is None) == (other is None) and data_of(one) == data_of(other)


def set_data(item: Json, source: Json) -> None:
    for field in _DATA:
        item.pop(field, None)
    item.update(data_of(source))


def tracked(item: Json | None) -> bool:
    annotations = annotations_of(item or {})
    ours, flaggers = annotations.get(marks.TRACK, ""), annotations.get("flagger.app/config-tracking", "")
    opted_out = str(ours).lower() == "false" or str(flaggers).startswith("disable")
    return not opted_out and dig(item, "type") not in _ISSUED


def name_for(release: Release, ref: Ref, suffix: str) -> str:
    """`<name>-<suffix>`. Where that is taken, as by another workload's copy, the workload's name goes between."""
    short = marks.suffixed(ref.name, suffix)
    holder = release.cluster.get(replace(ref, name=short))
    if holder is None or is_ours(holder, release.ref):
        return short
    return marks.suffixed(f"{ref.name}-{release.ref.name}", suffix)


def absence_findings(cluster: Cluster, template: Json, namespace: str, given: Collection[Ref]) -> Iterator[Finding]:
    for ref, required in references(template, namespace).items():
        try:
            absent = required and ref not in given and cluster.get(ref) is None
        except ApiError as error:
            if error.status != 403:
                raise
            continue  # a release that does not change it needs no right to read it
        if absent:
            yield Finding(f"The pods need {ref}, which does not exist. Create it, or mark the reference optional.")


def replacement_findings(release: Release, replacements: dict[Ref, Json]) -> Iterator[Finding]:
    """Why these objects of the user's cannot be given this data."""
    advice = "Give the new one another name."
    existing = {ref: live for ref in replacements if (live := release.cluster.get(ref))}
    changing = [ref for ref, live in existing.items() if not same_data(live, replacements[ref])]
    for ref in changing:
        if existing[ref].get("immutable"):
            yield Finding(f"{ref} is immutable, so it cannot be replaced. {advice}")
        if existing[ref].get("type") != replacements[ref].get("type"):
            yield Finding(f"The type of {ref} cannot change. {advice}")
    others = list(_other_templates(release)) if changing else []
    for ref in changing:
        if user := next((name for name, template in others if ref in references(template, ref.namespace)), None):
            yield Finding(f"{ref} is also used by {user}, which would get the change unchecked. {advice}")


def _other_templates(release: Release) -> Iterator[tuple[str, Json]]:
    cluster, workload = release.cluster, release.ref
    for kind in _POD_OWNERS:
        try:
            items = cluster.select(kind, workload.namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            continue  # their running pods still show below
        for item in items:
            name = item["metadata"]["name"]
            if (kind, name) != (workload.kind, workload.name) and not is_ours(item, workload):
                spec = dig(item, "spec", "jobTemplate", "spec", default=item["spec"])
                yield f"{kind.name} {name}", spec["template"]
    own = cluster.get(workload)
    for pod in pods.alive(cluster.select(POD, workload.namespace)):
        if own and not belongs_to(pod, own) and marks.SIDE not in labels_of(pod):
            yield f"Pod {pod['metadata']['name']}", pod
