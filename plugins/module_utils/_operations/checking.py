"""Fitting checks to a release: what they are about, and whether they can work, before the first write."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks.base import Check
from .._checks.counters import CountingCheck
from .._checks.endpoints import parse_providers
from .._checks.registry import parse_checks
from .._checks.samples import NoData, Unusable
from .._checks.sources import source_for
from .._checks.subject import Subject
from .._cluster.access import missing_permissions
from .._errors import InvalidInput
from .._input.plan import Plan
from .._model.documents import Json, dig
from .._model.findings import Finding, caution
from .._model.kinds import POD, SERVICE, Ref
from .._model.steps import BASELINE, CANARY, STABLE, Step
from .._model.templates import labels_of
from . import opening
from .context import Rollout
from .preflight import judge
from .survey import selects_pods


def validate(options: Json, plan: Plan) -> None:
    """All that can be told without a cluster."""
    providers = parse_providers(options)
    for step in plan.steps:
        parse_checks([*plan.checks, *step.checks], providers)


def preflight(rollout: Rollout) -> None:
    """Refuse unless the checks of every remaining step can run."""
    record, providers = rollout.record, parse_providers(rollout.options)
    findings: list[Finding] = []
    tried: list[tuple[Json, bool]] = []
    remaining = record.steps[record.passed :] if record.scope.replicas else []
    for step in remaining:
        entries = [*record.checks, *step.checks]
        for entry, check in zip(entries, parse_checks(entries, providers), strict=True):
            if (entry, step.batch.baseline) not in tried:
                tried.append((entry, step.batch.baseline))
                findings += _findings(check, subject_of(rollout, step.batch.baseline))
            findings += _starved(check, step)
    judge(rollout, findings, [])


def require(checks: list[Check], subject: Subject) -> None:
    for check in checks:
        try:
            check.require(subject)
        except Unusable as problem:
            raise InvalidInput(_cannot_run(check, problem)) from None


def subject_of(rollout: Rollout, baseline: bool) -> Subject:
    """Its lists of pods start empty."""
    record, cluster, namespace = rollout.record, rollout.cluster, rollout.ref.namespace
    subject = Subject(cluster, namespace, rollout.ref.name, record.traffic.weight)
    routed = {name for route in record.scope.routes for name in route.services}
    pairs = sorted(record.scope.services, key=lambda pair: pair.name not in routed)
    for side in (STABLE, CANARY, BASELINE) if baseline else (STABLE, CANARY):
        subject.services[side], subject.pods[side] = [pair.of_side(side) for pair in pairs], []
    for pair in pairs:
        for port in dig(cluster.get(Ref(SERVICE, namespace, pair.name)), "spec", "ports", default=[]):
            subject.ports += [str(port[key]) for key in ("name", "port") if key in port]
    subject.routes = [item for route in record.scope.routes if (item := cluster.get(route.ref))]
    subject.source = source_for(list(_routers(rollout)))
    return subject


def subject_at_rest(rollout: Rollout) -> Subject:
    """With no release open there is only the stable side."""
    cluster, namespace, spec = rollout.cluster, rollout.ref.namespace, opening.read_workload(rollout)["spec"]
    labels = labels_of(spec["template"])
    services = [item["metadata"]["name"] for item in cluster.select(SERVICE, namespace) if selects_pods(item, labels)]
    pods = [pod["metadata"]["name"] for pod in cluster.select_metadata(POD, namespace, spec["selector"])]
    return Subject(cluster, namespace, rollout.ref.name, services={STABLE: services}, pods={STABLE: pods})


def _routers(rollout: Rollout) -> Iterator[str]:
    """Many products serve Gateway API, and a route's status says which."""
    for route in rollout.record.scope.routes:
        parents = dig(rollout.cluster.get(route.ref), "status", "parents", default=[])
        yield from [parent["controllerName"].partition("/")[0] for parent in parents] or [route.router]


def _findings(check: Check, subject: Subject) -> Iterator[Finding]:
    try:
        check.require(subject)
        if missing := missing_permissions(subject.cluster, check.permissions(subject)):
            raise Unusable(f"this account lacks {'; '.join(missing)}")
        check.try_out(subject)
    except (NoData, Unusable) as problem:
        yield Finding(_cannot_run(check, problem))


def _starved(check: Check, step: Step) -> Iterator[Finding]:
    if isinstance(check, CountingCheck) and not (step.traffic.reaches_canary or step.weight_follows_pods):
        yield caution(f"Step {step.name} routes nothing to the canary, and check {check.name} needs requests to pass.")


def _cannot_run(check: Check, problem: Exception) -> str:
    return f"Check {check.name} cannot run: {problem}."
