"""Other programs that write the same objects, and would fight a release or undo it."""

from __future__ import annotations

import json
from collections.abc import Iterator

from .._errors import ApiError
from .._model.documents import Json, dig
from .._model.findings import Finding, warning
from .._model.kinds import Kind
from .._model.marks import OWNER
from .._model.metadata import IMAGE_TRIGGERS, is_synced, may_be_synced
from .._model.scope import PIN
from .._model.templates import annotations_of, images, labels_of
from .._workloads.base import Discovery
from .context import Context

# Controllers that would fight us for the workload: their kind, and where it names its target.
_RIVALS = (
    ("Argo Rollouts", Kind("argoproj.io/v1alpha1", "Rollout", "rollouts"), ("workloadRef",)),
    ("Flagger", Kind("flagger.app/v1beta1", "Canary", "canaries"), ("targetRef",)),
    ("Kruise Rollouts", Kind("rollouts.kruise.io/v1beta1", "Rollout", "rollouts"), ("workloadRef",)),
    ("Kruise Rollouts", Kind("rollouts.kruise.io/v1alpha1", "Rollout", "rollouts"), ("objectRef", "workloadRef")),
)
_RIVAL_MARKS = ("rollouts.kruise.io/", "rollout.argoproj.io/")


def controllers(context: Context, item: Json) -> Iterator[Finding]:
    ref = context.ref
    if OWNER in labels_of(item):
        yield Finding(f"{ref} is a copy that this collection made. Release its original.")
    if any(key.startswith(_RIVAL_MARKS) for key in (*labels_of(item), *annotations_of(item))):
        yield Finding(f"{ref} carries the marks of another rollout controller. Take it out of that one's care first.")
    if any(owner["apiVersion"].startswith("flagger.app/") for owner in item["metadata"].get("ownerReferences") or []):
        yield Finding(f"{ref} is a primary that Flagger manages. Delete its Canary with revertOnDeletion first.")
    for product, kind, path in _RIVALS:
        try:
            others = context.cluster.select(kind, ref.namespace) if context.cluster.serves(kind) else []
        except ApiError as error:
            if error.status != 403:
                raise
            yield warning(f"Cannot tell whether {product} manages {ref}: listing {kind.resource} is forbidden.")
            continue
        for rival in others:
            target = dig(rival, "spec", *path, default={})
            if (target.get("kind", "Deployment"), target.get("name")) == (ref.kind.name, ref.name):
                yield Finding(
                    f"{product} manages {ref}, through {kind.name} {rival['metadata']['name']}. Remove that first."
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
