"""The rollout_conclude module: a run's result, however the run went."""

from __future__ import annotations

import shlex

from .._cluster.credentials import is_path
from .._errors import ClaimLost, RolloutError
from .._input import values
from .._model.documents import Json, dig
from .._state.call import Call
from .._state.record import ABORTED, FAILED, KEPT, PROMOTED, REFUSED, UNCHANGED, WAITING
from . import results
from .context import Rollout
from .overview import overview


def run(call: Call) -> Json:
    plan = call.options["plan"]
    errors = plan.get("errors", [])
    if "releases" in plan and not errors:  # status and watchdog, which may cover many
        return {"releases": plan["releases"], "summary": overview(plan["releases"]), "unsuccessful": False}
    if not plan.get("release"):
        return unreadable(call.options, "")
    rollout = Rollout(call)
    record = rollout.record
    if errors and record.open and record.phase != KEPT and record.claim.run == call.run:
        record.phase, record.reason, record.message = FAILED, *_cause(errors)
        rollout.release.note(FAILED, record.message)
    result = results.describe(rollout)
    if plan["then"] == "nothing":
        result.update(
            phase=UNCHANGED, reason="", message="Nothing to release." if plan.get("changed") else "Nothing to do."
        )
    elif call.run in record.claim.replaced and errors:
        result.update(reason=ClaimLost.reason, message=_cause(errors[-1:])[1])
    elif errors and record.phase not in (ABORTED, KEPT):
        result["reason"], result["message"] = _cause(errors)
    elif call.options["command"] == "abort" and record.phase == PROMOTED:
        result["message"] += " It was too late to abort; progressive.delivery.undo goes back."
    if call.cluster.rehearsing and not errors:
        result.update(
            phase=UNCHANGED, reason="check_mode", message=f"Check mode. A real run would end as {result['phase']}."
        )
    unasked_abort = plan["then"] == "abort" and call.options["command"] != "abort"
    gate = record.steps[record.gate - 1].name if record.gate else None
    conclusion = _conclusion(call.options, result, bool(errors) or unasked_abort, gate)
    if result["phase"] == WAITING and (record.hooks or record.checks or any(step.checks for step in record.steps)):
        conclusion["summary"] += (
            "\nAdd this release's rollout_providers and rollout_hooks, if any: they are not recorded."
        )
    return conclusion


def unreadable(options: Json, problem: str | RolloutError) -> Json:
    """The result from what the run already knows, because it was refused or the cluster cannot be read."""
    errors = [*dig(options, "plan", "errors", default=[]), *([{"msg": str(problem)}] if problem else [])]
    known = dig(options, "plan", "release")
    result = dict(known or results.blank(str(options.get("namespace") or ""), str(options.get("name") or "")))
    reason, message = _cause(errors if known else errors[:1])
    result.update(phase=FAILED if known or not errors[0].get("refused") else REFUSED, reason=reason, message=message)
    return _conclusion(options, result, True, None)


def _cause(errors: list[Json]) -> tuple[str, str]:
    messages = dict.fromkeys(str(error.get("msg") or "A task failed.") for error in errors)
    return errors[0].get("reason") or "task_failed", " Then: ".join(messages)[:8000]


def _conclusion(options: Json, result: Json, unsuccessful: bool, gate: str | None) -> Json:
    """A run that stops early says what to run next."""
    variables = {"namespace": result["namespace"], "workload": result["workload"], "id": result["id"]}
    variables.update({key: options[key] for key in ("context", "kubeconfig") if is_path(options.get(key))})
    if result["phase"] == WAITING and gate:
        variables["approve"] = gate if gate.isalnum() else result["step"]
    arguments = "".join(f" -e {shlex.quote(f'rollout_{k}={v}')}" for k, v in variables.items() if not values.unset(v))
    playbook = {WAITING: "release", KEPT: "abort", FAILED: "abort"}.get(result["phase"]) if result["id"] else None
    summary = f"{result['phase']}: {result['message']}"
    if playbook and result["reason"] != ClaimLost.reason:
        summary += f"\nNext: ansible-playbook progressive.delivery.{playbook}{arguments}"
    return {"releases": [result], "summary": summary, "unsuccessful": unsuccessful}
