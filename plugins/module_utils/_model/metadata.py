"""What an object's metadata says about who manages it."""

from __future__ import annotations

from . import marks
from .documents import Json, dig
from .revisions import TEMPLATE_HASH
from .templates import annotations_of, labels_of

# With these a copy would be adopted, pruned or reported by the tool that manages the original.
GITOPS = ("argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/", "fluxcd.io/")
_TRACKING = (
    *GITOPS,
    *("meta.helm.sh/", "helm.sh/", "app.kubernetes.io/managed-by", "heritage", "kapp.k14s.io/"),
    *("kubectl.kubernetes.io/", "applyset.kubernetes.io/", "config.k8s.io/", "deployment.kubernetes.io/"),
    marks.PREFIX,
)
# With these a copy of a Service would compete for the original's DNS name or load balancer.
_EXPOSURE = ("external-dns.", "service.beta.kubernetes.io/", "cloud.google.com/neg-status", "metallb.")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_INSTANCE = "app.kubernetes.io/instance"


def untracked_metadata(item: Json) -> Json:
    labels, annotations = labels_of(item), annotations_of(item)
    # Argo CD may track by this label. Monitors select on it too, so it stays where another tracker is plain to see.
    if not annotations.keys() & {"meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id"}:
        labels.pop(_INSTANCE, None)
    return {
        "labels": {key: value for key, value in labels.items() if not key.startswith(_TRACKING)},
        "annotations": {key: value for key, value in annotations.items() if not key.startswith(_TRACKING + _EXPOSURE)},
    }


def belongs_to(pod: Json, workload: Json) -> bool:
    """Whether this workload controls the pod, directly or through a ReplicaSet. A selector may also match others."""
    owner: Json = next((entry for entry in pod["metadata"].get("ownerReferences") or [] if entry.get("controller")), {})
    if owner.get("kind") == "ReplicaSet":
        revision = dig(pod, "metadata", "labels", TEMPLATE_HASH)
        return bool(owner["name"] == f"{workload['metadata']['name']}-{revision}")
    return bool(owner.get("uid") == workload["metadata"]["uid"])


def is_observed(item: Json) -> bool:
    """Whether the object's controller has seen its last change. Until then the status describes an earlier one."""
    return bool(dig(item, "status", "observedGeneration", default=0) >= item["metadata"].get("generation", 0))
