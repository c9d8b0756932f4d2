"""The new version, as the user gives it: images, a patch or manifests."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json, dig
from .._model.kinds import Ref
from .._model.templates import images, repository
from . import values
from .yaml_text import load_documents, plain

# An image reference, by the grammar that container runtimes use.
_NAME_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_TAG = r"\w[\w.-]{0,127}"
_REGISTRY = r"[A-Za-z0-9][A-Za-z0-9.-]*(?::\d+)?"
_REFERENCE = rf"(?:{_REGISTRY}/)?{_NAME_PART}(?:/{_NAME_PART})*(?::{_TAG})?(?:@sha\d+:[0-9a-f]{{64,}})?"
_ADVICE = "Write it like shop:v2, in lower case."


@dataclass(frozen=True)
class Version:
    """The parts apply in this order, so an image can override the one in a manifest."""

    manifests: list[Json] | None = None
    image: str | list[str] | dict[str, str] | None = None
    patch: Json | None = None
    template: Json | None = None  # a whole pod template from the record, for `undo`


def parse_version(options: Json) -> Version | None:
    version = Version(
        manifests=values.optional(parse_manifests, options, "definition"),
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
        and (dig(manifest, "metadata", "namespace") in (None, "", ref.namespace) or not ref.namespace)
    )


def manifest_of(manifests: list[Json], ref: Ref) -> Json | None:
    found = [manifest for manifest in manifests if describes(manifest, ref)]
    if any(other != found[0] for other in found):
        raise InvalidInput(f"The manifests define {ref} more than once, in different ways. Keep one.")
    return found[0] if found else None


def refuse_near_miss(manifests: list[Json], ref: Ref) -> None:
    """A slip in a document's heading would leave it out, and the rest would be released without it."""
    for manifest in manifests if manifest_of(manifests, ref) is None else ():
        if (
            difflib.get_close_matches(manifest["kind"].lower(), [ref.kind.name.lower()], cutoff=0.8)
            and "." not in str(manifest.get("apiVersion"))  # a custom resource may be called anything
            and str(dig(manifest, "metadata", "name", default=ref.name)).strip().lower() == ref.name
            and dig(manifest, "metadata", "namespace") in (None, "", ref.namespace)
        ):
            raise InvalidInput(
                f"{title(manifest)} seems meant for {ref}, and Kubernetes would not take it. Write "
                f"`apiVersion: {ref.kind.api_version}, kind: {ref.kind.name}, metadata: {{name: {ref.name}}}`."
            )


def refuse_bad_images(template: Json, running: Json) -> None:
    """The API server takes any text as an image, such as a placeholder that was never filled in."""
    for name, image in images(template).items():
        if image != images(running).get(name) and not re.fullmatch(_REFERENCE, str(image), re.ASCII):
            raise InvalidInput(f"The container {name} has {values.shown(image)}, which is not an image. {_ADVICE}")


def title(manifest: Json) -> str:
    namespace, name = dig(manifest, "metadata", "namespace"), dig(manifest, "metadata", "name")
    return f"{manifest['kind']} {namespace}/{name}" if namespace else f"{manifest['kind']} {name}"


def _image(value: Any, what: str) -> str:
    """A tag alone passes, for `with_images` to say what it should have been."""
    image = values.text(value, what)
    if scheme := re.match(r"\w+://", image):
        raise InvalidInput(f"{what}: an image is not a URL. Leave out {scheme[0]}.")
    if not re.fullmatch(f"{_REFERENCE}|{_TAG}", image, re.ASCII):
        raise InvalidInput(f"{what}: {values.shown(value)} is not an image. {_ADVICE}")
    return image


def _images(value: Any, what: str) -> str | list[str] | dict[str, str]:
    value = values.structured(value, what)
    if isinstance(value, list) or (isinstance(value, str) and "," in value):
        return _image_list(value, what)
    if not isinstance(value, dict):
        return _image(value, what)
    if not value:
        raise InvalidInput(f"{what}: the map is empty. Give an image for at least one container.")
    return {values.object_name(name, what): _image(image, f"{what}: {name}") for name, image in value.items()}


def _image_list(value: Any, what: str) -> list[str]:
    listed = list(dict.fromkeys(_image(entry, what) for entry in values.listed(value, what)))
    repositories = list(map(repository, listed))
    if twice := [name for name in repositories if repositories.count(name) > 1]:
        raise InvalidInput(f"{what}: the list has two images of {twice[0]}. Keep one, or give a map by container.")
    if not listed:
        raise InvalidInput(f"{what}: the list is empty. Give at least one image.")
    return listed


def _patch(value: Any, what: str) -> Json:
    patch = values.mapping(value, what)
    if not patch or patch.keys() - {"metadata", "spec"} or dig(patch, "spec", "template") is not None:
        raise InvalidInput(f"{what}: it patches the pod template, so it starts like {{spec: {{containers: [...]}}}}.")
    return patch


def parse_manifests(value: Any, what: str) -> list[Json]:
    manifests: list[Json] = plain(_flatten(value, what), what)  # the limits are for all its parts together
    if not manifests:
        raise InvalidInput(f"{what}: there is no manifest in it.")
    return manifests


def _flatten(value: Any, what: str, parsed: bool = False) -> Iterator[Json]:
    if isinstance(value, str) and not parsed:
        yield from _flatten(load_documents(value, what, manifests=True), what, parsed=True)
    elif isinstance(value, list):
        for item in filter(None, value):
            yield from _flatten(item, what, parsed)
    elif not isinstance(value, dict) or not isinstance(value.get("kind"), str):
        raise InvalidInput(f"{what}: found a document with no `kind`. Give Kubernetes manifests; a file goes in src.")
    elif value["kind"].endswith("List") and "items" in value:
        yield from _flatten(value["items"] or [], what, parsed=True)
    else:
        yield value
