"""The traffic_weight module."""

from __future__ import annotations

from .._errors import InvalidInput, Refused
from .._input import values
from .._input.steps import parse_traffic
from .._input.wishes import parse_wishes
from .._model.documents import Json
from .._model.findings import Finding
from .._model.steps import Traffic
from .._state.call import Call
from . import ending, opening, preflight, results
from .batch_partition import await_batch
from .context import Rollout


def run(call: Call) -> Json:
    if all(values.unset(call.options.get(key)) for key in ("weight", "match", "mirror", "destinations")):
        raise InvalidInput("Give a weight, a match, a mirror or destinations. `weight: 0` takes all traffic off.")
    traffic = parse_traffic(call.options)
    rollout = Rollout(call)
    if (rollout.record.open or traffic.diverted) and opening.join(rollout):
        _check(rollout, traffic)
        with ending.aborting_on_failure(rollout):
            if traffic.exceeds(rollout.record.traffic) and not rollout.record.rolled:
                await_batch(rollout)
            rollout.routing.move(traffic)
    effective = rollout.routing.weight() if rollout.record.open else 0
    weight = {"requested": traffic.weight, "effective": effective}
    return {**results.brief(rollout), "weight": weight, "routes": results.routes(rollout.record)}


def _check(rollout: Rollout, traffic: Traffic) -> None:
    record = rollout.record
    if traffic != Traffic(min(traffic.weight, record.traffic.weight)):
        opening.require_advancing(record)
    if not record.scope.routes and record.batch is None:
        raise Refused(f"No route leads to {rollout.ref}, so traffic follows pod counts. Use batch_partition.")
    preflight.judge(rollout, _new_findings(rollout, traffic), parse_wishes(rollout.options).ignore)


def _new_findings(rollout: Rollout, traffic: Traffic) -> list[Finding]:
    """The preflight has judged a plan's steps, but a caller's own task may ask for something else."""
    record = rollout.record
    planned = [step.traffic_for(record.scope.replicas) for step in record.steps]
    if planned and traffic in (*planned, Traffic(), Traffic(100)):
        return []
    judged = set(preflight.traffic_findings(rollout, planned)) if planned else set()
    return [finding for finding in preflight.traffic_findings(rollout, [traffic]) if finding not in judged]
