"""What every store of metrics does. A new one is a subclass in a file of its own, and a line in registry.py.

A provider only asks. Limits, intervals and what to make of no data stay in the check.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from ..._errors import InvalidInput
from ..._input import values
from ..._model.documents import Json
from ..endpoints import ENDPOINT_KEYS, parse_endpoint
from ..target import AnalysisTarget


@dataclass(frozen=True)
class Series:
    labels: dict[str, str]
    value: float


class Provider(ABC):
    type: ClassVar[str]
    keys: ClassVar[tuple[str, ...]] = ENDPOINT_KEYS  # of its entry in rollout_providers, beside `type`

    def __init__(self, given: Json, what: str) -> None:
        self.endpoint = parse_endpoint(given, what, title=what)

    @abstractmethod
    def query(self, text: str, target: AnalysisTarget, timeout: float) -> list[Series]:
        """Labelled numbers. Raises NoData or Unusable where the store gives none that can be trusted."""


Providers = dict[str, Provider]


def choose(providers: Providers, name: Any, what: str) -> Provider:
    if values.unset(name) and len(providers) == 1:
        return next(iter(providers.values()))
    if not providers:
        raise InvalidInput(f"{what} needs rollout_providers. Give them on every run, or keep them in a Secret.")
    if values.unset(name):
        raise InvalidInput(f"{what}: name its provider, since there are several: {', '.join(providers)}.")
    if str(name) not in providers:
        hint = values.did_you_mean(str(name), providers)
        raise InvalidInput(f"{what}: rollout_providers has no {values.shown(name)}. {hint}")
    return providers[str(name)]


def provider_of(given: Json, settings: Json, what: str) -> Any:
    """`provider` may stand beside the check's name or among its settings."""
    if "provider" in given and "provider" in settings:
        raise InvalidInput(f"{what}: provider is given twice. Keep one.")
    return given.get("provider", settings.get("provider"))
