"""What happens in a release, as values. The terminal, the history and the reports only render them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from .._input.values import spelt_duration
from .._model.codec import encode
from .._model.documents import Json
from .._model.kinds import Ref
from .._model.steps import Traffic


@dataclass(frozen=True)
class Event:
    name: ClassVar[str]  # part of the stored format, for those that go into the history
    text: ClassVar[str] = ""  # with its fields in braces
    stored: ClassVar[tuple[str, ...]] = ()  # the fields that the history keeps beside the text

    def __str__(self) -> str:
        return self.text.format_map(vars(self))

    def as_json(self) -> Json:
        return {"event": self.name, "message": str(self), "details": encode(self)}


# Transitions. lifecycle.py says what each does to the state. Those with no text stay out of the history.


@dataclass(frozen=True)
class Opened(Event):
    name = "opened"


@dataclass(frozen=True)
class Recovered(Event):
    name, text = "recovered", "found the remains of a release of {workload} that has no open record"
    workload: Ref
    rolled: bool


@dataclass(frozen=True)
class Resumed(Event):
    name, text = "resumed", "release {id} goes on"
    id: str


@dataclass(frozen=True)
class GateReached(Event):
    name, text = "waiting", "Step {step} awaits approval."
    number: int
    step: str


@dataclass(frozen=True)
class Inconclusive(Event):
    name, text = "waiting", "{message}"
    reason: str
    message: str


@dataclass(frozen=True)
class Approved(Event):
    name, text = "approved", "step {step} approved"
    number: int
    step: str


@dataclass(frozen=True)
class StepPassed(Event):
    name, text = "step_passed", "step {step} passed"
    number: int
    step: str


@dataclass(frozen=True)
class Stopped(Event):
    name, text = "waiting", "Stopped after step {step}, as asked."
    step: str


@dataclass(frozen=True)
class Held(Event):
    name, text = "waiting", "{message}"
    reason: str
    message: str


@dataclass(frozen=True)
class Promoting(Event):
    name, stored = "promoting", ("skips_steps",)
    after_steps: bool = False
    skips_steps: bool = False

    def __str__(self) -> str:
        if self.skips_steps:
            return "promoting without the remaining steps and checks"
        return "every step has passed; promoting" if self.after_steps else "promoting"


@dataclass(frozen=True)
class Rolling(Event):
    name = "rolling"


@dataclass(frozen=True)
class Rolled(Event):
    name = "rolled"


@dataclass(frozen=True)
class Finalising(Event):
    name, text = "handing_back", "handing the traffic back to {workload.name}"
    workload: Ref


@dataclass(frozen=True)
class Aborting(Event):
    name, text = "aborting", "aborting: {message}"
    reason: str
    message: str


@dataclass(frozen=True)
class Kept(Event):
    name, text = "kept", "the traffic is back on stable, and the new pods are kept"


@dataclass(frozen=True)
class Failed(Event):
    name, text = "failed", "{message}"
    reason: str
    message: str


@dataclass(frozen=True)
class Promoted(Event):
    name, text = "promoted", "promoted: {message}"
    message: str


@dataclass(frozen=True)
class Aborted(Event):
    name, text = "aborted", "aborted: {message}"
    message: str


@dataclass(frozen=True)
class Disproved(Event):
    name, text = "failed", "{message}"
    reason: str
    message: str


@dataclass(frozen=True)
class SoakBegan(Event):
    name, text = "soak_began", "the checks go on for {length}"
    length: str


@dataclass(frozen=True)
class SoakEnded(Event):
    name, text = "soak_ended", "{message}"
    message: str


@dataclass(frozen=True)
class SoakFailed(Event):
    name, text = "failed", "{message}"
    reason: str
    message: str


# The rest of the history.


@dataclass(frozen=True)
class Started(Event):
    name, text, stored = "started", "release {id} of {workload} started: {change}", ("change",)
    id: str
    workload: Ref
    change: str


@dataclass(frozen=True)
class PodsChanged(Event):
    name, text = "pods", "new pods: {pods}"
    pods: int


@dataclass(frozen=True)
class PodsRescaled(PodsChanged):
    text = "{workload.name} was scaled; new pods: {pods}"
    workload: Ref


@dataclass(frozen=True)
class PodsRolledBack(PodsChanged):
    text = "rolling back; new pods: {pods}"


@dataclass(frozen=True)
class TrafficChanged(Event):
    name, text = "weight", "traffic: {traffic}"
    traffic: Traffic


@dataclass(frozen=True)
class RoutingFailed(Event):
    name, text = "routing_error", "{message}"
    message: str


@dataclass(frozen=True)
class ChecksPassed(Event):
    name, text = "checks_passed", "checks passed: {summary}"
    summary: str


@dataclass(frozen=True)
class Paused(Event):
    name, text = "paused", "{message}"
    message: str


@dataclass(frozen=True)
class PauseLifted(Event):
    name, text = "pause_lifted", "the pause is lifted. {message}"
    message: str


@dataclass(frozen=True)
class WindowIgnored(Event):
    name, text = "window_ignored", "going on all the same: {objection}"
    objection: str


# Progress, which is shown and not stored.


@dataclass(frozen=True)
class Planned(Event):
    name, text = "planned", "plan for {workload}: {version} by {strategy}, through {routes}"
    workload: Ref
    version: str
    strategy: str
    routes: str
    change: str


@dataclass(frozen=True)
class SettingsPlanned(Event):
    name = "settings_planned"
    by_source: dict[str, list[str]]

    def __str__(self) -> str:
        parts = [f"{', '.join(names)} from {source}" for source, names in self.by_source.items()]
        return f"  settings: {'; '.join([*parts, 'the rest by default']) if parts else 'all by default'}"


@dataclass(frozen=True)
class ChangePlanned(Event):
    name, text = "change_planned", "{diff}"
    diff: str


@dataclass(frozen=True)
class StepPlanned(Event):
    name = "step_planned"
    number: int
    step: str
    canary: int
    baseline: int | None
    stable: int
    traffic: Traffic | int  # with no route, the share that follows from the pods
    pause: float | None  # None at a gate
    passed: bool

    def __str__(self) -> str:
        name = "" if self.step == str(self.number) else f" ({self.step})"
        baseline = "" if self.baseline is None else f", {self.baseline} baseline"
        carried = f"{self.traffic}% of the traffic" if isinstance(self.traffic, int) else self.traffic
        pause = "wait for approval" if self.pause is None else f"pause {spelt_duration(self.pause)}"
        pods = f"{self.canary} new{baseline} and {self.stable} stable pods"
        return f"  step {self.number}{name}: {pods}, {carried}, {pause}{' [passed]' if self.passed else ''}"


@dataclass(frozen=True)
class TwinPlanned(Event):
    name, text = "twin_planned", "  for the {side}: {twin.kind.name} {twin.name}, a twin of {original.name}"
    twin: Ref
    original: Ref
    side: str


@dataclass(frozen=True)
class PromotionPlanned(Event):
    name, text = "promotion_planned", "  then promote, hand the traffic back and clean up"


@dataclass(frozen=True)
class Wrote(Event):
    name = "wrote"
    action: str
    ref: Ref
    check_mode: bool = False

    def __str__(self) -> str:
        return f"{'would ' if self.check_mode else ''}{self.action} {self.ref}"


@dataclass(frozen=True)
class Waiting(Event):
    name, text = "waiting_for", "waiting for {what}: {status} [{seconds:.0f}s]"
    what: str
    status: str
    seconds: float


@dataclass(frozen=True)
class Tick(Event):
    """A wait goes on. It comes twice a second, for a live display."""

    name = "tick"
    what: str
    status: str
    seconds: float
    length: float | None  # where that is known
    is_pause: bool = False


@dataclass(frozen=True)
class StepTaken(Event):
    name = "step_taken"
    number: int
    steps: int
    step: str
    outcome: str  # passed, failed or awaits approval
    pods: int
    weight: int | None  # None where it followed pods that may never have served
    checks: list[str]
    seconds: float

    def __str__(self) -> str:
        name = "" if self.step == str(self.number) else f" ({self.step})"
        state = [
            f"{self.pods} new pod{'s' * (self.pods != 1)}",
            *[f"weight {self.weight}%"] * (self.weight is not None),
            *self.checks,
        ]
        took = spelt_duration(round(self.seconds))
        return f"step {self.number}/{self.steps}{name} {self.outcome} after {took}: {', '.join(state)}"


@dataclass(frozen=True)
class Notice(Event):
    """A remark for the reader, which nothing acts on."""

    name, text = "notice", "{message}"
    message: str
