"""What a release refuses to do, whichever playbook asks.

The order is always: grow, ready, route, confirm, settle, shrink, delete. Each rule refuses a call that would break
it, and names the call to make first. `guarded` stands around every move.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from .._errors import ApiError, Held, OutOfOrder, Refused, ReleaseFailed, SideDown
from .._model.steps import BASELINE, Batch, Traffic
from .._state import decision, events
from .._state.record import ABORTED, ABORTING, PROMOTING, WAITING, Record
from .._workloads.base import Workload
from . import progress

if TYPE_CHECKING:
    from .context import Context

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_RESTARTS = 5


def guarded(
    move: Callable[Concatenate[Context, Arguments], Result],
) -> Callable[Concatenate[Context, Arguments], Result]:
    """Check the lease first, and act on a failure at once: the next task may never run.

    A release that is going forward is aborted, and its traffic shifted back. One that is ending already has its
    traffic taken off the side that failed, and the move starts again from what the cluster shows.
    """

    @functools.wraps(move)
    def run(context: Context, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        context.lease.check_not_replaced()
        restarts = 0
        while True:
            try:
                return move(context, *arguments, **keywords)
            except SideDown:
                context.traffic.shift_back()
                if (restarts := restarts + 1) > _MOST_RESTARTS:  # the sides keep failing in turn
                    raise
            except ReleaseFailed as failure:
                _abort_on(context, failure)
                raise
            except Held as hold:
                if context.lease.held and context.record.phase != WAITING:
                    context.transition(events.Held(hold.reason, str(hold)))
                raise

    return run


def record_abort(context: Context, reason: str, message: str) -> None:
    """An abort is recorded before anything else, so that no retried `release` can reverse it."""
    accept_ignored(context)
    if context.record.advancing and decision.is_too_late_to_abort(context):
        context.transition(events.Finalising(context.ref))
    if context.record.advancing:
        context.transition(events.Aborting(reason, message))
        context.on_abort()
    cluster = context.cluster
    # To take a release over is to write to its objects, which are read after that.
    cluster.while_reading(context.lease.save, cluster.reads_of(cluster.companions) if context.lease.held else ())


def accept_ignored(context: Context) -> None:
    """A risk that a later run accepts stays accepted for the rest of the release."""
    scope = context.record.scope
    if not set(context.request.scope.ignore) <= set(scope.ignore):
        scope.ignore = sorted({*scope.ignore, *context.request.scope.ignore})


def _abort_on(context: Context, failure: ReleaseFailed) -> None:
    if context.record.advancing:
        progress.report_step(context, "failed")
        try:
            record_abort(context, failure.reason, str(failure))
            context.traffic.shift_back()
        except (ApiError, Refused, ReleaseFailed, SideDown) as error:
            context.invocation.warn(f"The traffic could not be taken off the canary yet. {error}")


# A release that is ending never goes forward again.


def require_advancing(record: Record) -> None:
    if not record.advancing:
        going = "promoted" if record.promoted and not record.reason else "aborted"
        raise Refused(
            f"Release {record.id} is being {going}, so it cannot go on. Finish it with progressive.delivery.abort.",
            going,
        )


def how_it_ended(record: Record) -> str:
    """For a release that was not promoted."""
    return f"Release {record.id} {'was aborted' if record.phase == ABORTED else 'has ended as failed'}"


def require_promotion_decided(record: Record, workload: Workload) -> None:
    if record.stage == PROMOTING and record.rolled and not record.promoted:
        raise OutOfOrder(
            "The promotion is not finished. Run batch_partition with `state: promoted` or `reverted` first."
        )
    if record.stage == ABORTING and record.rolled and workload.must_revert():
        raise OutOfOrder(
            f"Release {record.id} is being aborted, and {workload.ref} still has the new version. {record.message} "
            "Run batch_partition with `state: reverted` first."
        )


# Traffic goes only where pods await it.


def require_services_before_traffic(missing: Sequence[str]) -> None:
    if missing:
        raise OutOfOrder(f"There is no Service {', '.join(missing)} to send traffic to. Run canary_service first.")


def require_pods_before_traffic(workload: Workload, lacking: Callable[[], str | None]) -> None:
    """Pods that are on their way are waited for. Here none has been asked for."""
    if not workload.canary().pods and (problem := lacking()):
        raise OutOfOrder(f"{problem}, so it cannot be given traffic. Run batch_partition first.")


def require_old_pods_before_traffic_returns(record: Record, workload: Workload, traffic: Traffic) -> None:
    """Where the new pods took the old ones' places, only a rollback brings those back."""
    returns = traffic.weight < record.traffic.weight
    if returns and not workload.capabilities.runs_sides_apart and traffic.weight < workload.weight_left():
        raise OutOfOrder(
            f"Too few old pods are left for that traffic: {workload.stable_shortfall()}. Run batch_partition with "
            "`state: reverted`, which moves pods and traffic together."
        )


# Nothing is taken from under its traffic.


def require_traffic_off_before_shrinking(record: Record, workload: Workload, batch: Batch) -> None:
    traffic = record.traffic
    last_canary_goes = traffic.reaches_canary and not batch.pods.value and workload.replicas()
    baseline_goes = not batch.baseline and any(entry.side == BASELINE for entry in traffic.destinations)
    if last_canary_goes or baseline_goes:
        raise OutOfOrder("The pods to remove still get traffic. Take it off them with traffic_weight first.")


def require_traffic_off_before_rolling(record: Record, workload: Workload) -> None:
    if record.scope.routes and record.traffic.weight < 100 and (steps := workload.promotion()):
        raise OutOfOrder(
            f"{workload.ref} still gets traffic, and rolling it would swap pods that are serving. Bring "
            f"batch_partition to `pods: {steps[-1].batch.pods}` and traffic_weight to 100 first."
        )


def require_routes_restored_before_deleting(record: Record) -> None:
    if record.traffic.diverted:
        raise OutOfOrder(f"The routes still carry {record.traffic}. Run finalise_routing first.")


def require_stable_before_deleting_pods(record: Record, workload: Workload) -> None:
    """With no route, traffic follows the pods."""
    serving = record.advancing and not record.scope.routes and workload.canary().ready
    if serving and (problem := workload.stable_shortfall()):
        raise OutOfOrder(f"The new pods are still needed: {problem}. Use `state: reverted` or `promoted` first.")
