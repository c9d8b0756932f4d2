"""The arguments of an analysis, which Argo writes into every string of a metric.

What is not known until the release runs, a Secret's value or a version's hash, is written in as a mark. Whoever
understands a mark takes it out, and a metric that still has one is refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ....module_utils._checks.json_path import parse_path, values_at
from ....module_utils._errors import InvalidInput
from ....module_utils._model.documents import Json
from ..fields import Fields, text

MARK = "\ue000"
SECRET = re.compile(rf"{MARK}secret (?P<name>\S+) (?P<key>\S+?){MARK}")
_HASH = rf"{MARK}hash (?P<side>\w+){MARK}"
_TAG = re.compile(r"\{\{\s*(.*?)\s*\}\}")
_BY_HASH = re.compile(rf"""\b\w*pod_template_hash\s*(?P<not>!?)(?:=~|=|~)\s*(?P<quote>["']){_HASH}(?P=quote)""")
_BY_POD = re.compile(rf"""(?P<label>\b\w*pod\w*)\s*=~\s*(?P<quote>["'])[^"'|]*{_HASH}[^"'|]*(?P=quote)""")


def passed(arguments: list[Fields], rollout: Json, tags: dict[str, str]) -> dict[str, str]:
    """Those that the Rollout gives. `tags` has the side of each of an experiment's templates."""
    found = {}
    for argument in arguments:
        name, source = argument.text("name", required=True), argument.section("valueFrom")
        known = {f"templates.{template}.podTemplateHash": _hash(side) for template, side in tags.items()}
        with argument.blamed():
            value = argument.text("value")
            found[name] = substituted(value, known) if tags else value
        if side := source.choice("podTemplateHashValue", ("Stable", "Latest")):
            found[name] = _hash("stable" if side == "Stable" else "canary")
        if reference := source.section("fieldRef"):
            with reference.blamed():
                found[name] = _field(rollout, reference.text("fieldPath", required=True))
    return found


def declared(argument: Fields) -> str | None:
    """A template's own value for it."""
    if secret := argument.section("valueFrom").section("secretKeyRef"):
        return f"{MARK}secret {secret.name()} {secret.text('key', required=True)}{MARK}"
    return argument.text("value") if "value" in argument.given else None


def substituted(value: Any, known: dict[str, str]) -> Any:
    def fill(tag: re.Match[str]) -> str:
        if tag[1] not in known:
            raise InvalidInput(f"{{{{{tag[1]}}}}} has no value here. Known are: {', '.join(known) or 'none'}.")
        return known[tag[1]]

    return each_text(value, lambda item: _TAG.sub(fill, item))


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def by_pod_name(promql: str) -> str:
    """No pod has Argo's hash here, so a query on it picks that side's pods by name."""
    promql = _BY_HASH.sub(lambda found: f'pod{found["not"] or "="}~"${{{found["side"]}_pods}}"', promql)
    return _BY_POD.sub(lambda found: f'{found["label"]}=~"${{{found["side"]}_pods}}"', promql)


def refuse_marks(translated: Any) -> None:
    def look(item: str) -> str:
        if SECRET.search(item):
            raise InvalidInput("a Secret can give only a whole address, header, bearer token or login. Use it so.")
        if MARK in item or re.search(r"rollouts[-_]pod[-_]template[-_]hash", item):
            raise InvalidInput(
                "it needs podTemplateHashValue, and no pod has Argo's hash here. Only a PromQL matcher on it can be "
                "kept. Convert without it, then pick the pods by ${canary_pods}."
            )
        return item

    each_text(translated, look)


def _hash(side: str) -> str:
    return f"{MARK}hash {side}{MARK}"


def _field(rollout: Json, path: str) -> str:
    if path.startswith("status"):
        raise InvalidInput(f"nothing writes {path} here. Give the argument a value.")
    if path == "metadata.namespace" and "namespace" not in rollout["metadata"]:
        raise InvalidInput("the Rollout names no namespace. Set rollout_namespace.")
    found = values_at(rollout, parse_path(re.sub(r"\.(\d+)(?=\.|$)", r"[\1]", path), "fieldPath"))
    if found == [None] and re.match(r"metadata\.(labels|annotations)\[", path):
        return ""  # as in Kubernetes
    if len(found) != 1 or found[0] is None or isinstance(found[0], dict | list):
        raise InvalidInput(f"the Rollout has no single value at {path}.")
    return text(found[0], path)
