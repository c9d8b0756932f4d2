"""`rollout_load`: requests for a canary that has no clients, and a verdict on their answers."""

from __future__ import annotations

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._errors import InvalidInput, RolloutError
from .._input import values
from .._model.documents import Json
from .._model.findings import Permission
from .._model.steps import CANARY
from .base import PeriodicCheck
from .endpoints import Endpoint, Request, proxy_permission, refuse_consumed_headers, send
from .http_check import own_endpoint, parse_request
from .measurements import FAIL, PASS, Limits, Measurement, NoData, Unusable, figure, number, percent
from .providers.base import Providers
from .target import AnalysisTarget, placeholders_in

MAX_RATE = 100
_DEFAULT_RATE, _DEFAULT_MIN = 5, 99
_MOST_AT_ONCE = 10
_FEWEST_REQUESTS = 10  # for a pass
_ADDRESS_KEYS = ("url", "ca_cert", "validate_certs")
_GOOD, _BAD, _UNANSWERED = "good", "bad", "unanswered"


def load_entry(settings: Any) -> Json:
    """The variable as one of a step's checks."""
    return {"name": LoadCheck.kind, LoadCheck.kind: settings}


class LoadCheck(PeriodicCheck):
    kind = "load"
    keys = ()
    soaks = False

    def __init__(self, name: str, given: Json, providers: Providers) -> None:
        super().__init__(name, {**given, "interval": 2}, providers)
        what = self.kind
        settings = values.mapping(given[self.kind], what, ("path", "rate", "port", "headers", "min", *_ADDRESS_KEYS))
        self._rate = number(str(settings.get("rate", _DEFAULT_RATE)).removesuffix("/s"), f"{what}: rate")
        if not 0.1 <= self._rate <= MAX_RATE:
            raise InvalidInput(f"{what}: rate is in requests a second. Give 0.1 to {MAX_RATE}.")
        self._min = percent(settings.get("min", _DEFAULT_MIN), f"{what}: min")
        if 0 < self._min < 1:
            raise InvalidInput(f"{what}: min is a percentage. Write 99, not 0.99.")
        self.limits, self._request = Limits(min=self._min, unit="%"), parse_request(settings, what)
        self._port = values.optional(values.text, settings, "port", what)
        address = {key: settings[key] for key in _ADDRESS_KEYS if key in settings}
        if address and self._port:
            raise InvalidInput(f"{what}: port is for the canary Service, and a url has its own. Keep one.")
        self._url = own_endpoint(address, what) if address else None
        if not self._url:
            refuse_consumed_headers(self._request.headers, what)
        where = self._url.url if self._url else "${canary_service}"
        self.placeholders = placeholders_in([self._request.path, self._request.headers, where], what)
        self._lock, self._next = threading.Lock(), 0.0
        self._answers, self._trouble = Counter[str](), ""
        self._left: Callable[[], float] = lambda: 0

    @property
    def passes_the_router(self) -> bool:
        return self._url is not None

    def least_time(self, pause: float) -> float:
        return max(pause, _FEWEST_REQUESTS / self._rate)

    def require(self, target: AnalysisTarget) -> None:
        if CANARY not in target.pods:
            raise Unusable("it is for a canary, and no release is open")
        super().require(target)
        if not self._url and (self._port or next(iter(target.ports), "")) not in target.ports:
            raise Unusable(f"the Service has no such port. It has: {', '.join(target.ports) or 'none'}")

    def try_out(self, target: AnalysisTarget) -> None:
        """The canary does not exist yet."""

    def permissions(self, target: AnalysisTarget) -> list[Permission]:
        return [] if self._url else [proxy_permission(self._endpoint(target), "GET", target)]

    def side_effect(self) -> str:
        return "sends load"

    def accompany(self, target: AnalysisTarget, stopped: threading.Event, left: Callable[[], float]) -> None:
        self._left = left
        for _sender in range(min(math.ceil(self._rate), _MOST_AT_ONCE)):
            threading.Thread(target=self._keep_sending, args=(target, stopped), daemon=True).start()

    def measure(self, target: AnalysisTarget) -> Measurement:
        with self._lock:
            answers, trouble = self._answers.copy(), self._trouble
        if (sent := answers.total()) < _FEWEST_REQUESTS:
            raise NoData(f"{sent} of {_FEWEST_REQUESTS} requests so far")
        share, counts = 100 * answers[_GOOD] / sent, f"{answers[_GOOD]:,} of {sent:,} requests succeeded"
        if share >= self._min:
            return Measurement(PASS, counts, share)
        # A request that got no answer may have been lost on the way, so it only keeps the step from passing.
        # So does an early error that the rest of the pause can make up for.
        planned = sent + self._rate * max(self._left(), 0)
        if 100 * (planned - answers[_BAD]) / planned >= self._min:
            raise NoData(f"{counts}: {trouble}")
        return Measurement(FAIL, f"{counts}, below the minimum of {figure(self._min, '%')}: {trouble}", share)

    def _endpoint(self, target: AnalysisTarget) -> Endpoint:
        service = f"{target.namespace}/${{canary_service}}:{self._port or next(iter(target.ports), '')}"
        return self._url or Endpoint("the canary", service=service)

    def _keep_sending(self, target: AnalysisTarget, stopped: threading.Event) -> None:
        endpoint, request = self._endpoint(target), self._request
        while not stopped.wait(self._turn()):
            filled = replace(request, path=target.fill(request.path), headers=target.fill(request.headers))
            outcome, trouble = self._outcome(endpoint, filled, target)
            with self._lock:
                self._answers[outcome] += 1
                self._trouble = trouble or self._trouble

    def _turn(self) -> float:
        """The seconds until the next request. Lost time is not made up for, so there is never a burst."""
        with self._lock:
            now = time.monotonic()
            self._next = max(self._next + 1 / self._rate, now)
            return self._next - now

    def _outcome(self, endpoint: Endpoint, request: Request, target: AnalysisTarget) -> tuple[str, str]:
        try:
            status = send(endpoint, request, target, self.timeout).status
        except (NoData, Unusable, RolloutError) as problem:
            return _UNANSWERED, str(problem)
        return (_GOOD, "") if status < 400 else (_BAD, f"{endpoint.title} answered {status}")
