"""The primary_deployment module."""

from __future__ import annotations

from .._errors import InvalidInput, Refused
from .._input import values
from .._input.plan import Plan
from .._input.primary import parse_primary
from .._input.wishes import parse_wishes
from .._model.codec import encode
from .._model.documents import Json
from .._model.scope import PRIMARY
from .._model.templates import images
from .._state.call import Call
from .._workloads.primary import Primary
from . import adoption, batch_partition, ending, opening, primary_release, results, services
from .context import Rollout


def run(call: Call) -> Json:
    state = values.choice(call.options["state"], "state", _STATES)
    parse_primary(call.options)
    if parse_wishes(call.options).strategy not in (None, PRIMARY):
        raise InvalidInput("strategy: this module is the primary strategy. Unset the option.")
    rollout = Rollout(call)
    primary_release.require_deployment(rollout)
    record = rollout.record
    if record.open and (state == "absent" or record.scope.strategy != PRIMARY):
        raise Refused(f"Release {record.id} is still open. Finish it or abort it first.", "release_open")
    if record.open:
        rollout.release.check_not_replaced()
    return {**_STATES[state](rollout), "primary": _describe(rollout)}


def _present(rollout: Rollout) -> Json:
    if not rollout.record.open:
        primary_release.ready_primary(rollout, None, Plan())
    return {}


def _promoted(rollout: Rollout) -> Json:
    """The whole of a promotion, so that the primary's pods are never swapped under their traffic."""
    _present(rollout)
    last = rollout.record
    version = None if last.open and last.canary else primary_release.applied_version(rollout)
    if not opening.join(rollout, version):
        return {}
    if rollout.record.advancing:
        batch_partition.begin_promotion(rollout, "promoting")
        with ending.aborting_on_failure(rollout):
            for step in rollout.workload.promotion():
                batch_partition.present(rollout, None, step.batch, shrink=False, await_pods=True)
                services.ensure(rollout)
                rollout.routing.move(step.traffic)
    batch_partition.promoted(rollout, None, write=True)
    ending.finalise_routing(rollout)
    if rollout.record.open:
        ending.remove_pods(rollout)
    return results.brief(rollout)


def _absent(rollout: Rollout) -> Json:
    primary_release.end_lost_release(rollout)
    adoption.give_back(rollout)
    return {}


def _describe(rollout: Rollout) -> Json:
    workload = Primary(rollout.release)
    if (item := workload.primary.read()) is None:
        return {}
    settings = workload.primary.settings()
    described = {"name": workload.ref.name, "images": images(item["spec"]["template"]), "services": settings.services}
    return {**described, **encode(workload.stable())}


_STATES = {"present": _present, "promoted": _promoted, "absent": _absent}
