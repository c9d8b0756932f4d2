"""When the new version's pods count as failed."""

from __future__ import annotations

from collections.abc import Iterable

from .._errors import PodsUnhealthy
from .._model.documents import Json
from .._state.release import Release
from . import pods


def raise_if_hopeless(release: Release, members: Iterable[Json], tolerated: int) -> None:
    """For pods that are being waited for."""
    broken = list(filter(pods.is_hopeless, members))
    if len(broken) > tolerated:
        raise PodsUnhealthy(f"The new version does not run: {pods.explain(broken[0])}")


class CrashWatch:
    """A pod that crashes and recovers is ready most of the time."""

    def __init__(self, release: Release) -> None:
        self._release, self._record = release, release.record
        self._restarts = release.record.restarts

    def check(self, running: list[Json]) -> None:
        if self._restarts is None:
            self._restarts = {pod["metadata"]["uid"]: count for pod in running if (count := pods.restarts(pod))}
            if self._release.lease.held:  # so that a crash while no playbook runs is seen too
                self._record.restarts = self._restarts
        crashed = [pod for pod in running if pods.restarts(pod) > self._restarts.get(pod["metadata"]["uid"], 0)]
        if len(crashed) > self._record.scope.tolerance.of(len(running)):
            raise PodsUnhealthy(f"The new version crashed: {pods.explain(crashed[0])}")
