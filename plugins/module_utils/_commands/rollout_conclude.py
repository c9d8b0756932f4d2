"""The rollout_conclude module: a run's result, however the run went."""

from __future__ import annotations

import shlex

from .._cluster.credentials import is_path
from .._errors import ClaimLost, NotServing, RolloutError
from .._input import values
from .._model.documents import Json, dig
from .._release import results
from .._state.events import Failed
from .._state.invocation import Invocation
from .._state.record import ABORTED, FAILED, KEPT, PROMOTED, REFUSED, UNCHANGED, WAITING
from .drivers import open_context
from .overview import overview


def run(invocation: Invocation, options: Json) -> Json:
    plan = options["plan"]
    errors = plan.get("errors", [])
    if "releases" in plan and not errors:  # status and watchdog, which may cover many
        return {
            "releases": plan["releases"],
            "summary": overview(plan["releases"], invocation.clock),
            "unsuccessful": False,
        }
    if not plan.get("release"):
        return unreadable(options, "")
    context = open_context(invocation)
    record = context.record
    if errors and record.open and record.phase != KEPT and record.claim.run == invocation.run:
        context.transition(Failed(*results.cause(errors)))
    result = results.describe(context)
    if plan["then"] == "nothing":
        result.update(
            phase=UNCHANGED, reason="", message="Nothing to release." if plan.get("changed") else "Nothing to do."
        )
    elif invocation.run in record.claim.replaced and errors:
        result.update(reason=ClaimLost.reason, message=results.cause(errors[-1:])[1])
    elif errors and record.phase not in (ABORTED, KEPT) and record.reason != NotServing.reason:
        result["reason"], result["message"] = results.cause(errors)
    elif options["command"] == "abort" and record.phase == PROMOTED:
        result["message"] += " It was too late to abort; progressive.delivery.undo goes back."
    if invocation.cluster.check_mode and not errors:
        result.update(
            phase=UNCHANGED, reason="check_mode", message=f"Check mode. A real run would end as {result['phase']}."
        )
    unasked_abort = plan["then"] == "abort" and options["command"] != "abort"
    gate = record.steps[record.gate - 1].name if record.gate else None
    conclusion = _conclusion(options, result, bool(errors) or unasked_abort, gate, record.open)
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
    reason, message = results.cause(errors if known else errors[:1])
    result.update(phase=FAILED if known or not errors[0].get("refused") else REFUSED, reason=reason, message=message)
    return _conclusion(options, result, True, None, is_open=bool(result["id"]))


def _conclusion(options: Json, result: Json, unsuccessful: bool, gate: str | None, is_open: bool) -> Json:
    """A run that stops early says what to run next."""
    variables = {"namespace": result["namespace"], "workload": result["workload"], "id": result["id"]}
    variables.update({key: options[key] for key in ("context", "kubeconfig") if is_path(options.get(key))})
    if result["phase"] == WAITING and gate:
        variables["approve"] = gate if gate.isalnum() else result["step"]
    arguments = "".join(f" -e {shlex.quote(f'rollout_{k}={v}')}" for k, v in variables.items() if not values.unset(v))
    playbook = {WAITING: "release", KEPT: "abort", FAILED: "abort"}.get(result["phase"]) if is_open else None
    summary = f"{result['phase']}: {result['message']}"
    if playbook and result["reason"] != ClaimLost.reason:
        summary += f"\nNext: ansible-playbook progressive.delivery.{playbook}{arguments}"
    return {"releases": [result], "summary": summary, "unsuccessful": unsuccessful}
