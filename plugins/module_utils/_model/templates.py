"""Pod templates: their containers, their images, and when two are the same version."""

from __future__ import annotations

from .._errors import InvalidInput
from .documents import Json, clone, dig, put
from .selectors import Labels

# `kubectl rollout restart` sets this. It replaces pods but is not another version.
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def containers(template: Json) -> list[Json]:
    return [*dig(template, "spec", "containers", default=[]), *dig(template, "spec", "initContainers", default=[])]


def images(template: Json) -> dict[str, str]:
    return {container["name"]: container.get("image", "") for container in containers(template)}


def labels_of(document: Json) -> Labels:
    return dict(dig(document, "metadata", "labels", default={}))


def annotations_of(document: Json) -> Labels:
    return dict(dig(document, "metadata", "annotations", default={}))


def drains(template: Json) -> bool:
    return any(dig(container, "lifecycle", "preStop") for container in containers(template))


def with_restart_mark(template: Json, source: Json) -> Json:
    """`template` with the restart mark of `source`, or with none if that has none."""
    result = clone(template)
    annotations = {key: value for key, value in annotations_of(template).items() if key != _RESTARTED_AT}
    annotations.update({key: value for key, value in annotations_of(source).items() if key == _RESTARTED_AT})
    put(result, "metadata", "annotations", value=annotations)
    if not annotations:
        del result["metadata"]["annotations"]
    return result


def restarted(template: Json, time: str) -> Json:
    return with_restart_mark(template, {"metadata": {"annotations": {_RESTARTED_AT: time}}})


def same_version(one: Json, other: Json) -> bool:
    return with_restart_mark(one, {}) == with_restart_mark(other, {})


def repository(image: str) -> str:
    """An image without its tag and digest, and with Docker Hub's defaults taken off."""
    path, slash, last = image.partition("@")[0].rpartition("/")
    name = path + slash + last.partition(":")[0]
    return name.removeprefix("index.").removeprefix("docker.io/").removeprefix("library/")


def with_images(template: Json, wanted: str | dict[str, str]) -> Json:
    result = clone(template)
    by_name = {container["name"]: container for container in containers(result)}
    for name, image in (_by_container(result, wanted) if isinstance(wanted, str) else wanted).items():
        if name not in by_name:
            raise InvalidInput(f"image: there is no container {name!r}. The containers are: {', '.join(by_name)}.")
        by_name[name]["image"] = image
    return result


def _by_container(template: Json, image: str) -> dict[str, str]:
    current = images(template)
    names = [name for name, old in current.items() if repository(old) == repository(image)]
    main = dig(template, "spec", "containers")
    if not names and len(main) > 1:
        raise InvalidInput(
            f"image: no container runs {repository(image)}, and there are several ({', '.join(current)}). "
            f"Give a map by container, such as {{{main[0]['name']}: {image}}}."
        )
    return dict.fromkeys(names or [main[0]["name"]], image)
