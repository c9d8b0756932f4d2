"""The moves that lead requests to the new pods: their Services, and the traffic."""

from __future__ import annotations

from .._errors import Refused
from .._model.findings import Finding
from .._model.steps import Traffic
from . import holds, pins, pods, preflight, rules, start
from .context import Context
from .rules import guarded


@guarded
def give_services(context: Context, pin_only: bool = False) -> None:
    if start.join(context):
        rules.require_advancing(context.record)
        pins.ensure(context)
        if not pin_only:
            context.services.ensure()


@guarded
def send_traffic(context: Context, traffic: Traffic) -> None:
    """Bring every route to this whole state, once the pods that it needs are ready."""
    if not start.join(context):
        return
    record = context.record
    if traffic != Traffic(min(traffic.weight, record.traffic.weight)):
        rules.require_advancing(record)
    if not record.scope.routes and record.batch is None:
        raise Refused(f"No route leads to {context.ref}, so traffic follows pod counts. Use batch_partition.")
    preflight.judge(context, _new_findings(context, traffic), [*record.scope.ignore, *context.request.scope.ignore])
    if traffic.exceeds(record.traffic) and not record.rolled:
        holds.require_free(context)
        pods.await_batch(context)
    context.traffic.move(traffic)


def _new_findings(context: Context, traffic: Traffic) -> list[Finding]:
    """The preflight has judged a plan's steps, but a caller's own task may ask for something else."""
    record = context.record
    planned = [step.traffic_for(record.scope.replicas) for step in record.steps]
    if planned and traffic in (*planned, Traffic(), Traffic(100)):
        return []
    judged = set(preflight.traffic_findings(context, planned)) if planned else set()
    return [finding for finding in preflight.traffic_findings(context, [traffic]) if finding not in judged]
