"""What the checks of one pause are about, and the placeholders that stand for it."""

from __future__ import annotations

import math
import re
import time
from dataclasses import dataclass, field
from typing import Any

from .._cluster.client import Cluster
from .._errors import InvalidInput
from .._input import values
from .._model.documents import Json, compact
from .._model.steps import BASELINE, CANARY, STABLE

SIDES = (STABLE, CANARY, BASELINE)
PLACEHOLDERS = frozenset(
    ["namespace", "workload", "version", "weight", "started", "now", "window"]
    + [f"{side}_{part}" for side in SIDES for part in ("service", "pods")]
)
EACH_SIDE = frozenset(["service", "pods"])

# Lower case only, so that ${HOME} in a Job's script and ${1} in PromQL are left alone. `$${x}` gives `${x}`.
_PLACEHOLDER = re.compile(r"(\$?)\$\{([a-z][a-z_]*)\}")
_NO_NAME = "-"  # an empty regex would match every series that lacks the label


@dataclass(frozen=True)
class Window:
    """The time that one measurement is about, in Unix seconds."""

    start: float
    end: float
    delayed: bool = False  # it does not end now

    @property
    def seconds(self) -> int:
        return int(self.end - self.start)

    @property
    def milliseconds(self) -> tuple[int, int]:
        return math.ceil(1000 * self.start), int(1000 * self.end)


@dataclass
class AnalysisTarget:
    cluster: Cluster
    namespace: str
    workload: str
    weight: int = 0
    services: dict[str, list[str]] = field(default_factory=dict)  # by side; the routed ones first
    pods: dict[str, list[str]] = field(default_factory=dict)  # by side; the sides that exist are the keys
    ports: list[str] = field(default_factory=list)  # the Services' names and numbers
    routes: list[Json] = field(default_factory=list)  # as they are during the pause
    source: str | None = None  # whose metrics the routes point to
    metadata: Json = field(default_factory=dict)  # the user's labels and annotations for what a check creates
    started: float = field(default_factory=time.time)
    step_began: str = ""  # by the API server's clock; it is earlier than the pause, by the time that the pods took
    containers: list[str] = field(default_factory=list)  # of the new version
    crashes: dict[tuple[str, str], int] = field(default_factory=dict)  # by new pod and container, its restarts
    version: str = ""  # a digest of the new pod template
    in_soak: bool = False  # both sides are the workload itself, and routers count its requests as stable's

    def placeholders(self, side: str | None = None, window: Window | None = None) -> dict[str, str]:
        """With `side`, ${service} and ${pods} stand for that side."""
        known = {"namespace": self.namespace, "workload": self.workload, "weight": str(self.weight)}
        known["version"] = self.version
        window = window or Window(self.started, time.time())
        known.update(started=str(int(window.start)), now=str(int(window.end)), window=str(max(window.seconds, 1)))
        known.update({f"{name}_service": services[0] for name, services in self.services.items() if services})
        known.update({f"{name}_pods": any_of(pods) for name, pods in self.pods.items()})
        known.update({part: known[f"{side}_{part}"] for part in EACH_SIDE if f"{side}_{part}" in known})
        return known

    def fill(self, template: Any, side: str | None = None, window: Window | None = None) -> Any:
        """Every value is a Kubernetes name or a number, so none needs escaping."""
        return _fill(template, self.placeholders(side, window))


def any_of(names: list[str]) -> str:
    """A regex for just these names. It has no backslash, which a quoted PromQL string would take for an escape."""
    return "|".join(name.replace(".", "[.]") for name in sorted(names)) or _NO_NAME


def placeholders_in(template: Any, what: str, known: frozenset[str] = PLACEHOLDERS) -> set[str]:
    used = {name for escape, name in _PLACEHOLDER.findall(compact(template)) if not escape}
    if unknown := used - known:
        name = min(unknown)
        raise InvalidInput(
            f"{what}: ${{{name}}} is not a placeholder. {values.did_you_mean(name, known)} "
            f"For the text itself, write $${{{name}}}."
        )
    return used


def escaped(text: str) -> str:
    """The template that gives this very text."""
    return re.sub(r"\$\{[a-z][a-z_]*\}", r"$\g<0>", text)


def _fill(template: Any, known: dict[str, str]) -> Any:
    if isinstance(template, dict):
        return {key: _fill(item, known) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(item, known) for item in template]
    if isinstance(template, str):
        return _PLACEHOLDER.sub(lambda found: found[0][1:] if found[1] else known[found[2]], template)
    return template
