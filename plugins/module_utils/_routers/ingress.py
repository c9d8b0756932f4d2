"""Reading an Ingress, whichever controller serves it."""

from __future__ import annotations

from .._cluster.client import Cluster
from .._errors import ApiError
from .._model.documents import Json, dig
from .._model.kinds import Kind
from .._model.templates import annotations_of

CLASS_ANNOTATION = "kubernetes.io/ingress.class"
_CLASS = Kind("networking.k8s.io/v1", "IngressClass", "ingressclasses")
_DEFAULT = "ingressclass.kubernetes.io/is-default-class"


def path_lists(item: Json) -> list[list[Json]]:
    """One for each host."""
    return [dig(rule, "http", "paths", default=[]) for rule in dig(item, "spec", "rules", default=[])]


def service_backends(item: Json) -> list[Json]:
    """Each `{name, port}`, the default backend's included."""
    backends = [path.get("backend") for paths in path_lists(item) for path in paths]
    return [found for backend in (*backends, dig(item, "spec", "defaultBackend")) if (found := dig(backend, "service"))]


def class_name(item: Json) -> str | None:
    return annotations_of(item).get(CLASS_ANNOTATION) or dig(item, "spec", "ingressClassName")


def is_served_by(cluster: Cluster, item: Json, controller: str, usual_class: str) -> bool:
    """By the class's controller, because other products also call their class nginx. By name if that is unknown."""
    name = class_name(item)
    try:
        classes = cluster.select(_CLASS, "")
    except ApiError as error:
        if error.status != 403:
            raise
        classes = []
    for found in classes:
        if found["metadata"]["name"] == name or (name is None and annotations_of(found).get(_DEFAULT) == "true"):
            return bool(dig(found, "spec", "controller") == controller)
    return name == usual_class
