"""The new version, as the user gives it: images, a patch or manifests."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json, dig
from .._model.kinds import Ref
from . import values
from .yaml_text import load_documents


@dataclass(frozen=True)
class Version:
    """The parts apply in this order, so an image can override the one in a manifest."""

    manifests: list[Json] | None = None
    image: str | dict[str, str] | None = None
    patch: Json | None = None
    template: Json | None = None  # a whole pod template from the record, for `undo`


def parse_version(options: Json) -> Version | None:
    version = Version(
        manifests=values.optional(_manifests, options, "definition"),
        image=values.optional(_images, options, "image"),
        patch=values.optional(_patch, options, "patch"),
    )
    return None if version == Version() else version


def describes(manifest: Json, ref: Ref) -> bool:
    """A manifest with no namespace is for whichever namespace it is applied to."""
    return (
        manifest["kind"] == ref.kind.name
        and str(manifest.get("apiVersion", ref.kind.api_version)).rpartition("/")[0] == ref.kind.group
        and dig(manifest, "metadata", "name") == ref.name
        and dig(manifest, "metadata", "namespace") in (None, "", ref.namespace)
    )


def manifest_of(manifests: list[Json], ref: Ref) -> Json | None:
    found = [manifest for manifest in manifests if describes(manifest, ref)]
    if any(other != found[0] for other in found):
        raise InvalidInput(f"The manifests define {ref} more than once, in different ways. Keep one.")
    return found[0] if found else None


def title(manifest: Json) -> str:
    namespace, name = dig(manifest, "metadata", "namespace"), dig(manifest, "metadata", "name")
    return f"{manifest['kind']} {namespace}/{name}" if namespace else f"{manifest['kind']} {name}"


def _image(value: Any, what: str) -> str:
    image = values.text(value, what)
    if not re.fullmatch(r"[A-Za-z0-9][\w.:/@+-]*(?<![:/@])", image, re.ASCII):
        raise InvalidInput(f"{what}: {values.shown(value)} is not an image. Write it like shop:v2.")
    return image


def _images(value: Any, what: str) -> str | dict[str, str]:
    value = values.structured(value, what)
    if not isinstance(value, dict):
        return _image(value, what)
    if not value:
        raise InvalidInput(f"{what}: the map is empty. Give an image for at least one container.")
    return {values.object_name(name, what): _image(image, f"{what}: {name}") for name, image in value.items()}


def _patch(value: Any, what: str) -> Json:
    patch = values.mapping(value, what)
    if not patch or patch.keys() - {"metadata", "spec"} or dig(patch, "spec", "template") is not None:
        raise InvalidInput(f"{what}: it patches the pod template, so it starts like {{spec: {{containers: [...]}}}}.")
    return patch


def _manifests(value: Any, what: str) -> list[Json]:
    manifests = _flatten(value, what)
    if not manifests:
        raise InvalidInput(f"{what}: there is no manifest in it.")
    return manifests


def _flatten(value: Any, what: str, parsed: bool = False) -> list[Json]:
    if isinstance(value, str) and not parsed:
        return _flatten(load_documents(value, what), what, parsed=True)
    if isinstance(value, list):
        return [manifest for item in value if item for manifest in _flatten(item, what, parsed)]
    if not isinstance(value, dict) or not isinstance(value.get("kind"), str):
        raise InvalidInput(f"{what}: found a document with no `kind`. Give Kubernetes manifests; a file goes in src.")
    if value["kind"].endswith("List") and "items" in value:
        return _flatten(value["items"] or [], what, parsed=True)
    return [value]
