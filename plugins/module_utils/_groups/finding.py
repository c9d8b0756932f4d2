"""From a workload's record to the group that it belongs to."""

from __future__ import annotations

from collections.abc import Sequence

from .._release.context import Context
from .._state.invocation import Invocation
from .._state.record import Membership
from . import agreement
from .group import Group, open_members, within


def whole(invocation: Invocation, membership: Membership, known: Sequence[Context]) -> Group:
    """`known` are the members that have been read already. One whose record is damaged counts as lost."""
    read = [each.record.workload for each in known]
    unread = [ref for ref in membership.members if ref not in read]
    found = [*known, *open_members(invocation, unread, known[0].all_drivers, skip_damaged=True)]
    group = within(invocation, membership, found)
    if group.members:
        agreement.take_up_lost(group, found)
    return group


def around(context: Context) -> Group | None:
    """The group of the workload's latest release, read afresh."""
    invocation, membership = context.invocation, context.record.group
    if membership is None:
        return None
    group = whole(invocation, membership, open_members(invocation, [context.ref], context.all_drivers))
    return group if group.members else None


def named(invocation: Invocation, found: Sequence[Context], release_id: str) -> Group | None:
    """The group with this id, or the one that rolls it back, as long as any of these has it on record."""
    for membership in filter(None, (each.record.group for each in found)):
        if release_id in (membership.id, membership.undoes):
            return whole(invocation, membership, found)
    return None
