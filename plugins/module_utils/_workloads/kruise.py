"""What OpenKruise's workload kinds share."""

from __future__ import annotations

from .._model.documents import Json
from .._model.kinds import Kind
from .._model.strategic import patched
from .in_place import InPlace

ALPHA = "apps.kruise.io/v1alpha1"
BETA = "apps.kruise.io/v1beta1"


def versions(name: str) -> tuple[Kind, ...]:
    return tuple(Kind(api_version, name, f"{name.lower()}s") for api_version in (BETA, ALPHA))


class Kruise(InPlace):
    def accepted_template(self, item: Json, template: Json, patch: Json | None) -> Json:
        """The API server takes no strategic-merge patch for a custom resource."""
        return super().accepted_template(item, patched(template, patch) if patch else template, None)
