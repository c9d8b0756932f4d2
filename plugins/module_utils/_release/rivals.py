"""Other programs that write the same objects, and would fight a release or undo it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

from .._errors import ApiError
from .._model.controllers import (
    CONTROLLERS,
    FLAGGER_POD_MARK,
    KRUISE_MARKS,
    PRIMARY_SUFFIX,
    primary_label,
    workload_named_by,
)
from .._model.documents import Json, dig
from .._model.findings import Finding, warning
from .._model.kinds import DEPLOYMENT, SERVICE
from .._model.marks import ADOPTING, OWNER
from .._model.metadata import IMAGE_TRIGGERS, is_synced, may_be_synced
from .._model.scope import PIN
from .._model.templates import annotations_of, images, labels_of
from .._workloads.base import Discovery
from .._workloads.deployment.status import size
from .context import Context

_RIVAL_MARKS = (*KRUISE_MARKS, "rollout.argoproj.io/")


def controllers(context: Context, item: Json) -> Iterator[Finding]:
    ref = context.ref
    if OWNER in labels_of(item):
        yield Finding(f"{ref} is a copy that this collection made. Release its original.")
    if resource := annotations_of(item).get(ADOPTING):
        yield Finding(f"The adoption of {ref} is not finished. {_adopt(resource)}")
        return
    managers = list(_managers(context, item))
    yield from managers
    if not any(finding.refuses for finding in managers):
        yield from _leftovers(context, item)


def _adopt(resource: str) -> str:
    return f"Take it over first, by progressive.delivery.adopt with rollout_workload={resource}."


def _managers(context: Context, item: Json) -> Iterator[Finding]:
    ref = context.ref
    for owner in item["metadata"].get("ownerReferences") or []:
        if owner["apiVersion"].startswith("flagger.app/"):
            yield Finding(f"{ref} is a primary that Flagger manages. {_adopt('canary/' + owner['name'])}")
    for product, kind in ((each.title, kind) for each in CONTROLLERS for kind in each.kinds):
        try:
            others = context.cluster.select(kind, ref.namespace) if context.cluster.serves(kind) else []
        except ApiError as error:
            if error.status != 403:
                raise
            yield warning(f"Cannot tell whether {product} manages {ref}: listing {kind.resource} is forbidden.")
            continue
        for rival in others:
            target, name = workload_named_by(rival), rival["metadata"]["name"]
            if (target.get("kind", "Deployment"), target.get("name")) == (ref.kind.name, ref.name):
                advice = _adopt(f"{kind.name.lower()}/{name}")
                yield Finding(f"{product} manages {ref}, through {kind.name} {name}. {advice}")


def _leftovers(context: Context, item: Json) -> Iterator[Finding]:
    ref = context.ref
    if any(key.startswith(_RIVAL_MARKS) for key in (*labels_of(item), *annotations_of(item))):
        yield Finding(f"{ref} carries the marks of another rollout controller. {_adopt(context.title)}")
    primary = context.cluster.get(replace(ref, name=ref.name + PRIMARY_SUFFIX)) if ref.kind == DEPLOYMENT else None
    if primary and size(primary) and (label := primary_label(item, primary)):
        selector = dig(context.cluster.get(replace(ref, kind=SERVICE)), "spec", "selector", default={})
        has_the_traffic = selector.get(label) == primary["spec"]["selector"]["matchLabels"][label]
        if has_the_traffic or not size(item) or FLAGGER_POD_MARK in annotations_of(primary["spec"]["template"]):
            yield Finding(
                f"The traffic of {ref} goes to {ref.name}{PRIMARY_SUFFIX}, which Flagger has left, so a release would "
                f"reach nobody. {_adopt(context.title)}"
            )


def gitops(context: Context, discovery: Discovery) -> Iterator[Finding]:
    scope = context.record.scope
    routes = filter(None, (context.cluster.get(route.ref) for route in scope.routes))
    undoes = "and a sync during the release would undo its changes."
    if any(map(is_synced, (discovery.item, *discovery.services, *routes))):
        message = f"Argo CD or Flux manages these objects, {undoes}"
        if scope.isolation == PIN or not context.workload.capabilities.runs_sides_apart:
            yield Finding(f"{message} Suspend the sync; its marks stay, so then accept this.", word="gitops")
        else:
            yield warning(f"{message} Commit the new version too, or the next sync will roll it back.")
    elif may_be_synced(discovery.item):
        yield warning(f"Argo CD may track {context.ref} by its label app.kubernetes.io/instance, {undoes}")


def image_triggers(context: Context, item: Json) -> Iterator[Finding]:
    template, fields = item["spec"]["template"], _triggered_fields(item)
    old, new = images(template), images(context.record.canary or template)
    for index, container in enumerate(old):
        triggered = any(f'"{container}"' in field or f".containers[{index}]" in field for field in fields)
        if triggered and new.get(container) != old[container]:
            yield Finding(
                f"An OpenShift image trigger sets the image of container {container}, and would put its own back. "
                f"Pause it with `oc set triggers {context.title} --manual`.",
                word="image_trigger",
            )


def _triggered_fields(item: Json) -> list[str]:
    """Each names a container, by its name or its index. OpenShift too ignores an annotation that it cannot read."""
    try:
        triggers = json.loads(annotations_of(item).get(IMAGE_TRIGGERS, "[]"))
        return [str(entry["fieldPath"]).replace("'", '"') for entry in triggers if not dig(entry, "paused")]
    except (ValueError, KeyError, TypeError):
        return []
