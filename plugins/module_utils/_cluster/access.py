"""Who we are to the API server, and what we may do."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from .._errors import ApiError
from .._model.documents import Json, compact, dig
from .._model.findings import Permission
from .._model.kinds import Kind
from .client import Cluster

_AUTHORIZATION = "authorization.k8s.io/v1"

T = TypeVar("T")


class Forbidden:
    """In place of what the account may not read."""


def _review(cluster: Cluster, api_version: str, kind: str, spec: Json | None) -> Json:
    body = {"apiVersion": api_version, "kind": kind, **({"spec": spec} if spec else {})}
    ask = partial(cluster.transport.request, "POST", f"/apis/{api_version}/{kind.lower()}s", f"a {kind}", body)
    return dict(cluster.answer(compact(body), ask).get("status") or {})


def user_name(cluster: Cluster) -> str:
    """Empty where the server does not say, as before Kubernetes 1.28."""
    try:
        status = _review(cluster, "authentication.k8s.io/v1", "SelfSubjectReview", None)
    except ApiError as error:
        if error.status in (403, 404):
            return ""
        raise
    return str(dig(status, "userInfo", "username", default=""))


def unless_forbidden(read: Callable[[], T]) -> T | Forbidden:
    try:
        return read()
    except ApiError as error:
        if error.status != 403:
            raise
        return Forbidden()


def missing_permissions(cluster: Cluster, needed: Iterable[Permission]) -> list[str]:
    """One call lists a namespace's rules. That list may be incomplete, so what it lacks is asked for singly."""
    rules: dict[str, list[Json]] = {"": []}
    missing: dict[str, list[str]] = {}
    for need in dict.fromkeys(needed):
        if need.namespace not in rules:
            status = _review(cluster, _AUTHORIZATION, "SelfSubjectRulesReview", {"namespace": need.namespace})
            rules[need.namespace] = status.get("resourceRules") or []
        for verb in need.verbs:
            if not any(_grants(rule, need, verb) for rule in rules[need.namespace]) and not _may(cluster, need, verb):
                resource = f"{need.kind.resource}/{need.subresource}".rstrip("/")
                missing.setdefault(f"{resource} in {need.namespace or 'the cluster'}", []).append(verb)
    return [f"{', '.join(dict.fromkeys(verbs))} on {place}" for place, verbs in missing.items()]


def may_list(cluster: Cluster, namespace: str) -> Callable[[Kind], bool]:
    """Spares an account with few rights a 403 for each kind. Where the rules are incomplete, any is worth a try."""
    status = _review(cluster, _AUTHORIZATION, "SelfSubjectRulesReview", {"namespace": namespace})
    rules, incomplete = status.get("resourceRules") or [], bool(status.get("incomplete"))
    return lambda kind: incomplete or any(_grants(rule, Permission(kind, namespace, ()), "list") for rule in rules)


def _grants(rule: Json, need: Permission, verb: str) -> bool:
    resource = f"{need.kind.plural}/{need.subresource}".rstrip("/")
    wanted = {"verbs": verb, "apiGroups": need.kind.group, "resources": resource}
    return not rule.get("resourceNames") and all({"*", item} & set(rule.get(key) or []) for key, item in wanted.items())


def _may(cluster: Cluster, need: Permission, verb: str) -> bool:
    attributes = {"namespace": need.namespace, "verb": verb, "group": need.kind.group}
    attributes.update(resource=need.kind.plural, subresource=need.subresource)
    status = _review(cluster, _AUTHORIZATION, "SelfSubjectAccessReview", {"resourceAttributes": attributes})
    return bool(status.get("allowed"))
