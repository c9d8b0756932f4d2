"""The rollout_conclude module: a run's result, however the run went."""

from __future__ import annotations

from .._errors import ClaimLost, Held, NotServing, RolloutError, UpgradeFailed
from .._groups.results import as_rolled_back, overall
from .._input import request
from .._model.documents import Json, dig
from .._release import notify, results, soak
from .._release.context import Context
from .._release.steps import ABORT, NOTHING, PREPARE
from .._release.summary import blank
from .._state.events import Failed
from .._state.invocation import Invocation
from .._state.record import ABORTED, ABORTING, FAILED, KEPT, PROGRESSING, PROMOTED, REFUSED, UNCHANGED, WAITING
from .members import read_group
from .next_command import next_command, upgrade_command
from .overview import history_table, overview

_VERDICT = ("phase", "reason", "message")


def run(invocation: Invocation, options: Json) -> Json:
    plan, command = options["plan"], options["command"]
    if "conclusion" in plan and not plan.get("errors"):  # a command that makes no release
        return {**plan["conclusion"], "result": plan["conclusion"]["releases"][0]}
    if "releases" in plan and not plan.get("errors"):  # status, history and watchdog, which may cover many
        everywhere = invocation.request.target.namespace == request.EVERY_NAMESPACE
        only_aborts = plan.get("to_finish") and not plan["releases"]  # each has a result of its own
        if command == request.HISTORY:
            summary = history_table(plan["releases"])
        else:
            summary = "" if only_aborts else overview(plan["releases"], invocation.clock, everywhere)
        return {"releases": plan["releases"], "summary": summary, "unsuccessful": False}
    if not plan.get("release") or plan["then"] == PREPARE:
        return unreadable(options, "")
    group = read_group(invocation)
    errors = [error for error in plan.get("errors", []) if error.get("reason") not in Held.REASONS]
    records = [member.record for member in group.members]
    for member in group.members:
        if errors and member.record.open and member.record.phase != KEPT and member.record.claim.run == invocation.run:
            member.transition(Failed(*results.cause(errors)))
    own = as_rolled_back(group.ask(group.members, lambda member: _result(member, plan, command, errors)), records)
    releases = [*own, *plan["others"]]
    result = overall(releases) if group.membership or plan["others"] else own[0]
    record = next((each for each in records if each.inconclusive), group.active[0].record)
    shut = record.inconclusive or (record.gate if record.gate not in record.approved else 0)
    gate = record.steps[shut - 1].name if shut else None
    unsuccessful = bool(errors) or _fell_short(group.first, plan, command, result)
    rolls_back = record.rollback is not None and record.stage != ABORTING
    conclusion = {**_conclusion(options, result, unsuccessful, gate, group.open, rolls_back), "releases": releases}
    helm = group.membership.helm if group.membership else None
    if helm and result["phase"] == PROMOTED and not plan.get("upgraded") and command != request.WATCH:
        conclusion["next"] = upgrade_command(helm, result["namespace"], options)
        conclusion["summary"] += f"\nHelm has yet to learn of it. Next: {conclusion['next']}"
    if result["phase"] == WAITING and (missing := plan.get("missing")):
        conclusion["summary"] += f"\nAdd this run's {' and '.join(missing)}: what may be secret is never printed."
    if result["phase"] == WAITING and plan["lacking"]:
        conclusion["summary"] += f"\nAdd the {' and '.join(plan['lacking'])} that the release began with."
    at_work = record.claim.run == invocation.run or (command == request.PAUSE and plan.get("changed"))
    if plan["id"] and at_work and command != request.WATCH:
        event = notify.WAIT if result["phase"] == WAITING else notify.END
        notify.send(group.first, event, result, plan["audience"], conclusion["next"])
    return conclusion


def unreadable(options: Json, problem: str | RolloutError) -> Json:
    """The result from what the run already knows, because it was refused or the cluster cannot be read."""
    errors = [*dig(options, "plan", "errors", default=[]), *([{"msg": str(problem)}] if problem else [])]
    unopened = dig(options, "plan", "then") == PREPARE
    known = None if unopened else dig(options, "plan", "release")
    result = dict(known or blank(str(options.get("namespace") or ""), str(options.get("name") or "")))
    reason, message = results.cause(errors if known else errors[:1])
    refused = not known and (unopened or errors[0].get("refused"))
    result.update(phase=REFUSED if refused else FAILED, reason=reason, message=message)
    return _conclusion(options, result, True, None, is_open=bool(result["id"]))


def _result(context: Context, plan: Json, command: str, errors: list[Json]) -> Json:
    record = context.record
    result = results.status(context) if command == request.WATCH else results.describe(context)
    for failure in result["failures"]:
        failure["logs"] = dig(plan, "logs", failure["name"], default=[])
    if plan["then"] == NOTHING:
        message = "Nothing to release." if plan.get("changed") else "Nothing to do."
        result.update(phase=UNCHANGED, reason="", message=message, failures=[])
    elif context.invocation.run in record.claim.replaced and errors:
        result.update(reason=ClaimLost.reason, message=results.cause(errors[-1:])[1])
    elif errors and record.phase not in (ABORTED, KEPT) and record.reason != NotServing.reason:
        result["reason"], result["message"] = results.cause(errors)
    elif command == request.ABORT and record.phase == PROMOTED:
        result["message"] += " It was too late to abort; progressive.delivery.undo goes back."
    if errors and plan["soaks"] and record.phase == PROMOTED and not record.undoes:
        # As `promoted` it would run the post_promote hook, which is for a soak that has passed.
        cut_short = "" if result["reason"] == NotServing.reason else " This run did not finish its soak."
        result.update(phase=FAILED, message=f"{record.message}{cut_short} {result['message']}")
    if errors and errors[-1].get("reason") == UpgradeFailed.reason:
        result.update(phase=FAILED, reason=UpgradeFailed.reason, message=errors[-1]["msg"])
    elif plan["then"] == NOTHING and plan.get("revision"):
        result["message"] = "No workload had to change, and Helm has applied the rest of the chart."
    if plan["then"] != NOTHING and command != request.ABORT:
        result = soak.outcome(record, result)
    if context.cluster.check_mode and not errors and command != request.WATCH:
        message = f"Check mode. A real run would end as {result['phase']}."
        result.update(phase=UNCHANGED, reason="check_mode", message=message, history=[], ended="")
    return result


def _fell_short(context: Context, plan: Json, command: str, result: Json) -> bool:
    """With no task failed: whether the outcome is other than what was asked for."""
    if result["phase"] == WAITING:
        return plan["on_wait"] == "fail" and command != request.PAUSE
    if command == request.WATCH:
        return result["phase"] not in (PROMOTED, UNCHANGED) or result["run"] == results.INTERRUPTED
    if plan["soaks"] and result["phase"] in (ABORTED, FAILED):
        return True
    asked_to_abort = command == request.ABORT or (command == request.ROLLBACK and context.record.rollback is None)
    return plan["then"] == ABORT and not asked_to_abort


def _conclusion(
    options: Json, result: Json, unsuccessful: bool, gate: str | None, is_open: bool, rolls_back: bool = False
) -> Json:
    """A run that stops early says what to run next."""
    summary, command = f"{result['phase']}: {result['message']}", ""
    playbook = {WAITING: "release", PROGRESSING: "release", KEPT: "abort", FAILED: "abort"}.get(result["phase"])
    if playbook and is_open and result["reason"] != ClaimLost.reason:
        playbook = request.RESUME if result["reason"] == Held.PAUSED else playbook
        playbook = request.ROLLBACK if rolls_back else playbook  # an abort would return to the bad version
        awaited = result["reason"] in ("approval", Held.INCONCLUSIVE)
        approve = (gate if gate.isalnum() else result["step"]) if gate and awaited else None
        command = next_command(playbook, result, options, dig(options, "plan", "carried", default=[]), approve)
        summary += f"\nNext: {command}"
    releases = [{**each, **{key: result[key] for key in _VERDICT}} for each in result.get("members", [result])]
    return {"releases": releases, "result": result, "summary": summary, "next": command, "unsuccessful": unsuccessful}
