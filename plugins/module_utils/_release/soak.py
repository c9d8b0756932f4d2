"""The soak: a release's checks go on after its promotion, and a failed measurement rolls it back.

The release has ended by then, so the way back is a rollback of its own, which stands for it in the run's result.
"""

from __future__ import annotations

from dataclasses import replace

from .._checks.runner import CheckFailed
from .._errors import NotServing, Refused
from .._input import request
from .._input.values import spelt_duration
from .._model.codec import encode
from .._model.documents import Json
from .._model.templates import same_version
from .._state import events
from .._state.record import ABORTED, ABORTING, FAILED, PROMOTED, Record, Soak
from . import analysis, finish, holds, last_look, results, rollback, versions
from .context import Context
from .judging import Judge, Judges, key_of
from .steps import NOTHING, PROMOTE, SOAK, WAIT, Remaining

_GO_ON = (request.RELEASE, request.RESUME, request.RETRY, request.PROMOTE_FULL)


def is_rolling_back(record: Record) -> bool:
    return record.undoes is not None and record.open and record.stage != ABORTING


def take_up_rollback(context: Context, command: str) -> Remaining | None:
    """For a repeat of the run whose soak has failed: it finishes the rollback, and never passes for a success."""
    record, run, version = context.record, context.request.run, context.request.version
    failed = record.undoes or (record.soaking if record.phase == FAILED else None)
    if failed is None or command not in _GO_ON or (version and versions.request_digest(version) != failed.request):
        return None
    if is_rolling_back(record) or record.soaking:
        return Remaining(WAIT if holds.paused(context) and command != request.RESUME else SOAK)
    if run.approve or context.wanted_id == failed.id:
        raise Refused(f"Release {failed.id} failed its soak, so there is nothing to go on with.", "aborted")
    return None


def take_up(context: Context, command: str, remaining: Remaining) -> Remaining:
    """For a run that has found nothing else to do."""
    record = context.record
    if remaining.then != NOTHING:
        return remaining
    if record.soaking is None:
        if command in _GO_ON:
            _require_not_left_running(context)
        return remaining
    if command == request.PROMOTE_FULL:
        context.transition(events.SoakEnded("the rest of the soak is skipped, as asked"))
    elif command in _GO_ON:
        analysis.require_soak_checks(context)  # a run that lacks a provider is refused
    elif command == request.ROLLBACK and record.phase == FAILED:
        _give_up(context)
    elif command == request.ABORT:
        context.invocation.warn(f"Release {record.id} is past its promotion. progressive.delivery.rollback goes back.")
    return Remaining(SOAK) if command in _GO_ON else remaining


def _require_not_left_running(context: Context) -> None:
    """After a rollback that has failed, a repeat of the release must not pass for a success either."""
    record, failed = context.record, context.record.undoes
    if failed and record.phase == ABORTED and record.reason != finish.REQUESTED[0] and _runs(context, failed):
        raise Refused(
            f"Release {failed.id} failed its soak and still runs, since its rollback failed too. "
            "Run progressive.delivery.rollback, or release another version.",
            CheckFailed.reason,
        )


def soak(context: Context) -> bool:
    """Judge the promoted pods for what is left of the soak. Returns whether a rollback is open, to be promoted."""
    return fails(context) and roll_back(context)


def fails(context: Context) -> bool:
    """Wait out the soak. Returns whether it has failed and the version still runs."""
    context.lease.check_not_replaced()
    if context.record.soaking and context.record.phase != FAILED:
        if context.cluster.check_mode:
            context.invocation.report(events.Notice(f"would soak for {spelt_duration(context.record.soak or 0)}"))
            return False
        _watch(context)
    return is_rolling_back(context.record) or _is_still_on(context)


def needs_rollback(context: Context, judges: Judges) -> bool:
    """One look of the watchdog at a soak, or at its rollback, that no run is looking after."""
    record = context.record
    if results.presence(context)["run"] != results.INTERRUPTED:
        return False
    if record.soaking and record.phase != FAILED:
        key = key_of(context)
        judges[key] = judges.get(key) or Judge(context)
        _look(context, judges[key])
    return is_rolling_back(record) or (record.phase == FAILED and _is_still_on(context))


def _watch(context: Context) -> None:
    record, judge = context.record, Judge(context, only_reads=False)
    left = _left(context)
    context.lease.save()
    context.lease.announce_pause(left)

    def pending() -> str | None:
        _look(context, judge)
        return (judge.summary() or "no sample yet") if record.soaking and record.phase != FAILED else None

    context.waiter.until("the soak", pending, max(left, 0) + context.request.run.wait_timeout, length=left)
    if record.phase == PROMOTED and (problem := last_look.problem_after_soak(context)):
        context.flush()
        raise NotServing(f"The soak is over, but {problem}. progressive.delivery.rollback goes back.")


def _look(context: Context, judge: Judge) -> None:
    """Ends the soak if it has failed or is over."""
    record = context.record
    if not _is_still_on(context):
        return
    if _left(context) <= 0:
        record.verdicts, doubts = judge.verdicts(record.verdicts), judge.doubts()
        for doubt in doubts:
            context.invocation.warn(f"In the soak of release {record.id}, {doubt}")
        judged = f": {summary}" if (summary := judge.summary()) else ", and nothing was watching when it ended"
        context.transition(events.SoakEnded(f"the soak is over{judged}"))
        return
    try:
        judge.look(context)
    except CheckFailed as failure:
        context.cluster.forget()
        if _is_still_on(context):  # what was measured may have been someone else's version
            context.transition(events.SoakFailed(failure.reason, f"After the promotion: {failure}"))
            context.flush()


def _left(context: Context) -> float:
    record = context.record
    return (record.soak or 0) - context.clock.age(record.soaking.began) if record.soaking else 0


def _is_still_on(context: Context) -> bool:
    """Ends the soak if the workload no longer has the template that was promoted."""
    if (soaking := context.record.soaking) is None:
        return False
    if _runs(context, soaking):
        return True
    context.lease.check(fresh=True)  # a later release is no outsider
    _end_early(context, f"someone has changed or deleted {context.workload.ref}")
    return False


def _runs(context: Context, soaked: Soak) -> bool:
    item = context.cluster.get(context.workload.ref)
    return bool(item and same_version(context.workload.version_in(item), soaked.template))


def _give_up(context: Context) -> None:
    """As after a release that only restarted the pods. Else every later run would try again."""
    _end_early(context, "it failed, but the version before is the same, so there is nothing to go back to")


def _end_early(context: Context, cause: str) -> None:
    message = f"the soak ends early: {cause}"
    context.invocation.warn(f"Release {context.record.id}: {message}.")
    context.transition(events.SoakEnded(message))


def roll_back(context: Context) -> bool:
    """With the settings of the failed release, since this task has no variables."""
    failed, asked = context.record, context.request
    run = replace(asked.run, command=request.ROLLBACK, hooks=tuple(failed.hooks))
    context.invocation.request = replace(asked, run=run, lasting=failed.lasting, notify=failed.notify)
    context.invocation.report(events.Notice(f"going back from release {failed.id}. {failed.message}"))
    try:
        opened = rollback.rollback(context).then == PROMOTE
    except Refused as refusal:
        advice = "Mend that, and run progressive.delivery.rollback."
        raise Refused(f"{failed.message} The new version still runs. {refusal} {advice}", failed.reason) from None
    if not opened and context.record.soaking:
        _give_up(context)
    return opened


def outcome(record: Record, result: Json) -> Json:
    """A run's result, where its record is by now that of the rollback."""
    if (failed := record.undoes) is None:
        return result
    told = {**result, "checks": failed.verdicts}
    if result["phase"] == PROMOTED:
        history = encode([entry for entry in record.history if entry.id in (failed.id, record.id)])
        message = f"{failed.failure} Release {record.id} rolled it back. {record.message}"
        ending = {"phase": ABORTED, "reason": CheckFailed.reason, "message": message, "history": history}
        return {**told, **ending, **failed.summary, "goes_back": False}
    phase = FAILED if result["phase"] == ABORTED else result["phase"]  # the version that failed is the one that runs
    return {**told, "phase": phase, "message": f"{failed.failure} Its rollback is not through. {result['message']}"}
