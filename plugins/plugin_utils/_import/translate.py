"""From the documents of a file to our variables, which the ordinary parser then has to accept."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...module_utils._checks.providers.channels import FORMATS
from ...module_utils._checks.providers.registry import parse_channel, parse_providers
from ...module_utils._checks.registry import parse_checks
from ...module_utils._errors import InvalidInput
from ...module_utils._input import values
from ...module_utils._input.request import RELEASE, parse_request
from ...module_utils._input.version import parse_manifests
from ...module_utils._model import argo
from ...module_utils._model.documents import Json, dig
from ...module_utils._model.kinds import Kind
from ...module_utils._primary.settings import parse_primary
from . import kruise
from .argo import rollout
from .flagger import canary
from .library import Fetch, Library, is_a
from .translation import Translation

WHAT = "rollout_resource"
_TRANSLATORS: dict[Kind, Callable[[Translation], None]] = {
    argo.ROLLOUT: rollout.translate,
    canary.CANARY: canary.translate,
    kruise.ROLLOUT: kruise.translate,
}
_DEFAULTS = ("provider", "metrics_server", "region", "smi_version")
_MOST_PROBLEMS = 20


class Untranslatable(InvalidInput):
    """It still tells which workload the resource is about, which is all that an abort needs."""

    def __init__(self, message: str, partial: Translation) -> None:
        super().__init__(message)
        self.partial = partial


def translate(
    source: Any, defaults: Any = None, namespace: str | None = None, workload: str = "", fetch: Fetch | None = None
) -> Translation:
    """`source` is text or data. `namespace` wins over the file's, and `workload` chooses among several resources."""
    documents = parse_manifests(source, WHAT)
    resource, translator = _choose(documents, workload.rpartition("/")[2].strip().lower())
    own = values.optional(values.object_name, resource["metadata"], "namespace", f"{WHAT}: metadata")
    result = Translation(
        resource, Library(documents, own, namespace or own, fetch), namespace or own, _defaults(defaults)
    )
    result.set(namespace=result.namespace)
    try:
        translator(result)
    except (AttributeError, KeyError, TypeError):  # the objects beside the resource are read with no schema
        result.ledger.refuse("An object of the file is malformed. Try it with `kubectl apply --dry-run=server`.")
    result.set(providers=result.providers)
    if problems := result.ledger.problems() or _objections(result):
        more = [f"And {len(problems) - _MOST_PROBLEMS} more."] * (len(problems) > _MOST_PROBLEMS)
        lines = "".join(f"\n- {problem}" for problem in [*problems[:_MOST_PROBLEMS], *more])
        raise Untranslatable(f"{WHAT}: {result.title} cannot be run as it is.{lines}", result)
    return result


def _defaults(value: Any) -> Json:
    given = {} if values.unset(value) else values.mapping(value, f"{WHAT}_defaults", _DEFAULTS)
    texts = {key: values.text(text, f"{WHAT}_defaults: {key}") for key, text in given.items()}
    return {key: text if key == "metrics_server" else text.lower() for key, text in texts.items()}


def _choose(documents: list[Json], wanted: str) -> tuple[Json, Callable[[Translation], None]]:
    found = [(each, _TRANSLATORS[kind]) for each in documents for kind in _TRANSLATORS if is_a(each, kind)]
    if not found:
        kinds = ", ".join(
            dict.fromkeys(f"{each['kind']} ({each.get('apiVersion', 'no apiVersion')})" for each in documents)
        )
        known = ", ".join(f"{kind.name} ({kind.group})" for kind in _TRANSLATORS)
        raise InvalidInput(f"{WHAT}: it has none of these, spelt just so: {known}. It has: {kinds[:300]}.")
    for resource, _translator in found:
        values.object_name(dig(resource, "metadata", "name"), f"{WHAT}: the {resource['kind']}'s metadata.name")
    if len(found) > 1 and len(found := [each for each in found if wanted in _names(each[0])]) != 1:
        raise InvalidInput(f"{WHAT}: it has several resources. Choose one by its workload, with rollout_workload.")
    return found[0]


def _names(resource: Json) -> list[Any]:
    paths = (("targetRef",), ("workloadRef",), ("objectRef", "workloadRef"))
    return [resource["metadata"]["name"], *(dig(resource, "spec", *path, "name") for path in paths)]


def _objections(result: Translation) -> list[str]:
    try:
        options = {**result.variables, "name": result.variables.get("workload"), "command": RELEASE}
        request, entries = parse_request(options), result.stand_in_providers()
        parse_primary(request.primary)
        providers = parse_providers(entries)
        for name in (name for name, entry in entries.items() if entry.get("type") in FORMATS):
            parse_channel(entries[name], f"provider {name}")
        for step in request.plan.steps:
            parse_checks([*request.plan.checks, *step.checks], providers)
    except InvalidInput as problem:
        return [f"Its translation is refused: {problem}"]
    return []
