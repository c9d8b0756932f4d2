"""Which of a resource's variables a run takes, and whether the cluster has what they need."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...module_utils._errors import Refused
from ...module_utils._input import request, values
from ...module_utils._model.codec import encode
from ...module_utils._model.documents import Json, dig
from ...module_utils._model.kinds import DEPLOYMENT, SERVICE, Kind
from .translate import Untranslatable, translate
from .translation import Translation

ReadObject = Callable[[Json], Json]  # from the option `object` of rollout_object to its result
_RELEASE_THE_FILE = (request.RELEASE, request.PROMOTE_FULL)
_TAKE_ITS_PLAN = (*_RELEASE_THE_FILE, request.UNDO)
_RUN_ITS_CHECKS = (*_TAKE_ITS_PLAN, request.RESUME, request.RETRY)
_ADOPT = "adopt"
_OF_EVERY_RUN = ("namespace", "name", "providers", "notify", "wait_timeout", "settle", "on_failure")


def options_for_run(source: Any, defaults: Any, own: Json, command: str, read: ReadObject) -> tuple[Json, list[str]]:
    """Also the warnings. `own` has the run's options, as its first task takes them."""
    everywhere = str(own.get("namespace")).strip() == request.EVERY_NAMESPACE
    namespace = None if everywhere else values.optional(values.object_name, own, "namespace")
    cluster = _Cluster(read)
    try:
        result = translate(source, defaults, namespace, str(own.get("name") or ""), cluster.fetch)
    except Untranslatable as problem:
        if command == _ADOPT:
            return _to_adopt(problem.partial), [f"Afterwards, {problem}"]
        options = _as_options(problem.partial)
        if command in _RUN_ITS_CHECKS or "name" not in options:
            raise
        return _only(options, "namespace", "name"), [f"This run takes only the workload's name from {problem}"]
    if command == _ADOPT:
        return _to_adopt(result), []
    options = _as_options(result)
    # A run that names a release or approves a step goes on by the recorded plan.
    if command not in _TAKE_ITS_PLAN or not all(values.unset(own.get(name)) for name in ("id", "approve")):
        if command == request.ROLLBACK:  # which opens a release of its own
            return _only(options, *_OF_EVERY_RUN, "services", "routes", "ignore"), []
        return _only(options, *_OF_EVERY_RUN), []
    _require_objects(result, cluster, own)
    if result.version and command in _RELEASE_THE_FILE and values.unset(own.get("src")):
        options["definition"] = result.version
    return options, [*result.ledger.notes, *_surprises(result, own, command)]


class _Cluster:
    def __init__(self, read: ReadObject) -> None:
        self._read = read
        self._answers: dict[tuple[Kind, str | None, str], Json] = {}

    def fetch(self, kind: Kind, namespace: str | None, name: str) -> Json | None:
        found: Json | None = self._answer(kind, namespace, name)["object"]
        return found

    def lacks(self, kind: Kind, namespace: str | None, name: str) -> bool:
        return bool(self._answer(kind, namespace, name)["absent"])

    def _answer(self, kind: Kind, namespace: str | None, name: str) -> Json:
        if (key := (kind, namespace, name)) not in self._answers:
            self._answers[key] = self._read({"kind": encode(kind), "namespace": namespace, "name": name})
        return self._answers[key]


def _as_options(result: Translation) -> Json:
    return {"name" if name == "workload" else name: value for name, value in result.variables.items()}


def _to_adopt(result: Translation) -> Json:
    """The resource itself, as kubectl spells it."""
    group = result.resource["apiVersion"].partition("/")[0]
    kind = "canary" if result.resource["kind"] == "Canary" else f"rollouts.{group}"
    return {"namespace": result.namespace, "name": f"{kind}/{result.name}"}


def _only(options: Json, *names: str) -> Json:
    return {name: options[name] for name in names if name in options}


def _require_objects(result: Translation, cluster: _Cluster, own: Json) -> None:
    """The run's own routes or Services take the place of the file's."""
    replaced_by = {SERVICE: "services", DEPLOYMENT: ""}
    needs = [(kind, name) for kind, name in result.needs if values.unset(own.get(replaced_by.get(kind, "routes")))]
    if absent := [f"{kind.name} {name}" for kind, name in needs if cluster.lacks(kind, result.namespace, name)]:
        raise Refused(
            f"{result.title} needs ordinary objects in place of its controller, and the cluster has no "
            f"{', '.join(absent)}. If that controller runs the application, run progressive.delivery.adopt. "
            "Otherwise run progressive.delivery.convert, and apply its manifests.yml.",
            "not_found",
        )


def _surprises(result: Translation, own: Json, command: str) -> Iterator[str]:
    steps, name = result.variables["steps"], result.variables["workload"].partition("/")[2]
    if not values.unset(own.get("steps")) and any(dig(step, "checks") for step in steps):
        yield f"rollout_steps replaces the steps of {result.title}, and with them the checks that they have."
    holds_it = any(
        dig(each, "metadata", "name") == name and dig(each, "spec", "template") for each in result.library.documents
    )
    names_none = all(values.unset(own.get(option)) for option in ("image", "patch", "src", "definition"))
    if command in _RELEASE_THE_FILE and holds_it and names_none and not result.version:
        yield "The workload's manifest in rollout_resource is not released. For that, name the file in rollout_src too."
