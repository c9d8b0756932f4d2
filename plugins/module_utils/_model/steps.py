"""What a step asks for: pods, traffic and a pause."""

from __future__ import annotations

from dataclasses import dataclass, field

from .documents import Json

APPROVE = "approve"
STABLE, CANARY, BASELINE = "stable", "canary", "baseline"


@dataclass(frozen=True)
class Amount:
    """A count of pods, or a percentage of them."""

    value: int
    percent: bool = False

    def of(self, total: int) -> int:
        """Rounded up, and never more than there are."""
        return min(total, -(-total * self.value // 100) if self.percent else self.value)

    def share_of(self, total: int) -> int:
        """The same amount as a whole percentage."""
        if self.percent or not total:
            return min(self.value, 100)
        return max(round(100 * self.of(total) / total), min(self.value, 1))

    def __str__(self) -> str:
        return f"{self.value}%" if self.percent else str(self.value)


@dataclass(frozen=True)
class Batch:
    """The pods that a step wants at the new version."""

    pods: Amount
    baseline: bool = False  # as many fresh pods of the old version beside them
    nodes: str | None = None  # a label selector


@dataclass(frozen=True)
class Destination:
    """A third receiver of traffic: one of the release's sides, or any Service."""

    weight: int
    side: str | None = None
    service: str | None = None


@dataclass(frozen=True)
class Traffic:
    """A whole routing state. Stable gets what remains; the default is the route as its owner wrote it."""

    weight: int = 0
    match: list[Json] = field(default_factory=list)
    mirror: int = 0
    sticky: bool = False
    destinations: list[Destination] = field(default_factory=list)

    @property
    def stable_weight(self) -> int:
        return 100 - self.weight - sum(destination.weight for destination in self.destinations)

    @property
    def reaches_canary(self) -> bool:
        return bool(self.weight or self.match or self.mirror)

    @property
    def diverted(self) -> bool:
        return self.reaches_canary or self.stable_weight < 100

    def exceeds(self, other: Traffic) -> bool:
        """Whether any receiver but stable gets requests that it does not get under `other`."""
        shares = {(entry.side, entry.service): entry.weight for entry in other.destinations}
        return (
            self.weight > other.weight
            or self.mirror > other.mirror
            or any(match not in other.match for match in self.match)
            or any(entry.weight > shares.get((entry.side, entry.service), 0) for entry in self.destinations)
        )

    def __str__(self) -> str:
        parts = [f"weight {self.weight}%"]
        parts += [f"{entry.weight}% to {entry.side or entry.service}" for entry in self.destinations]
        extras = {"matching requests": self.match, f"mirror {self.mirror}%": self.mirror, "sticky": self.sticky}
        return ", ".join([*parts, *(text for text, used in extras.items() if used)])


@dataclass(frozen=True)
class Pause:
    seconds: float = 0
    gate: bool = False


@dataclass(frozen=True)
class Step:
    name: str
    batch: Batch
    traffic: Traffic
    pause: float = 0
    gate: bool = False  # waits for an approval
    checks: list[Json] = field(default_factory=list)
    weight_follows_pods: bool = False

    def traffic_for(self, replicas: int) -> Traffic:
        if not self.weight_follows_pods:
            return self.traffic
        return Traffic(self.batch.pods.share_of(replicas), sticky=self.traffic.sticky)
