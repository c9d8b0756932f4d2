"""A Kubernetes cluster in this process, on a clock that moves only when something waits.

It shares no logic with the product. It validates nothing, enforces no quota or disruption budget, runs no Job or
autoscaler and carries no request: tests of those belong in tests/integration.
"""
