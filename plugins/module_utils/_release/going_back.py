"""The versions and the requests of `undo`, `rollback` and `retry`, which come from the record and not from the user."""

from __future__ import annotations

from dataclasses import fields, replace

from .._errors import Refused
from .._input.request import RECORDED, Plan, Request, ScopeOptions
from .._input.version import Version
from .._model.findings import UNHEALTHY
from .._model.kinds import SECRET
from .._model.metadata import helm_release, is_synced
from .._model.templates import images, restart_time, restarted, same_version
from .._state.events import Notice
from .._state.record import Record
from .._workloads import backups
from . import past, start, versions
from .context import Context

_PLAN = ("steps", "pause", "checks", "abort_steps", "deadline")


def version_at(context: Context, destination: past.Destination) -> Version:
    """A release that is ending no longer needs the backups."""
    ending = context.record.open and context.record.promoted
    manifests = [] if ending else backups.as_manifests(context, destination.configuration)
    return Version(template=destination.template, manifests=manifests or None)


def rollback_destination(context: Context) -> past.Destination:
    """A template that someone applied past the releases counts as a promotion."""
    to = context.request.run.to or "-1"
    running = context.workload.stable_template(start.read_workload(context))
    if to.startswith("-") and (last := past.promoted_by_others(context, running)):
        to = last if to == "-1" else str(int(to) + 1)
    destination = past.destination(context, to)
    if destination.objection:
        version = ", ".join(images(destination.template).values())
        override = f"rollout_to={destination.id}" if destination.id else "progressive.delivery.undo"
        raise Refused(
            f"That would return to {version}, and {destination.objection}. Choose a release from "
            f"progressive.delivery.history for rollout_to. To go there all the same: {override}.",
            "rejected_version",
        )
    return destination


def rollback_request(context: Context) -> Request:
    """The last release's Services and routes, with nothing that would hold it up."""
    request = context.request
    scope = _recorded_scope(context.record, request.scope)
    scope = replace(scope, ignore=sorted({*scope.ignore, UNHEALTHY, "gitops"}))
    sources = {name: source for name, source in request.sources.items() if name not in (*_PLAN, "windows", "freezes")}
    return replace(request, scope=scope, plan=Plan(), sources=sources)


def tell_of_rollback(context: Context) -> None:
    for staged in context.record.configuration:
        if staged.original.kind == SECRET:
            context.invocation.warn(f"This rollback gives {staged.original} its earlier data again.")
    item = start.read_workload(context)
    if is_synced(item):
        context.invocation.warn(
            f"Argo CD or Flux manages {context.ref}, and its next sync would undo this rollback. "
            "To make it last, revert the commit, and suspend the sync until then."
        )
    elif name := helm_release(item):
        context.invocation.warn(
            f"Helm owns {context.ref}, and its next upgrade could undo this rollback. To make it last, run "
            f"`helm rollback {name} REVISION -n {context.ref.namespace}` if Helm has the newer version, and "
            "put the older one in your values."
        )


def retry_request(context: Context) -> Request:
    """The recorded plan, but for what this run's variables set."""
    record, request = context.record, context.request
    if not record.steps:
        raise Refused(f"Release {record.id} had no steps on record to take again. Name the version to release.")
    left = [name for name in _PLAN if name not in request.plan.given]
    if "pause" in request.plan.given and "steps" in left:
        raise Refused(
            "retry takes the recorded steps with their pauses. Unset rollout_pause, or give rollout_steps too."
        )
    plan = replace(request.plan, **{name: getattr(record, name) for name in left})
    sources = {**{name: RECORDED for name in left if getattr(record, name)}, **request.sources}
    return replace(request, plan=plan, scope=_recorded_scope(record, request.scope), sources=sources)


def retry_version(context: Context) -> Version:
    record, given = context.record, context.request.version
    item, canary = start.read_workload(context), record.canary or record.stable
    if not same_version(context.workload.stable_template(item), record.stable):
        raise Refused(f"{context.ref} has been changed since release {record.id}. Name the version to release.")
    if given and not same_version(versions.resolve(context, item, record.stable, given), canary):
        raise Refused(f"The variables name another version than release {record.id} had. Unset them, or use release.")
    if record.configuration and not (given and given.manifests):
        changed = " and ".join(str(staged.original) for staged in record.configuration)
        raise Refused(f"The abort left no copy of the new data for {changed}. Give retry the same rollout_src again.")
    context.invocation.report(Notice(f"release {record.id} was aborted; trying its version again"))
    only_restarts = same_version(canary, record.stable)
    return given or (Version(patch=restarted({}, restart_time(canary))) if only_restarts else Version(template=canary))


def _recorded_scope(record: Record, given: ScopeOptions) -> ScopeOptions:
    recorded = record.asked or ScopeOptions()  # version 0.1.0 did not keep it
    own = {each.name: value for each in fields(given) if (value := getattr(given, each.name)) is not None}
    return replace(replace(recorded, **own), ignore=sorted({*record.scope.ignore, *given.ignore}))
