"""A status lags behind an edit of a moment ago. Preflight lets it catch up, and reports one that stays behind."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._model.kinds import Ref
from .._model.metadata import is_observed
from .context import Rollout

_PATIENCE = 5.0
_LOOK_AGAIN = 0.1


def await_controller(rollout: Rollout, ref: Ref) -> None:
    def behind() -> bool:
        item = rollout.cluster.get(ref)
        return item is not None and not is_observed(item)

    _wait_while(rollout, behind)


def await_routers(rollout: Rollout) -> None:
    untouched = [router for router in rollout.routing.routers if router.is_untouched()]
    _wait_while(rollout, lambda: any(router.objection() for router in untouched))


def _wait_while(rollout: Rollout, behind: Callable[[], bool]) -> None:
    end = time.monotonic() + _PATIENCE
    while behind() and time.monotonic() < end:
        rollout.cluster.await_change(_LOOK_AGAIN)
