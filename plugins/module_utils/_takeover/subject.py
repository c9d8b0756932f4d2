"""Finding the resource to adopt, and the copy of it that an earlier run has kept."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace

from .._cluster.client import Cluster
from .._errors import Refused
from .._model import marks
from .._model.controllers import (
    ARGO,
    CONTROLLERS,
    FLAGGER,
    KRUISE,
    KRUISE_MARKS,
    PRIMARY_SUFFIX,
    Controller,
    primary_label,
    workload_named_by,
)
from .._model.documents import Json, compact, dig
from .._model.kinds import CONFIG_MAP, DEPLOYMENT, Kind, Ref
from .._model.metadata import LAST_APPLIED
from .._model.selectors import of_labels
from .._model.templates import annotations_of, labels_of

_STATE, _MANIFEST = "adoption.json", "resource.json"  # the keys of the copy


@dataclass(frozen=True)
class Subject:
    controller: Controller
    ref: Ref
    live: Json | None  # None once it has been deleted
    original: Json  # as it was before our first change to it

    @property
    def title(self) -> str:
        """As `rollout_workload` takes it."""
        group = f".{self.ref.kind.group}" if self.controller == KRUISE else ""
        return f"{self.ref.kind.name.lower()}{group}/{self.ref.name}"

    @property
    def copy(self) -> Ref:
        return Ref(
            CONFIG_MAP, self.ref.namespace, marks.suffixed(self.ref.name, f"{self.controller.name}-rollout-copy")
        )

    @property
    def uid(self) -> str | None:
        """None for a resource that had been deleted before any run."""
        return self.original["metadata"].get("uid") or None

    @property
    def begun(self) -> bool:
        return self.live is None or marks.ADOPTING in annotations_of(self.live)

    def owns(self, item: Json) -> bool:
        return any(owner["uid"] == self.uid for owner in item["metadata"].get("ownerReferences") or [])

    def copy_data(self) -> Json:
        """What a later run needs, and a manifest that `kubectl apply` takes."""
        resource, kind = self.original, self.ref.kind
        annotations = {key: value for key, value in annotations_of(resource).items() if key != LAST_APPLIED}
        metadata: Json = {"name": self.ref.name, "namespace": self.ref.namespace}
        metadata |= {
            key: value for key, value in (("labels", labels_of(resource)), ("annotations", annotations)) if value
        }
        manifest = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": resource["spec"]}
        state = {**manifest, "metadata": {**metadata, "uid": self.uid}, "status": resource.get("status") or {}}
        return {_STATE: compact(state), **({_MANIFEST: json.dumps(manifest, indent=2)} if self.uid else {})}


def controllers_called(spelling: str) -> list[Controller]:
    """Those whose resource kubectl would spell so."""

    def spellings(kind: Kind) -> set[str]:
        version = kind.api_version.rpartition("/")[2]
        tails = ("", f".{kind.group}", f".{version}.{kind.group}")
        return {name + tail for name in (kind.name.lower(), kind.plural) for tail in tails}

    named = [each for each in CONTROLLERS if any(spelling in spellings(kind) for kind in each.kinds)]
    return [ARGO] if spelling == "ro" else named


def find(cluster: Cluster, namespace: str, name: str, called: list[Controller], workload_kind: Kind) -> Subject:
    """The resource of this name or, where no controller's kind is `called`, the one that has this workload."""

    def is_meant(subject: Subject) -> bool:
        workload = workload_named_by(subject.original)
        has_it = (workload.get("kind", DEPLOYMENT.name), workload.get("name", subject.ref.name))
        return subject.ref.name == name if called else has_it == (workload_kind.name, name)

    controllers = called or CONTROLLERS
    live = [subject for each in controllers for subject in _live(cluster, each, namespace)]
    meant = list(filter(is_meant, live))
    if len(meant) > 1:
        names = " or ".join(f"{each.ref.kind.resource}/{each.ref.name}" for each in meant)
        raise Refused(f"More than one resource fits {name}. Set rollout_workload to {names}.")
    meant = meant or [each for each in _copies(cluster, namespace) if each.controller in controllers and is_meant(each)]
    if found := next(iter(meant), None) or _leftovers(cluster, Ref(workload_kind, namespace, name), controllers):
        return found
    there = (
        f"It has: {', '.join(each.title for each in live[:20])}." if live else "Check the namespace and the context."
    )
    products = " or ".join(each.title for each in called) or "another controller"
    raise Refused(f"Namespace {namespace} has nothing of {products} for {name}. {there}", "not_found")


def refreshed(cluster: Cluster, subject: Subject) -> Subject:
    """The resource is its own original until it carries our mark."""
    live, kept = cluster.get(subject.ref), _from_copy(cluster.get(subject.copy) or {})
    now = replace(subject, live=live, original=live or subject.original)
    is_of_it = kept and (live is None or kept.uid == live["metadata"]["uid"])
    return replace(now, original=kept.original) if kept and is_of_it and now.begun else now


def _live(cluster: Cluster, controller: Controller, namespace: str) -> list[Subject]:
    """With no conversion webhook, a Kruise Rollout shows its workload only in the version that it was written in."""
    found: dict[str, Subject] = {}
    for kind in filter(cluster.serves, controller.kinds):
        for item in cluster.select(kind, namespace):
            name = item["metadata"]["name"]
            if name not in found or not workload_named_by(found[name].original):
                found[name] = Subject(controller, Ref(kind, namespace, name), item, item)
        if all(workload_named_by(each.original) for each in found.values()):
            break  # to read another version takes the controller's webhook, which may have gone
    return list(found.values())


def _copies(cluster: Cluster, namespace: str) -> list[Subject]:
    """The newest first."""
    items = cluster.select(CONFIG_MAP, namespace, of_labels({marks.ADOPTED: "true"}))
    items = sorted(items, key=lambda item: item["metadata"]["creationTimestamp"], reverse=True)
    return list(filter(None, map(_from_copy, items)))


def _from_copy(item: Json) -> Subject | None:
    try:
        resource = json.loads(item["data"][_STATE])
        kinds = {kind.api_version: (each, kind) for each in CONTROLLERS for kind in each.kinds}
        controller, kind = kinds[resource["apiVersion"]]
        return Subject(
            controller, Ref(kind, item["metadata"]["namespace"], resource["metadata"]["name"]), None, resource
        )
    except (KeyError, TypeError, ValueError):
        return None


def _leftovers(
    cluster: Cluster, workload: Ref, controllers: list[Controller] | tuple[Controller, ...]
) -> Subject | None:
    """A resource that would account for what is left of one that someone has deleted."""
    item = cluster.get(workload) or {}
    primary = cluster.get(Ref(DEPLOYMENT, workload.namespace, workload.name + PRIMARY_SUFFIX))
    if FLAGGER in controllers and primary and workload.kind == DEPLOYMENT and primary_label(item, primary):
        controller, field = FLAGGER, "targetRef"
    elif KRUISE in controllers and any(key.startswith(KRUISE_MARKS) for key in labels_of(item) | annotations_of(item)):
        controller, field = KRUISE, "workloadRef"
    else:
        return None
    target = {"apiVersion": workload.kind.api_version, "kind": workload.kind.name, "name": workload.name}
    resource = {"metadata": {"name": workload.name}, "spec": {field: target}}
    return Subject(controller, replace(workload, kind=controller.kinds[0]), None, resource)


def finalizers_of(controller: Controller, item: Json) -> list[str]:
    return [name for name in dig(item, "metadata", "finalizers", default=[]) if controller.domain in name]
