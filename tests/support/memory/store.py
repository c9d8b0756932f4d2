"""The cluster's objects. A stored one is never edited: a change stores another in its place."""

from __future__ import annotations

import collections
import json
import uuid
from collections.abc import Callable
from typing import Any

from tests.support.memory.clock import FakeClock

Watcher = Callable[[dict | None, dict | None], None]  # is given an object before and after a change


def clone(document: Any) -> Any:
    return json.loads(json.dumps(document))


def kind_of(item: dict) -> str:
    """As in "Pod" and "apps/Deployment". The versions of a kind share their objects."""
    return f"{item['apiVersion'].rpartition('/')[0]}/{item['kind']}".lstrip("/")


def labels_of(item: dict) -> dict[str, str]:
    return item["metadata"].get("labels", {})


def with_metadata(item: dict, **fields: object) -> dict:
    return {**item, "metadata": {**item["metadata"], **fields}}


def is_terminating(item: dict) -> bool:
    return "deletionTimestamp" in item["metadata"]


class Store:
    def __init__(self, clock: FakeClock) -> None:
        self.clock = clock
        self.changes: list[tuple[dict | None, dict | None]] = []
        self.watchers: list[Watcher] = []
        self._objects: dict[str, dict[tuple[str, str], dict]] = collections.defaultdict(dict)

    @property
    def version(self) -> int:
        return len(self.changes)

    def get(self, kind: str, namespace: str, name: str) -> dict | None:
        return self._objects[kind].get((namespace, name))

    def list(self, kind: str, namespace: str = "") -> list[dict]:
        """The oldest first."""
        return [item for (place, _name), item in self._objects[kind].items() if namespace in ("", place)]

    def everything(self) -> list[dict]:
        return [item for objects in self._objects.values() for item in objects.values()]

    def owned_by(self, owner: dict, kind: str) -> list[dict]:
        uid = owner["metadata"]["uid"]
        found = self.list(kind, owner["metadata"]["namespace"])
        return [item for item in found if any(ref["uid"] == uid for ref in item["metadata"].get("ownerReferences", []))]

    def add(self, item: dict) -> dict:
        uid = str(uuid.UUID(int=self.version + 1))
        return self.put(with_metadata(item, uid=uid, creationTimestamp=self.clock.api_timestamp()))

    def put(self, item: dict) -> dict:
        """What changes nothing keeps its resourceVersion."""
        objects = self._objects[kind_of(item)]
        before = objects.get(_key(item))
        if item == before:
            return before
        objects[_key(item)] = item = with_metadata(item, resourceVersion=str(self.version + 1))
        self._announce(before, item)
        return item

    def delete(self, item: dict) -> None:
        """A pod on a node is only marked, and its kubelet removes it. So is an object with finalizers."""
        if item["metadata"].get("finalizers"):
            self.put(
                item if is_terminating(item) else with_metadata(item, deletionTimestamp=self.clock.api_timestamp())
            )
        elif item["kind"] != "Pod" or "nodeName" not in item["spec"]:
            self.remove(item)
        elif not is_terminating(item):
            grace = item["spec"]["terminationGracePeriodSeconds"]
            self.put(
                with_metadata(item, deletionTimestamp=self.clock.api_timestamp(grace), deletionGracePeriodSeconds=grace)
            )

    def remove(self, item: dict) -> None:
        self._announce(self._objects[kind_of(item)].pop(_key(item)), None)

    def _announce(self, before: dict | None, after: dict | None) -> None:
        self.changes.append((before, after))
        for watcher in self.watchers:
            watcher(before, after)


def _key(item: dict) -> tuple[str, str]:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]
