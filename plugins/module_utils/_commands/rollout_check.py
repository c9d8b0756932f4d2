"""The rollout_check module."""

from __future__ import annotations

from .._checks.measurements import FAIL, PASS
from .._checks.registry import parse_checks
from .._checks.runner import CheckFailed
from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json
from .._release import analysis, providers, results, soak, steps
from .._state.invocation import Invocation
from .drivers import open_context
from .module import failure


def run(invocation: Invocation, options: Json) -> Json:
    request = invocation.request
    seconds = values.optional(values.duration, options, "pause") or 0
    context = open_context(invocation)
    read = providers.readable if context.record.steps else providers.for_checks  # a plan's were checked at its start
    if options.get("soaking"):
        return {"rolls_back": soak.soak(context), "release": results.describe(context)}
    checks = parse_checks(request.plan.checks, read(context)) if request.plan.checks else []
    if checks and not request.run.wait:
        raise InvalidInput("Checks cannot go on from an earlier call, so they need `wait: true`.")
    try:
        verdicts = analysis.verify(context, seconds, checks)
    except CheckFailed as error:
        return {**results.brief(context), **failure(error), "verdict": FAIL, "checks": list(error.verdicts)}
    if step := options.get("step"):
        steps.record_step(context, int(step["number"]), step["name"], step["stop"])
    return {**results.brief(context), "verdict": "skipped" if context.cluster.check_mode else PASS, "checks": verdicts}
