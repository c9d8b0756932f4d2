"""The one family of errors. Each message names the cause and, where there is one, the fix."""

from __future__ import annotations


class RolloutError(Exception):
    """Anything that a user should see as a message and not as a traceback."""

    reason = "error"

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason or self.reason


class Refused(RolloutError):
    """The call was turned down before it wrote anything."""

    reason = "refused"


class InvalidInput(Refused):
    reason = "invalid_input"


class OutOfOrder(Refused):
    """The call would send traffic ahead of its pods, or take pods from under their traffic."""

    reason = "out_of_order"


class ReleaseFailed(RolloutError):
    """A verdict against the release: whoever sees it takes the traffic off the canary."""


class PodsUnhealthy(ReleaseFailed):
    reason = "pods_unhealthy"


class Drift(ReleaseFailed):
    reason = "drift"


class Timeout(ReleaseFailed):
    reason = "timeout"


class SideDown(RolloutError):
    """In a release that is already ending, a side with traffic has failed and the other can serve."""

    reason = PodsUnhealthy.reason


class NotServing(RolloutError):
    """The release has ended and left nothing behind, but the workload does not serve the version to be reported."""

    reason = "not_serving"


class UpgradeFailed(RolloutError):
    """Helm has not recorded the version that the workloads run."""

    reason = "helm"


class Held(RolloutError):
    """The release may not advance now: it is paused, no window is open, or a check cannot tell. Nothing failed."""

    PAUSED, WINDOW, INCONCLUSIVE = REASONS = ("paused", "window", "inconclusive")


class ClaimLost(RolloutError):
    """A newer run has the release, or this run's playbook has died. It stops without aborting."""

    reason = "claim_lost"


class PlaybookGone(ClaimLost):
    pass


class RecordChanged(RolloutError):
    """Another run wrote the record before this one had claimed it, so the task starts again."""

    reason = "contention"


class ApiError(RolloutError):
    """The API server answered with an error, or (status 0) did not answer."""

    reason = "api_error"

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
