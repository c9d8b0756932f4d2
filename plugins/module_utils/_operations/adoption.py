"""Between releases: putting a primary in front of a Deployment, keeping it there, and taking it away again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .._errors import Refused
from .._input.wishes import parse_wishes
from .._model import marks
from .._model.documents import Json
from .._model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, SERVICE, Ref
from .._model.primary import ADOPTING, LEAVING, SERVING, Settings, primary_labels
from .._model.scope import PRIMARY, Scope, ServicePair
from .._model.steps import CANARY
from .._model.templates import annotations_of
from .._routers.discovery import find_routes
from .._routers.registry import DISCOVERED
from .._state import keeping
from .._state.journal import setting
from .._state.record import ENDPOINTS, KEPT
from .._workloads import deployment_status as status
from .._workloads.autoscalers import find_autoscaler, read_autoscaler
from .._workloads.cloning import clone_selector
from .._workloads.configuration_objects import replacement_findings
from .._workloads.primary import Primary
from .._workloads.primary_canary import give_version
from .._workloads.primary_mesh import mesh_of
from .._workloads.primary_services import PrimaryServices
from .._workloads.stable_size import MINIMUM
from . import configuration, opening, preflight
from .adoption_plan import AdoptionPlan
from .catching_up import await_controller
from .context import Rollout
from .survey import default_settle


def adopt(rollout: Rollout) -> None:
    """Grow, ready, route, settle, shrink. With a primary in place, this mends what others have undone."""
    workload = Primary(rollout.release)
    if workload.primary.read() is None:
        await_controller(rollout, rollout.ref)
    item = opening.read_workload(rollout)
    repair(rollout)  # an outage must not wait for findings to be cleared
    plan = AdoptionPlan(rollout, workload, item)
    plan.check()
    primary, settings = workload.primary, plan.settings
    _enter(rollout, settings)
    if plan.mesh:
        selector = item["spec"]["selector"]
        plan.mesh.ensure(plan.port(), selector, clone_selector(selector, primary_labels(settings.labels)))
    if primary.read() is None:
        copies = workload.configuration.copy_to_primary(item["spec"]["template"]) if settings.track_config else {}
        primary.create(item, settings, copies)
    primary.save(settings)
    if settings.stage != SERVING:
        primary.follow_size()
        rollout.release.wait(f"{primary.ref.name} to be ready", primary.unready)
    for ref in workload.configuration.opted_out():
        rollout.call.warn(f"{ref} has opted out, but the primary reads its old copy until the next promotion.")
    services = workload.services
    services.ensure(primary.read() or item)
    services.turn_to_primary()
    primary.copy_autoscaler(refresh=not workload.pending(item))
    rollout.release.settle(ENDPOINTS)
    before = workload.stable()
    primary.follow_size()
    rollout.record.scope.replicas = workload.stable().pods
    workload.copy.park()
    _hand_over(rollout)
    if settings.stage != SERVING:
        rollout.release.note("adopted", f"{primary.ref} now serves for {rollout.ref.name}")
        primary.save(replace(settings, stage=SERVING))
    # A pod that is still running may have read older configuration than a release would test.
    rollout.release.wait(f"the pods of {rollout.ref.name} to go", workload.copy.unfinished)
    if before.ready == before.pods != rollout.record.scope.replicas:  # else preflight blames stable for our resizing
        rollout.release.wait(f"{primary.ref.name} to be ready", primary.unready)


def repair(rollout: Rollout) -> None:
    """A main Service that was applied again selects a Deployment with no pods."""
    if rollout.record.open and rollout.record.phase != KEPT:
        return  # during a release that is drift, and the abort mends it
    workload = Primary(rollout.release)
    if (
        rollout.ref.kind == DEPLOYMENT
        and workload.primary.settings().stage == SERVING
        and workload.services.turn_to_primary()
    ):
        workload.services.hand_over()
        rollout.release.note("repaired", f"the main Service selects {workload.ref} again")


def give_back(rollout: Rollout) -> None:
    """The same order the other way. The primary goes last, because it holds the settings."""
    workload, item = Primary(rollout.release), rollout.cluster.get(rollout.ref)
    primary, settings = workload.primary.read(), workload.primary.settings()
    if primary is None and rollout.record.scope.strategy != PRIMARY:
        return
    _enter(rollout, settings)
    if item:
        settings = settings if primary else AdoptionPlan(rollout, workload, item).settings
        _grow_original(rollout, workload, settings, item)
    services = PrimaryServices(rollout.release, settings)
    services.turn_to_original()
    rollout.release.settle(ENDPOINTS)
    if workload.copy.autoscaler:
        rollout.journal.edit(workload.copy.autoscaler, {MINIMUM: None})
    _hand_over(rollout)
    keeping.give_away(rollout.release, services.ref(rollout.ref.name))
    if mesh := mesh_of(rollout.release, settings):
        mesh.remove()
    for ref in (*_lasting(rollout, workload), workload.ref):
        rollout.journal.delete(ref)
    rollout.record.scope, rollout.record.tried = Scope(), ""
    rollout.release.note("given_back", f"{rollout.ref} has no primary any more")


def _grow_original(rollout: Rollout, workload: Primary, settings: Settings, item: Json) -> None:
    """An adoption that never parked the original has nothing to restore."""
    if settings.stage != ADOPTING or not status.size(item):
        _restore_version(rollout, workload, settings, item)
    if mesh := mesh_of(rollout.release, settings):
        mesh.join_original(item["spec"]["selector"])
    size = max(status.size(workload.primary.read()) or status.size(item) or rollout.record.scope.replicas, 1)
    if autoscaler := read_autoscaler(rollout.cluster, workload.copy.autoscaler):
        rollout.journal.overwrite(autoscaler.ref, autoscaler.unpark)
        # With no traffic yet, the original looks idle.
        rollout.journal.edit(autoscaler.ref, {MINIMUM: lambda scaler: autoscaler.raise_minimum(scaler, size)})
    if workload.copy.size() < size:  # read again: restoring the version may have parked it
        rollout.journal.overwrite(rollout.ref, setting("spec", "replicas", value=size))
    rollout.release.wait(f"{rollout.ref.name} to be ready", workload.copy.unfinished)


def _restore_version(rollout: Rollout, workload: Primary, settings: Settings, item: Json) -> None:
    promoted, version = workload.configuration.promoted(), workload.stable_template(item)
    preflight.judge(rollout, list(replacement_findings(rollout.release, promoted)), [])
    if settings.stage == SERVING and status.size(item) and workload.pending(item):
        adopt(rollout)  # its pods run a version that has not passed
    workload.primary.save(replace(settings, stage=LEAVING))
    for ref, copy in promoted.items():
        workload.configuration.give_back(ref, copy)
    rollout.journal.overwrite(rollout.ref, lambda original: give_version(original, version))


def _lasting(rollout: Rollout, workload: Primary) -> Iterator[Ref]:
    """All that is ours but the primary itself and the backups, which `undo` can still use."""
    for kind in (SERVICE, CONFIG_MAP, SECRET):
        for item in configuration.ours(rollout, kind):
            if marks.BACKUP_OF not in annotations_of(item):
                yield Ref(kind, rollout.ref.namespace, item["metadata"]["name"])
    yield from filter(None, [find_autoscaler(rollout.cluster, workload.ref)])


def _enter(rollout: Rollout, settings: Settings) -> None:
    """The record tells later runs and the watchdog that there is a primary, even if it is deleted."""
    if rollout.record.scope.strategy != PRIMARY:
        pairs = [ServicePair(name, marks.suffixed(name, CANARY)) for name in settings.services]
        rollout.record.scope = Scope(strategy=PRIMARY, services=pairs)
        rollout.record.scope.settle = _slowest_settle(rollout, settings)
    if item := rollout.cluster.get(rollout.ref):
        rollout.record.uid = item["metadata"]["uid"]


def _slowest_settle(rollout: Rollout, settings: Settings) -> float:
    """An adoption moves no route, but the routers still have to take up the Services' new endpoints."""
    try:
        routes = find_routes(rollout.release, list(settings.services), parse_wishes(rollout.options).routes)
    except Refused:  # there may be a router that we cannot see or drive
        return max(router.settle for router in DISCOVERED)
    return default_settle(rollout, routes)


def _hand_over(rollout: Rollout) -> None:
    """Those of a run that died are among them."""
    for entry in list(rollout.record.touched):
        rollout.journal.hand_over(entry.ref)
