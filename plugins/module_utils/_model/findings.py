"""What the preflight can find."""

from __future__ import annotations

from dataclasses import dataclass

from .kinds import Kind

UNHEALTHY = "unhealthy"  # once accepted, an abort does not wait for stable pods either

WINDOW = "window"  # accepted for one run, unlike the others

HELM_WORDS = HELM_HOOKS, UNSTABLE_CHART, UNSTAGED = ("helm_hooks", "unstable_chart", "unstaged")

# The words of `rollout_ignore`.
IGNORABLE = (
    "autoscaler",
    "default_backend",
    "dry_run",
    "gateway_feature",
    "gitops",
    "image_trigger",
    "network_policy",
    "placement",
    "policy",
    "port",
    "prerequisite",
    "quota",
    "runtime_label",
    "service_managed",
    "shared_canary",
    "stable_endpoint",
    UNHEALTHY,
    "unrouted_service",
    *HELM_WORDS,
    WINDOW,
)


@dataclass(frozen=True)
class Finding:
    message: str
    refuses: bool = True
    word: str | None = None  # set where the user may accept the risk
    lacks: str = ""  # the permission for want of which `message` could not be checked


def warning(message: str) -> Finding:
    return Finding(message, refuses=False)


def unchecked(what: str, verb: str, kind: Kind) -> Finding:
    """For a look that a release can do without. All of them make one warning."""
    return Finding(what, refuses=False, lacks=f"{verb} on {kind.resource}")


READ = ("get", "list", "watch")
EDIT = (*READ, "patch")
MANAGE = (*EDIT, "create", "delete")


@dataclass(frozen=True)
class Permission:
    kind: Kind
    namespace: str
    verbs: tuple[str, ...]
    subresource: str = ""
