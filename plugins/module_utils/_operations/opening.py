"""Opening a release, or joining the one that is open."""

from __future__ import annotations

from dataclasses import replace

from .._errors import Refused
from .._input.plan import Plan
from .._input.version import Version
from .._input.wishes import parse_wishes
from .._model.documents import Json, digest
from .._model.kinds import SERVICE, Ref
from .._model.marks import suffixed
from .._model.scope import Wishes
from .._model.templates import images, same_version
from .._state.record import PROGRESSING, PROMOTED, STEPPING, Record, now
from .._workloads.base import Workload
from .._workloads.primary_copy import strategy_in_force
from .._workloads.registry import workload_for
from . import configuration, versions
from .catching_up import await_controller
from .context import Rollout
from .preflight import judge, label_findings, preflight
from .survey import survey


def read_workload(rollout: Rollout) -> Json:
    if item := rollout.cluster.get(rollout.ref):
        return item
    others = [
        other["metadata"]["name"]
        for other in rollout.cluster.select_metadata(rollout.ref.kind, rollout.ref.namespace, {})
    ]
    there = f"That namespace has: {', '.join(others[:20])}." if others else "Check the namespace and the context."
    raise Refused(f"{rollout.ref} does not exist. {there}", "not_found")


def draft(rollout: Rollout, workload: Workload, item: Json, version: Version | None, plan: Plan) -> Record:
    """The record of the next release. Only the claim and the past carry over."""
    last, stable = rollout.record, workload.stable_template(item)
    record = Record(
        rollout.ref, item["metadata"]["uid"], number=last.number + 1, claim=last.claim, history=last.history
    )
    record.phase, record.stage, record.started, record.stable = PROGRESSING, STEPPING, now(), stable
    record.previous, record.previous_configuration = last.previous, last.previous_configuration
    record.tried = last.tried
    record.steps, record.checks = plan.steps, plan.checks
    record.abort_steps, record.deadline = plan.abort_steps, plan.deadline
    if version:
        record.canary = versions.resolve(rollout, workload, item, stable, version)
        record.request = versions.request_digest(version)
        configuration.plan(workload, record, version)
    record.id = suffixed(rollout.ref.name, f"{digest([record.canary, record.started], 4)}-{record.number}")
    return record


def propose(rollout: Rollout, version: Version | None, plan: Plan) -> bool:
    """Make the next release the rollout's record, without writing. False if that version already runs."""
    wishes = parse_wishes(rollout.options)
    wishes = replace(wishes, strategy=strategy_in_force(rollout.release, wishes.strategy))
    workload = workload_for(rollout.release, wishes.strategy)
    await_controller(rollout, workload.ref)
    item = read_workload(rollout)
    record = draft(rollout, workload, item, version, plan)
    if record.canary and same_version(record.canary, record.stable) and not record.configuration:
        return False
    rollout.release.propose(record)
    preflight(rollout, survey(rollout, workload, item, wishes, plan.steps), plan.steps, version)
    return True


def announce(rollout: Rollout, version: Version | None) -> None:
    record = rollout.record
    old, new = images(record.stable), images(record.canary or record.stable)
    changes = [f"{old.get(name, 'nothing')} -> {image}" for name, image in new.items() if old.get(name) != image]
    changes += [f"new data in {staged.original}" for staged in record.configuration]
    rollout.release.note(
        "started", f"release {record.id} of {rollout.ref} started: {', '.join(changes) or 'same images'}"
    )
    configuration.stage(rollout, version)


def join(rollout: Rollout, version: Version | None = None) -> bool:
    """For a module that moves a release forward: open one if need be. False if there is nothing to release."""
    rollout.release.check_not_replaced()
    record = rollout.record
    if not record.open:
        if rollout.wanted_id and record.phase == PROMOTED:
            return False
        if rollout.wanted_id:
            raise Refused(f"Release {record.id} was aborted, so it cannot go on. Start a new one.", "aborted")
        if not propose(rollout, version, Plan()):
            return False
        announce(rollout, version)
        return True
    if differences := " and ".join(conflicts(record, parse_wishes(rollout.options))):
        raise Refused(f"Release {record.id} began with other {differences}. Give them to the module that opens it.")
    if version and record.canary is None:
        _add_version(rollout, version)
    elif version and not versions.is_open_version(rollout, version):
        raise other_version(record)
    if version:
        configuration.stage(rollout, version)
    return True


def require_advancing(record: Record) -> None:
    if not record.advancing:
        going = "promoted" if record.promoted and not record.reason else "aborted"
        raise Refused(
            f"Release {record.id} is being {going}, so it cannot go on. Finish it with progressive.delivery.abort.",
            going,
        )


def other_version(record: Record) -> Refused:
    running = ", ".join(images(record.canary or record.stable).values())
    return Refused(
        f"Release {record.id} of another version ({running}) is still open. Finish it, abort it, or set "
        "rollout_supersede=true to have it aborted first.",
        "release_open",
    )


def conflicts(record: Record, wishes: Wishes) -> list[str]:
    """The options that ask for another scope than the recorded one."""
    scope = record.scope
    routes = sorted(route.ref.name for route in scope.routes if route.ref.kind.name != "Service")
    differing = {
        "strategy": wishes.strategy not in (None, scope.strategy),
        "isolation": wishes.isolation not in (None, scope.isolation),
        "tolerance": wishes.tolerance not in (None, scope.tolerance),
        "services": wishes.services is not None and sorted(wishes.services) != sorted(p.name for p in scope.services),
        "routes": wishes.routes is not None and sorted(route.name for route in wishes.routes) != routes,
    }
    return [name for name, differs in differing.items() if differs]


def _add_version(rollout: Rollout, version: Version) -> None:
    """canary_service may open a release before batch_partition says what it is of."""
    record, workload = rollout.record, rollout.workload
    canary = versions.resolve(rollout, workload, read_workload(rollout), record.stable, version)
    record.canary, record.request = canary, versions.request_digest(version)
    configuration.plan(workload, record, version)
    services = [rollout.cluster.get(Ref(SERVICE, rollout.ref.namespace, pair.name)) for pair in record.scope.services]
    as_written = map(workload.owners_view, filter(None, services))
    judge(rollout, [*label_findings(record, as_written), *configuration.findings(rollout, version)], [])
