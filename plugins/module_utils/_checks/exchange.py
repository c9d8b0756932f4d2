"""One HTTP request of a check. It is never repeated, and follows no redirect, which would carry its headers off."""

from __future__ import annotations

import http.client
import json
import ssl
import urllib.request
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from .._model.findings import Permission
from .._model.kinds import SERVICE, Ref
from .._model.marks import FIELD_MANAGER
from .endpoints import Endpoint
from .samples import NoData, Unusable
from .subject import Subject

try:
    import urllib3
except ImportError:
    pass  # the module reports missing libraries before it connects

PROXY_VERBS = {"GET": "get", "HEAD": "get", "POST": "create", "PUT": "update"}
_LARGEST_REPLY = 16 << 20
_URL_PUNCTUATION = "/%:@!$&'()*+,;=?"


@dataclass(frozen=True)
class Request:
    method: str = "GET"
    path: str = ""
    params: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body: str | None = None

    @property
    def payload(self) -> bytes | None:
        return None if self.body is None else self.body.encode()


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes

    def json(self) -> Any:
        """None if it is not JSON."""
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            return None


def send(endpoint: Endpoint, request: Request, subject: Subject, timeout: float) -> Reply:
    headers = {"User-Agent": FIELD_MANAGER, **request.headers, **endpoint.headers}
    transmit = _through_proxy if endpoint.service else _direct
    try:
        reply = transmit(endpoint, request, subject, headers, timeout)
    except (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError) as error:
        cause = getattr(error, "reason", None) or error
        if isinstance(cause, ssl.SSLCertVerificationError):
            problem = endpoint.quote(cause.verify_message)
            raise Unusable(f"the certificate of {endpoint.title} is not trusted ({problem}). Check ca_cert") from None
        raise NoData(f"no answer from {endpoint.title} ({endpoint.quote(cause)})") from None
    if len(reply.body) > _LARGEST_REPLY:
        raise NoData(f"the answer of {endpoint.title} is past the limit of {_LARGEST_REPLY >> 20} MiB")
    return reply


def require_success(endpoint: Endpoint, reply: Reply, detail: object = "") -> None:
    """For a source of figures, whose own trouble says nothing about the canary."""
    if 200 <= reply.status < 300:
        return
    if reply.status in (401, 403):
        raise Unusable(f"authentication failed: {endpoint.title} answered {reply.status}. Check its headers")
    answered = f"{endpoint.title} answered {reply.status}"
    if detail:
        answered += f": {endpoint.quote(detail)}"
    if 300 <= reply.status < 400:
        raise Unusable(f"{answered}, a redirect, which is never followed. Give the final URL")
    raise Unusable(answered) if reply.status in (400, 404, 405) else NoData(answered)


def proxy_permission(endpoint: Endpoint, method: str, subject: Subject) -> Permission:
    return Permission(SERVICE, _service_ref(endpoint, subject).namespace, (PROXY_VERBS[method],), "proxy")


def _service_ref(endpoint: Endpoint, subject: Subject) -> Ref:
    namespace, _slash, name = subject.fill(endpoint.service).partition("/")
    return Ref(SERVICE, namespace, name)


def _target(base: str, request: Request) -> str:
    """The base keeps its path and its query."""
    root, _mark, fixed = base.partition("?")
    path, _mark, inline = quote(request.path, safe=_URL_PUNCTUATION).partition("?")
    query = "&".join(filter(None, (fixed, inline, urlencode(request.params))))
    url = f"{root.rstrip('/')}/{path.lstrip('/')}" if path else root
    return f"{url}?{query}" if query else url


def _direct(endpoint: Endpoint, request: Request, subject: Subject, headers: dict[str, str], timeout: float) -> Reply:
    opener = urllib.request.OpenerDirector()  # unlike build_opener's, it has no handler for redirects
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    if endpoint.tls:
        opener.add_handler(urllib.request.HTTPSHandler(context=endpoint.tls))
    url = _target(subject.fill(endpoint.url), request)
    prepared = urllib.request.Request(url, request.payload, headers, method=request.method)
    with opener.open(prepared, timeout=timeout) as response:
        return Reply(response.status, response.read(_LARGEST_REPLY + 1))


def _through_proxy(
    endpoint: Endpoint, request: Request, subject: Subject, headers: dict[str, str], timeout: float
) -> Reply:
    connection, ref = subject.cluster.transport.connection, _service_ref(endpoint, subject)
    all_headers = urllib3.response.HTTPHeaderDict([*headers.items(), *connection.headers])  # type: ignore[attr-defined]
    response = connection.pool.request_encode_url(
        request.method,
        _target(f"{connection.host}{ref.path}/proxy/", request),
        body=request.payload,
        headers=all_headers,
        timeout=timeout,
        retries=False,
        redirect=False,
        preload_content=False,
    )
    with response:
        reply = Reply(response.status, response.read(_LARGEST_REPLY + 1))
    answer = reply.json() if reply.status >= 400 else None
    if isinstance(answer, dict) and answer.get("kind") == "Status":  # the API server's own answer
        problem = f"the API server cannot reach {endpoint.title}: {endpoint.quote(answer.get('message'))}"
        raise Unusable(problem) if reply.status in (403, 404) else NoData(problem)
    return reply
