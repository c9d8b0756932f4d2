"""What comes before a release under the primary strategy: the primary itself, and noticing a new version."""

from __future__ import annotations

from .._errors import InvalidInput
from .._input import values
from .._input.plan import Plan
from .._input.primary import parse_primary
from .._input.version import Version
from .._input.wishes import parse_wishes
from .._model.scope import PRIMARY
from .._workloads.primary import Primary
from .._workloads.primary_copy import PrimaryCopy, strategy_in_force
from .._workloads.registry import workload_for
from . import adoption, ending, opening, recovery
from .context import Rollout


def version_to_release(rollout: Rollout, named: Version | None, plan: Plan) -> Version | None:
    """For a call that may open a release. Other strategies release only what is named."""
    record, given = rollout.record, parse_primary(rollout.options)
    if record.open:
        return named or _applied_meanwhile(rollout)
    if strategy_in_force(rollout.release, parse_wishes(rollout.options).strategy) != PRIMARY:
        if given:
            raise InvalidInput(
                "rollout_primary is for the primary strategy. Set rollout_strategy=primary, or unset it."
            )
        return named
    ready_primary(rollout, named, plan)
    return named or _noticed(rollout)


def ready_primary(rollout: Rollout, named: Version | None, plan: Plan) -> None:
    require_deployment(rollout)
    end_lost_release(rollout)
    if named and not rollout.cluster.rehearsing and PrimaryCopy(rollout.release).read() is None:
        _rehearse(rollout, named, plan)
    adoption.adopt(rollout)


def require_deployment(rollout: Rollout) -> None:
    workload_for(rollout.release, PRIMARY)


def end_lost_release(rollout: Rollout) -> None:
    """The original may be a canary with traffic, and must not be taken for one that is merely unparked."""
    if recovery.recover(rollout):
        ending.abort_now(rollout, "recovered", "Its record was lost.")


def applied_version(rollout: Rollout) -> Version:
    return Version(template=opening.read_workload(rollout)["spec"]["template"])


def _noticed(rollout: Rollout) -> Version | None:
    workload, item = Primary(rollout.release), opening.read_workload(rollout)
    if not workload.pending(item):
        return None
    if workload.applied(item) == rollout.record.tried:
        rollout.call.warn(
            f"{rollout.ref} holds a version whose release was aborted, so it is not tried again. Change it, or name "
            "it in rollout_image or rollout_src."
        )
        return None
    return applied_version(rollout)


def _applied_meanwhile(rollout: Rollout) -> Version | None:
    """Without `supersede`, a change under an open release is drift, and the run after the abort releases it."""
    record = rollout.record
    if record.scope.strategy != PRIMARY or not record.advancing:
        return None
    superseding = record.batch and values.optional(values.boolean, rollout.options, "supersede")
    return applied_version(rollout) if superseding or record.canary is None else None


def _rehearse(rollout: Rollout, named: Version, plan: Plan) -> None:
    """A release that would be refused must be refused before the adoption's first write."""
    trial = rollout.trial()
    adoption.adopt(trial)
    opening.propose(trial, named, plan)
