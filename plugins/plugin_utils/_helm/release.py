"""`rollout_helm`: the chart is rendered before the release, and Helm learns of the version after it."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import asdict, replace

from ...module_utils._cluster import credentials
from ...module_utils._commands import rollout_begin
from ...module_utils._commands.module import Module
from ...module_utils._errors import InvalidInput, Refused, RolloutError, UpgradeFailed
from ...module_utils._input import request, values
from ...module_utils._input.helm import HelmOptions, parse_helm
from ...module_utils._input.version import parse_manifests
from ...module_utils._input.yaml_text import load_documents, text_of
from ...module_utils._model.documents import Json, dig, merged
from ...module_utils._model.findings import UNSTABLE_CHART
from ...module_utils._release.steps import NOTHING, PROMOTE, SOAK
from .. import _files
from .._local import run_here, within
from .._programs import ProgramFailed
from . import preflight
from .client import Helm, Upgrade

_RENDERING = (request.RELEASE, request.PROMOTE_FULL, request.RESUME, request.RETRY)
_RIVALS = ("image", "patch", "src", "definition")

# Finds a file or, if told so, a folder on the controller.
Find = Callable[..., str]


def prepare(given: object, options: Json, environment: Json, find: Find, is_local: bool) -> Json:
    """Put the chart's manifests among the options. Returns what `upgrade` needs, which may be secret."""
    renders = options.get("command") in _RENDERING
    asked = parse_helm(given, needs_chart=renders)
    options["upgrade"] = {"release": asked.release}
    if not renders:
        return {}
    if not is_local:
        raise InvalidInput("rollout_helm runs Helm on the controller. Use a local connection, and its own Python.")
    _refuse_rivals(options)
    files = [find(each, "helm: values") if isinstance(each, str) else None for each in asked.values]
    texts = [
        _read(path) if path else json.dumps(each, ensure_ascii=False)
        for path, each in zip(files, asked.values, strict=True)
    ]
    upgrade = Upgrade(asked.release, _chart(asked, find), asked.version, texts, asked.reuse_values)
    parsed = request.parse_request({name: options.get(name) for name in ("wait_timeout", "ignore", "reason")})
    with within(environment):
        helm = Helm(options, parsed.run.wait_timeout)
        rendered = _render(helm, upgrade)
        if not upgrade.chart.startswith("/"):  # the repository may get a newer chart meanwhile
            upgrade = replace(upgrade, version=rendered["chart"]["metadata"]["version"])
        findings = preflight.findings(rendered, _render(helm, upgrade), _deployed(helm, asked.release), helm.namespace)
    preflight.judge(asked.release, findings, parsed.scope.ignore)
    is_unstable = UNSTABLE_CHART in findings
    if not is_unstable or values.unset(dig(options, "id")):  # else it could never be that release's version again
        options["definition"] = _manifests(rendered, helm.namespace)
    options["upgrade"].update(chart=upgrade.chart, version=upgrade.version, values=files, reuse=asked.reuse_values)
    connection = {name: options.get(name) for name in (*credentials.OPTIONS, "namespace", "wait_timeout")}
    return {
        **{"upgrade": asdict(upgrade), "options": connection, "environment": environment},
        **{"patience": parsed.run.wait_timeout, "is_unstable": is_unstable, "ignored": [*findings]},
    }


def is_due(plan: Json) -> bool:
    """The run has ended well, and has not rolled a soak back."""
    if plan.get("errors"):
        return False
    return bool(plan["then"] == NOTHING or (plan["then"] in (PROMOTE, SOAK) and not plan["release"]["goes_back"]))


def upgrade(prepared: Json, plan: Json, session: Json) -> int | None:
    """Returns the new revision, or None if Helm has this version already."""
    wanted, has_promoted = Upgrade(**prepared["upgrade"]), bool(plan["id"])
    try:
        with within(prepared["environment"]):
            helm = Helm(prepared["options"], prepared["patience"])
            rendered = helm.render(wanted)
            if _is_deployed(rendered, helm.deployed(wanted.release)):
                return None
            if plan["outside_window"]:
                raise RolloutError(plan["outside_window"])
            if not (has_promoted and prepared["is_unstable"]):
                _require_nothing_to_roll(prepared, _manifests(rendered, helm.namespace), session)
            return int(helm.upgrade(wanted)["version"])
    except RolloutError as error:
        state = "The workloads are promoted, but " if has_promoted else ""
        cause = str(error).rstrip(".")
        raise UpgradeFailed(f"{state}Helm has not been upgraded: {cause}. Mend that, and run release again.") from None


def _refuse_rivals(options: Json) -> None:
    if given := [name for name in _RIVALS if not values.unset(options.get(name))]:
        raise InvalidInput(f"Helm's upgrade would undo rollout_{given[0]}. Unset it, and change the chart's values.")
    if str(options.get("workloads") or request.CHANGED).strip().lower() != request.CHANGED:
        raise InvalidInput("rollout_helm releases every workload that the chart changes. Unset rollout_workloads.")
    if "apply" in options["hooks"]:
        raise InvalidInput("With rollout_helm the release writes the workloads itself. Take the apply hook out.")


def _read(path: str) -> str:
    text = text_of(_files.read_bytes(path, "helm: values"), f"helm: values: {path}").lstrip("\ufeff")
    if not all(isinstance(each, dict) for each in filter(None, load_documents(text, f"helm: values: {path}"))):
        raise InvalidInput(f"helm: values: {path} is not a map. If it is encrypted, give its content as a variable.")
    return text


def _chart(asked: HelmOptions, find: Find) -> str:
    """A path is made absolute. Anything else is for Helm to look up."""
    try:
        return find(asked.chart, "helm: chart", or_folder=True)
    except InvalidInput:
        if asked.chart.startswith((".", "/", "~")):
            raise
        return asked.chart


def _render(helm: Helm, wanted: Upgrade) -> Json:
    try:
        rendered = helm.render(wanted)
    except ProgramFailed as failure:
        if "has no deployed releases" in str(failure):
            advice = "Check its name and rollout_namespace. A first version is for `helm install`."
            raise Refused(f"Helm has no release {wanted.release} in {helm.namespace}. {advice}", "not_found") from None
        raise InvalidInput(f"Helm cannot render the chart: {failure}") from None
    found = rendered["chart"]["metadata"]["version"]
    if wanted.chart.startswith("/") and wanted.version not in ("", found):  # Helm itself would ignore it
        raise InvalidInput(f"helm: the chart {wanted.chart} has the version {found}. Correct `version`, or unset it.")
    return rendered


def _deployed(helm: Helm, release: str) -> Json:
    try:
        return helm.deployed(release)
    except ProgramFailed as failure:
        raise InvalidInput(f"Helm cannot read its release {release}: {failure}") from None


def _manifests(rendered: Json, namespace: str) -> list[Json]:
    """With the marks that Helm adds as it applies them, and without which it would not adopt what we create."""
    marks = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": rendered["name"], "meta.helm.sh/release-namespace": namespace},
    }
    manifests = parse_manifests(rendered["manifest"], "helm")
    return [{**manifest, "metadata": merged(manifest.get("metadata"), marks)} for manifest in manifests]


def _is_deployed(rendered: Json, deployed: Json) -> bool:
    same = all((rendered.get(key) or None) == (deployed.get(key) or None) for key in ("manifest", "config"))
    is_current = deployed["version"] == rendered["chart"]["metadata"]["version"]
    return same and is_current and dig(deployed, "info", "status") == "deployed"


def _require_nothing_to_roll(prepared: Json, manifests: list[Json], session: Json) -> None:
    """The chart, its values or the workloads may have changed since the release began."""
    options = {**prepared["options"], "workloads": request.CHANGED, "definition": manifests}
    found = run_here(Module(rollout_begin.unreleased, {}), options, session, {}, True, lambda _event: None)
    if found.get("failed"):
        raise RolloutError(found["msg"])
    if found["workloads"]:
        raise RolloutError(f"that would roll {' and '.join(found['workloads'])} with no steps or checks")
