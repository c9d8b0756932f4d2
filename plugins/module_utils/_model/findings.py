"""What the preflight can find."""

from __future__ import annotations

from dataclasses import dataclass

from .kinds import Kind

UNHEALTHY = "unhealthy"  # once accepted, an abort does not wait for stable pods either

# The words of `rollout_ignore`.
IGNORABLE = (
    "autoscaler",
    "default_backend",
    "gateway_feature",
    "gitops",
    "network_policy",
    "policy",
    "quota",
    "service_managed",
    "stable_endpoint",
    UNHEALTHY,
    "unrouted_service",
)


@dataclass(frozen=True)
class Finding:
    message: str
    refuses: bool = True
    word: str | None = None  # set where the user may accept the risk


def warning(message: str) -> Finding:
    return Finding(message, refuses=False)


READ = ("get", "list", "watch")
EDIT = (*READ, "patch")
MANAGE = (*EDIT, "create", "delete")


@dataclass(frozen=True)
class Permission:
    kind: Kind
    namespace: str
    verbs: tuple[str, ...]
    subresource: str = ""
