"""The rollout_adopt module: shows the plan for taking an application over, and carries it out once it is confirmed."""

from __future__ import annotations

from .._errors import ApiError, InvalidInput, Refused, RolloutError
from .._input import values
from .._model.documents import Json, dig
from .._model.kinds import DEPLOYMENT, Ref
from .._model.templates import images
from .._release.summary import blank
from .._state.invocation import Invocation
from .._state.record import FAILED, UNCHANGED
from .._takeover import subject
from .._takeover.run import Adoption
from .drivers import WORKLOADS, kind_named, namespace_of
from .next_command import extra_var, next_command

ADOPTED = "adopted"
_REPEATED = ("ignore", "settle", "metadata")  # in the next command


def run(invocation: Invocation, options: Json) -> Json:
    confirmed = values.optional(values.boolean, options, "confirm")
    if invocation.request.version:
        invocation.warn("adopt keeps the version that serves, so the new version among the variables is left out.")
    adoption = _checked(invocation)
    plan, result = adoption.plan, blank(adoption.plan.namespace, adoption.plan.subject.title)
    resource, product = plan.subject.ref, plan.subject.controller.title
    more = [
        word for name in _REPEATED if not values.unset(options.get(name)) for word in extra_var(name, options[name])
    ]
    again = next_command("adopt", result, options, [*more, *extra_var("confirm", "true")])
    if not plan.changes:
        return _conclusion(result, UNCHANGED, "", f"{resource} has been adopted already.")
    result["change"] = f"out of the care of {product}"
    if invocation.cluster.check_mode or not confirmed:
        for change in plan.changes if confirmed else ():
            invocation.wrote(change.action, change.ref, change.before, change.after)
        lines = "".join(f"\n{number}. {change}" for number, change in enumerate(plan.changes, 1))
        message = f"Nothing was changed. The plan for {resource}:{lines}"
        return _conclusion(result, UNCHANGED, "check_mode" if confirmed else "unconfirmed", message, again)
    result["started"] = invocation.clock.timestamp()
    try:
        adoption.carry_out()
    except RolloutError as error:
        if isinstance(error, Refused) or not invocation.actions:
            raise
        message = f"{error}\nThe adoption has stopped part of the way, and goes on from there when it is run again."
        return _conclusion(result, FAILED, error.reason, message, again)
    result.update(_serving(invocation, plan.workload), ended=invocation.clock.timestamp())
    copy = f" {plan.subject.copy} has a copy of the {resource.kind.name}." if plan.subject.uid else ""
    message = f"{plan.workload} is out of the care of {product}. Release it as {result['workload']}.{copy}"
    return _conclusion(result, ADOPTED, "", message)


def _checked(invocation: Invocation) -> Adoption:
    try:
        adoption = Adoption(invocation, _subject(invocation))
        adoption.check()
    except ApiError as error:
        if error.status != 403:
            raise
        raise Refused(f"{error} examples/rbac-features.yml has the rights that adopt needs.", "preflight") from None
    return adoption


def _subject(invocation: Invocation) -> subject.Subject:
    target = invocation.request.target
    if target.name is None:
        raise InvalidInput("Nothing to adopt was named. Set rollout_workload, such as rollout/web or canary/web.")
    called = subject.controllers_called(target.kind)
    try:
        kind = DEPLOYMENT if called else kind_named(invocation.cluster, target.kind)
    except InvalidInput:
        hint = values.did_you_mean(target.kind, ("rollout", "canary", "deployment"))
        raise InvalidInput(f"workload: the kind {target.kind!r} cannot be adopted. {hint}") from None
    return subject.find(invocation.cluster, namespace_of(invocation), target.name, called, kind)


def _serving(invocation: Invocation, workload: Ref | None) -> Json:
    """The workload as `rollout_workload` takes it, and its pods."""
    if workload is None or (item := invocation.cluster.fetch(workload)) is None:
        return {}
    drivers = (each for each in WORKLOADS if workload.kind.resource in {kind.resource for kind in each.kinds})
    spelling = next((driver.spellings[0] for driver in drivers), workload.kind.resource)
    status = item.get("status") or {}
    pods = status.get("replicas", status.get("currentNumberScheduled", 0))
    ready = status.get("readyReplicas", status.get("numberReady", 0))
    stable = {"images": images(dig(item, "spec", "template")), "pods": pods, "ready": ready}
    return {"workload": f"{spelling}/{workload.name}", "stable": stable}


def _conclusion(result: Json, phase: str, reason: str, message: str, command: str = "") -> Json:
    summary = f"{phase}: {message}" + (f"\nNext: {command}" if command else "")
    releases = [{**result, "phase": phase, "reason": reason, "message": message}]
    return {"conclusion": {"releases": releases, "summary": summary, "next": command, "unsuccessful": phase == FAILED}}
