"""A real Kubernetes control plane, router and Prometheus on loopback, with a simulated node. See docs/sandbox.md."""

from __future__ import annotations

from tests.sandbox.cluster import Cluster
from tests.sandbox.state import ClusterAccess, Sandbox

__all__ = ["Cluster", "ClusterAccess", "Sandbox"]
