"""The controllers that do this collection's job, and how to recognise their work."""

from __future__ import annotations

from dataclasses import dataclass

from . import argo
from .documents import Json, dig
from .kinds import Kind
from .marks import OWNER
from .templates import labels_of


@dataclass(frozen=True)
class Controller:
    name: str
    title: str
    kinds: tuple[Kind, ...]  # its resource, in each version
    domain: str  # in its finalizers


ARGO = Controller("argo", "Argo Rollouts", (argo.ROLLOUT,), "argoproj.io")
FLAGGER = Controller("flagger", "Flagger", (Kind("flagger.app/v1beta1", "Canary", "canaries"),), "flagger.app")
KRUISE = Controller(
    "kruise",
    "Kruise Rollouts",
    tuple(Kind(f"rollouts.kruise.io/{version}", "Rollout", "rollouts") for version in ("v1beta1", "v1alpha1")),
    "kruise.io",
)
CONTROLLERS = (ARGO, FLAGGER, KRUISE)

KRUISE_MARKS = ("rollouts.kruise.io/", "batchrelease.rollouts.kruise.io/")
PRIMARY_SUFFIX = "-primary"  # on each of Flagger's copies, and on the value of its pods' label
FLAGGER_POD_MARK = "flagger-id"  # annotation on a primary's pods


def workload_named_by(resource: Json) -> Json:
    """Its `apiVersion`, `kind` and `name`. Empty for an Argo Rollout that has a template of its own."""
    spec = resource.get("spec")
    return dict(dig(spec, "workloadRef") or dig(spec, "targetRef") or dig(spec, "objectRef", "workloadRef") or {})


def primary_label(deployment: Json, primary: Json) -> str | None:
    """The label by which Flagger keeps its primary apart from this Deployment. None if it is no such primary."""
    own, copied = (dig(item, "spec", "selector", "matchLabels", default={}) for item in (deployment, primary))
    keys = (key for key, value in own.items() if copied.get(key) == value + PRIMARY_SUFFIX)
    return None if OWNER in labels_of(primary) else next(keys, None)
