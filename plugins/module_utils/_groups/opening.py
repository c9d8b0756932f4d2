"""Opening the members' releases: none writes until all may."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from .._release import start, versions
from .._release.context import Context
from .._release.steps import Remaining
from .._state.record import Membership
from .group import Group


def together(
    group: Group, members: Sequence[Context], move: Callable[[Context], Remaining], intent: Membership | None = None
) -> list[Remaining]:
    """Hold back the writes of a move until no member has refused. With `intent`, those that open a release join."""
    before = {member: member.record for member in members}
    for member in members:
        member.held_back = []
    try:
        remaining = group.ask(members, move)
    finally:
        writes = {member: member.held_back or [] for member in members}
        for member in members:
            member.held_back = None
    if intent and (opened := [member for member in members if member.record is not before[member]]):
        membership = replace(intent, id=opened[0].record.id, members=[member.ref for member in opened])
        for member in opened:
            member.record.group, member.invocation.peers = membership, membership.members
            writes[member].insert(0, member.lease.save)
        group.members = opened
    # The first record goes first, so that of two runs that begin at once, one loses before it has written.
    writers = [member for member in members if writes[member]]
    for some in filter(None, (writers[:1], writers[1:])):
        group.among(some, lambda member: [write() for write in writes[member]], watching=False)
    return remaining


def would_change(candidate: Context) -> bool:
    """Whether a release of the version in its request would have anything to do."""
    look = candidate.dry_run()
    version = start.version_to_release(look, look.request.version)
    if version is None:
        start.read_workload(candidate)
        return False
    draft = start.draft(look, start.read_workload(look), version, look.request.plan)
    return not versions.already_runs(look, draft, version)
