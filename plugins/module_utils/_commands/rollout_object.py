"""The rollout_object module: an object that `rollout_resource` refers to and does not hold."""

from __future__ import annotations

from dataclasses import replace

from .._cluster.access import Forbidden, unless_forbidden
from .._model.codec import decode
from .._model.documents import Json
from .._model.kinds import Kind, Ref
from .._state.invocation import Invocation
from .drivers import namespace_of

_VERSIONS = ("v1", "v1beta1", "v1alpha4", "v1alpha3", "v1alpha2", "v1alpha1")


def run(invocation: Invocation, options: Json) -> Json:
    """One that may not be read is not `absent`."""
    cluster, wanted = invocation.cluster, options["object"]
    usual = decode(Kind, wanted["kind"])
    kinds = [usual, *(replace(usual, api_version=f"{usual.group}/{version}") for version in _VERSIONS if usual.group)]
    namespace = namespace_of(invocation) if wanted["namespace"] is None else wanted["namespace"]
    kind = next(filter(cluster.serves, kinds), None)
    found = unless_forbidden(lambda: cluster.get(Ref(kind, namespace, wanted["name"]))) if kind else None
    return {"object": None if isinstance(found, Forbidden) else found, "absent": found is None}
