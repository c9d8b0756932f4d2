"""What the kinds of `auth` share."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote_plus, urlencode

from ...._errors import InvalidInput
from ...._model.documents import Json, dig
from ...endpoints import Endpoint, Login, Request, require_success, send
from ...json_path import as_number
from ...measurements import NoData, Unusable
from ...target import AnalysisTarget

_USUAL_LIFETIME = 300.0  # of a token that does not tell
_RENEWED_AFTER = 0.8  # of its lifetime

Token = tuple[str, float]  # and the seconds that it has left


class TokenLogin(Login):
    """A bearer token, which is renewed before it expires."""

    keys: ClassVar[tuple[str, ...]]

    def __init__(self, what: str) -> None:
        super().__init__()
        self._what, self._lock = what, threading.Lock()
        self._token, self._renew_at = "", -math.inf

    @abstractmethod
    def _issue(self, target: AnalysisTarget, timeout: float) -> Token:
        """May raise NoData or Unusable."""

    def headers(self, url: str, request: Request, target: AnalysisTarget, timeout: float) -> dict[str, str]:
        with self._lock:
            if (now := time.monotonic()) >= self._renew_at:
                self._token, lifetime = self._issue(target, timeout)
                self._renew_at = now + _RENEWED_AFTER * lifetime
                self.secrets.add(self._token)
            return {"Authorization": f"Bearer {self._token}"}

    def _grant(self, issuer: Endpoint, form: dict[str, str], target: AnalysisTarget, timeout: float) -> Token:
        """One request to an OAuth2 token endpoint."""
        issuer = replace(issuer, secrets=(*issuer.secrets, *self.secrets, *map(quote_plus, self.secrets)))
        request = Request("POST", headers={"Content-Type": "application/x-www-form-urlencoded"}, body=urlencode(form))
        reply = send(issuer, request, target, timeout)
        answer = reply.json()
        require_success(issuer, reply, dig(answer, "error", default=""))
        token, lifetime = dig(answer, "access_token"), as_number(dig(answer, "expires_in"))
        if not (token and isinstance(token, str) and token.isascii() and token.isprintable()):
            raise NoData(f"{issuer.title} sent no access token")
        return token, lifetime if math.isfinite(lifetime) else _USUAL_LIFETIME


def refuse_runners_login(given: Json, needed: str, what: str, from_cluster: bool) -> None:
    """Whoever can write a Secret chooses its address, and must not get the runner's own cloud login sent there."""
    if from_cluster and needed not in given:
        raise InvalidInput(
            f"{what}: a provider from the cluster never gets the runner's own login. Put {needed} in its Secret, "
            "or give the provider in the run's own rollout_providers."
        )


def missing_library(package: str, what: str) -> InvalidInput:
    return InvalidInput(f"{what} needs the Python package {package}. Install it: pip install {package}")


@contextlib.contextmanager
def vendors_errors(what: str, advice: str) -> Iterator[None]:
    """Their text may quote a file or a reply, so only their type is told. A failed login may work the next time."""
    try:
        yield
    except (NoData, Unusable):
        raise
    except Exception as error:
        raise NoData(f"{what} got no credentials ({type(error).__name__}). {advice}") from None
