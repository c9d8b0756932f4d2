"""Whether a group is promoted. Once all its members run the new version, the first to write this decides for all.

It lies beside the first member's record. Before that moment nothing needs writing: any member may abort, and a
group with an aborting member is never proposed for promotion.
"""

from __future__ import annotations

from .._cluster.client import Cluster
from .._errors import ApiError, OutOfOrder, Refused
from .._model.documents import Json, dig
from .record import Membership
from .release import Release
from .store import DECISION, as_patch, parse_record, read_key, record_ref

PROMOTE, ABORT = "promote", "abort"
_ATTEMPTS = 30


def read(cluster: Cluster, group: Membership) -> str | None:
    return _decision_in(cluster.fetch(record_ref(group.members[0])), group)


def decide(release: Release, group: Membership, proposal: str) -> str:
    """Returns the decision, which may be an earlier one."""
    ref = record_ref(group.members[0])
    for _attempt in range(_ATTEMPTS):
        stored = release.cluster.fetch(ref)
        if decided := _decision_in(stored, group):
            return decided
        release.lease.check(fresh=True)
        version = {"resourceVersion": dig(stored, "metadata", "resourceVersion")}
        try:
            release.cluster.patch(ref, {"metadata": version, **as_patch({DECISION: f"{group.id} {proposal}"})})
            return proposal
        except ApiError as error:
            if error.status not in (404, 409):
                raise
    raise ApiError(f"Cannot decide release {group.id}: others changed {ref} first, {_ATTEMPTS} times in a row.", 409)


def is_too_late_to_abort(release: Release) -> bool:
    """If it is not, the group can no longer be promoted."""
    group = release.record.group
    return bool(group and release.record.promoted and decide(release, group, ABORT) == PROMOTE)


def require_promotion(release: Release) -> None:
    group = release.record.group
    if group and not release.cluster.check_mode and read(release.cluster, group) != PROMOTE:
        raise OutOfOrder(
            f"Not every workload of release {group.id} is promoted. Run batch_partition with `state: promoted` first."
        )


def _decision_in(stored: Json | None, group: Membership) -> str | None:
    """With the first member's record gone or damaged, the group can only go back."""
    release_id, _space, decision = (read_key(stored, DECISION) or "").partition(" ")
    if release_id == group.id:
        return PROMOTE if decision == PROMOTE else ABORT
    try:
        return None if stored and parse_record(stored).id == group.id else ABORT
    except Refused:
        return ABORT
