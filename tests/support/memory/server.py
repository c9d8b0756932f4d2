"""The API server: from a call to its answer."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from tests.support.api import PATCH_TYPES, Resource
from tests.support.fault_proxy import Call
from tests.support.memory import ownership
from tests.support.memory.defaults import with_defaults
from tests.support.memory.patches import json_patch, merge
from tests.support.memory.resources import discovery
from tests.support.memory.selection import selector
from tests.support.memory.store import Store, clone, is_terminating, kind_of, with_metadata

USER = "admin"
APPLY = "application/apply-patch+yaml"
PATH = re.compile(
    r"/(api|apis)/(?P<api_version>v1|[^/]+/[^/]+)(/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<plural>[^/]+)(/(?P<name>[^/:]+)(:\d+)?(/(?P<subresource>[^/]+)/?)?)?"
)
VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
SET_BY_THE_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp")
WITHOUT_GENERATION = ("ConfigMap", "Event", "Namespace", "Node", "Secret", "Service", "ServiceAccount")


class Failure(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Target(NamedTuple):
    """What a path names. The parts that it lacks are empty."""

    resource: Resource
    namespace: str
    name: str
    subresource: str

    @property
    def kind(self) -> str:
        return f"{self.resource.group}/{self.resource.kind}".lstrip("/")

    def __str__(self) -> str:
        return f'{f"{self.resource.plural}.{self.resource.group}".rstrip(".")} "{self.name}"'


class Server:
    def __init__(self, store: Store, served: list[Resource], ask_pod: Callable[[dict], dict | None]) -> None:
        self.forbidden: set[tuple[str, str]] = set()  # verbs, each with a plural or a `plural/subresource`
        self.policies: list[Callable[[dict], str | None]] = []  # each says why it turns an object away
        self._store, self._ask_pod = store, ask_pod
        self._resources = {(entry.api_version, entry.plural): entry for entry in served}
        self._discovery = discovery(served)

    def serve(self, added: Resource) -> None:
        self._resources[added.api_version, added.plural] = added
        self._discovery = discovery(list(self._resources.values()))

    def answer(self, call: Call, privileged: bool = False) -> dict:
        """Raises Failure. A privileged caller is forbidden nothing."""
        body = json.loads(call.body or "{}")
        if call.path in self._discovery:
            return self._discovery[call.path]
        if call.path.endswith("reviews"):
            return {**body, "status": self._review(body)}
        target = self._target(call.path)
        if not privileged:
            self._authorize(call, target)
        match call.method, target.subresource:
            case "GET", "":
                return _as_version(self._existing(target), target) if target.name else self._list(target, call.query)
            case "GET", "proxy":
                return self._proxy(target)
            case "POST", "":
                return self._create(call, target._replace(name=self._name_for(body)), body)
            case "PUT" | "PATCH", "" | "status":
                return self._change(call, target, body)
            case ("DELETE", "") | ("POST", "eviction"):
                return self._delete(call, target, body.get("deleteOptions", body))
        raise NotImplementedError(f"the cluster in memory has no {call.method} {call.path}")

    def watch(self, call: Call, deliver: Callable[[dict], object]) -> Callable[[], None]:
        """Deliver each change as it happens. Returns the function that ends the watch."""
        target, selects = self._target(call.path), selector(call.query)

        def concerns(item: dict | None) -> bool:
            is_of_kind = item is not None and kind_of(item) == target.kind
            return is_of_kind and target.namespace in ("", item["metadata"].get("namespace")) and selects(item)

        def on_change(before: dict | None, after: dict | None) -> None:
            if concerns(after):
                deliver({"type": "MODIFIED", "object": clone(_as_version(after, target))})
            elif concerns(before):
                deliver({"type": "DELETED", "object": before})

        for change in self._store.changes[int(call.query["resourceVersion"]) :]:
            on_change(*change)
        self._store.watchers.append(on_change)
        return lambda: self._store.watchers.remove(on_change)

    def _target(self, path: str) -> Target:
        found = PATH.fullmatch(path)
        resource = found and self._resources.get((found["api_version"], found["plural"]))
        if not resource:
            raise Failure(404, "the server could not find the requested resource")
        return Target(resource, *(found[part] or "" for part in ("namespace", "name", "subresource")))

    def _authorize(self, call: Call, target: Target) -> None:
        verb = VERBS.get(call.method) or ("watch" if call.is_watch else "get" if target.name else "list")
        if not self._allows(verb, target.resource.plural, target.subresource):
            raise Failure(
                403, f'{target} is forbidden: User "{USER}" cannot {verb} resource "{target.resource.plural}"'
            )

    def _allows(self, verb: str, resource: str, subresource: str = "", **_others: str) -> bool:
        return (verb, f"{resource}/{subresource}".rstrip("/")) not in self.forbidden

    def _review(self, question: dict) -> dict:
        if question["kind"] == "SelfSubjectReview":
            return {"userInfo": {"username": USER}}
        if question["kind"] == "SelfSubjectRulesReview":  # rules cannot say "all but", and may be incomplete
            everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}
            return {"resourceRules": [] if self.forbidden else [everything], "incomplete": bool(self.forbidden)}
        return {"allowed": self._allows(**question["spec"]["resourceAttributes"])}

    def _existing(self, target: Target) -> dict:
        if item := self._store.get(target.kind, target.namespace, target.name):
            return item
        raise Failure(404, f"{target} not found")

    def _selected(self, target: Target, query: dict[str, str]) -> list[dict]:
        return list(filter(selector(query), self._store.list(target.kind, target.namespace)))

    def _list(self, target: Target, query: dict[str, str]) -> dict:
        found = sorted(self._selected(target, query), key=lambda item: item["metadata"]["name"])
        items = [_as_version(item, target) for item in found]
        if not target.resource.is_custom:
            items = [{key: item[key] for key in item if key not in ("apiVersion", "kind")} for item in items]
        return {"metadata": {"resourceVersion": str(self._store.version)}, "items": items}

    def _proxy(self, target: Target) -> dict:
        if answer := self._ask_pod(self._existing(target)):
            return answer
        raise Failure(503, "error trying to reach service: connection refused")

    def _name_for(self, item: dict) -> str:
        return item["metadata"].get("name") or f"{item['metadata']['generateName']}{self._store.version:05x}"

    def _create(self, call: Call, target: Target, body: dict) -> dict:
        if self._store.get(target.kind, target.namespace, target.name):
            raise Failure(409, f"{target} already exists")
        if target.namespace and not self._store.get("Namespace", "", target.namespace):
            raise Failure(404, f'namespaces "{target.namespace}" not found')
        metadata = {"name": target.name, "namespace": target.namespace} if target.namespace else {"name": target.name}
        blank = {"apiVersion": target.resource.api_version, "kind": target.resource.kind, "metadata": metadata}
        item = _written(call, target, blank, merge({**body, "status": None}, blank))
        if target.kind not in WITHOUT_GENERATION:
            item = with_metadata(item, generation=1)
        self._admit(target, item)
        return item if "dryRun" in call.query else self._store.add(item)

    def _change(self, call: Call, target: Target, body: dict | list) -> dict:
        content_type = call.headers["Content-Type"]
        if content_type == APPLY and not self._store.get(target.kind, target.namespace, target.name):
            return self._create(call, target, body)
        live = _as_version(self._existing(target), target)
        if call.method == "PUT" or content_type == APPLY:
            wanted = body
        elif content_type == PATCH_TYPES["json"]:
            wanted = json_patch(live, body)
        elif content_type == PATCH_TYPES["strategic"] and target.resource.is_custom:
            raise Failure(415, "the body of the request was in an unknown format")
        else:
            wanted = merge(live, body, strategic=content_type == PATCH_TYPES["strategic"])
        _check_preconditions(target, live, wanted["metadata"])
        item = {**live, "status": wanted["status"]} if target.subresource else _written(call, target, live, wanted)
        if "generation" in live["metadata"] and _generated_from(item) != _generated_from(live):
            item = with_metadata(item, generation=live["metadata"]["generation"] + 1)
        self._admit(target, item)
        if "dryRun" in call.query:
            return item
        item = self._store.put(item)
        if live["metadata"].get("finalizers") and is_terminating(item):
            self._store.delete(item)
        return item

    def _admit(self, target: Target, item: dict) -> None:
        for objection in filter(None, (policy(item) for policy in self.policies)):
            raise Failure(403, f"{target} is forbidden: {objection}")

    def _delete(self, call: Call, target: Target, options: dict) -> dict:
        for item in [self._existing(target)] if target.name else self._selected(target, call.query):
            _check_preconditions(target, item, options.get("preconditions") or {})
            if "dryRun" not in call.query:
                if options.get("propagationPolicy") == "Orphan":
                    self._orphan_dependents(item)
                self._store.delete(item)
        return {"kind": "Status", "status": "Success"}

    def _orphan_dependents(self, owner: dict) -> None:
        for item in self._store.everything():
            owners = item["metadata"].get("ownerReferences", [])
            if (others := [each for each in owners if each["uid"] != owner["metadata"]["uid"]]) != owners:
                self._store.put(merge(item, {"metadata": {"ownerReferences": others or None}}))


def _as_version(item: dict, target: Target) -> dict:
    return {**item, "apiVersion": target.resource.api_version}


def _check_preconditions(target: Target, live: dict, expected: dict) -> None:
    if any(expected.get(key) not in (None, live["metadata"][key]) for key in ("uid", "resourceVersion")):
        raise Failure(409, f"Operation cannot be fulfilled on {target}: the object has been modified")


def _written(call: Call, target: Target, live: dict, wanted: dict) -> dict:
    """What a write makes of an object. Its status, and the metadata that is the server's, stay as they are."""
    manager, built_in = call.query.get("fieldManager", ""), not target.resource.is_custom
    wanted = merge(wanted, {"status": None, "metadata": dict.fromkeys(SET_BY_THE_SERVER)})
    if call.headers["Content-Type"] == APPLY:
        try:
            item = ownership.applied(live, wanted, manager, built_in, force=call.query.get("force") == "true")
        except ownership.Conflict as conflict:
            raise Failure(409, str(conflict)) from None
    else:
        item = ownership.updated(live, with_defaults(wanted), manager, built_in)
    kept = {key: live["metadata"][key] for key in SET_BY_THE_SERVER if key in live["metadata"]}
    return with_defaults(with_metadata(item, **kept) | ({"status": live["status"]} if "status" in live else {}))


def _generated_from(item: dict) -> tuple:
    """What the generation counts the changes of. A Deployment hands its annotations on to its ReplicaSet."""
    return item.get("spec"), item["kind"] == "Deployment" and item["metadata"].get("annotations")
