"""The Kubernetes API over plain dicts. Only a 404 means absent."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from .._errors import ApiError
from .._model.documents import Json, dig
from .._model.kinds import Kind, Ref
from .._model.marks import FIELD_MANAGER
from .._model.selectors import as_query
from .clock import Clock
from .resources import listable_kinds
from .transport import JSON, Transport
from .watch import View

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_METADATA_ONLY = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_PAGE_SIZE = 2500
_LIST_ATTEMPTS = 3


class Cluster:
    """Inside `watching()`, `get` and `select` read from watches, so a wait can call them as often as it likes."""

    check_mode = False

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.changed = threading.Event()
        self.explaining = True  # whether to read what would only explain a wait, and not end it
        self._views: dict[tuple[Kind, str, str, str], View] | None = None
        self._recent: dict[Ref, Json | None] = {}
        self._served: dict[str, set[str]] = {}
        self._listable: dict[Kind, bool] | None = None

    def beside(self) -> Cluster:
        """A client of the same cluster for another thread."""
        return Cluster(self.transport)

    def fetch(self, ref: Ref) -> Json | None:
        """The object as it is now, never from a watch."""
        try:
            return self.transport.request("GET", ref.path, ref)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def get(self, ref: Ref) -> Json | None:
        """The object as it was since our last wait, or write to its kind. Treat it as read-only."""
        if self._views is None:
            if ref not in self._recent:
                self._recent[ref] = self.fetch(ref)
            return self._recent[ref]
        view = self._view(ref.kind, ref.namespace, "", f"metadata.name={ref.name}")
        self._recent[ref] = next(iter(view.objects()), None)
        return self._recent[ref]

    def select(self, kind: Kind, namespace: str, selector: Json | None = None) -> list[Json]:
        """The objects that a label selector selects. Treat them as read-only."""
        labels = as_query(selector or {})
        if self._views is None:
            return self._list(kind, namespace, {"labelSelector": labels})[0]
        return self._view(kind, namespace, labels, "").objects()

    def select_metadata(self, kind: Kind, namespace: str, selector: Json) -> list[Json]:
        return self._list(kind, namespace, {"labelSelector": as_query(selector)}, _METADATA_ONLY)[0]

    def select_by_fields(self, kind: Kind, namespace: str, fields: str) -> list[Json]:
        return self._list(kind, namespace, {"fieldSelector": fields})[0]

    def serves(self, kind: Kind) -> bool:
        """Discovery needs no permission, so this tells "not installed" from "forbidden"."""
        if kind.group and kind.api_version not in self._group_versions:
            return False
        if kind.root not in self._served:
            resources = self.transport.request("GET", kind.root, f"the API {kind.api_version}")["resources"]
            self._served[kind.root] = {resource["name"] for resource in resources}
        return kind.plural in self._served[kind.root]

    def listable_kinds(self) -> dict[Kind, bool]:
        """Every kind outside the core group, in its preferred version, and whether it is namespaced."""
        if self._listable is None:
            self._listable = listable_kinds(self.transport)
        return self._listable

    def create(self, ref: Ref, body: Json, dry_run: bool = False) -> Json:
        return self._write("POST", ref.kind.path(ref.namespace), ref, body, JSON, dry_run)

    def patch(self, ref: Ref, body: Json, content_type: str = MERGE, dry_run: bool = False) -> Json:
        return self._write("PATCH", ref.path, ref, body, content_type, dry_run)

    def delete(self, ref: Ref, preconditions: Json, propagation: str = "Background") -> None:
        options = {"preconditions": preconditions, "propagationPolicy": propagation}
        try:
            self.transport.request("DELETE", ref.path, ref, options)
        except ApiError as error:
            if error.status != 404:
                raise
        finally:
            self._outdate(ref.kind)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        if self._views is not None:
            yield
            return
        views = self._views = {}
        try:
            yield
        finally:
            self._views = None
            for view in views.values():
                view.stop()

    @contextlib.contextmanager
    def explaining_if(self, wanted: bool) -> Iterator[None]:
        before, self.explaining = self.explaining, wanted
        try:
            yield
        finally:
            self.explaining = before

    def forget(self) -> None:
        """Read everything afresh from now on."""
        self._recent.clear()

    def await_change(self, clock: Clock, timeout: float) -> None:
        for view in (self._views or {}).values():
            view.start()
        self.forget()
        clock.wait(self.changed, timeout)
        self.changed.clear()

    @functools.cached_property
    def _group_versions(self) -> set[str]:
        groups = self.transport.request("GET", "/apis", "the list of API groups")["groups"]
        return {version["groupVersion"] for group in groups for version in group["versions"]}

    def _write(self, method: str, path: str, ref: Ref, body: Json, content_type: str, dry_run: bool) -> Json:
        query = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict", "dryRun": "All" if dry_run else None}
        try:
            return self.transport.request(method, path, ref, body, query=query, content_type=content_type)
        finally:
            self._outdate(ref.kind)

    def _outdate(self, kind: Kind) -> None:
        """A watch may lag behind our own write, so the next read lists again."""
        self._recent = {ref: item for ref, item in self._recent.items() if ref.kind != kind}
        views = self._views or {}
        for key in [key for key in views if key[0] == kind]:
            views.pop(key).stop()

    def _view(self, kind: Kind, namespace: str, labels: str, fields: str) -> View:
        views = {} if self._views is None else self._views
        key, selection = (kind, namespace, labels, fields), {"labelSelector": labels, "fieldSelector": fields}

        def watch(query: Json, seconds: float) -> Any:
            path = kind.path(namespace)
            return self.transport.send("GET", path, kind.resource, query={**selection, **query}, stream_for=seconds)

        if key not in views:
            views[key] = View(lambda: self._list(kind, namespace, selection), watch, self.changed)
        return views[key]

    def _list(self, kind: Kind, namespace: str, query: Json, accept: str = JSON) -> tuple[list[Json], str]:
        subject = f"{kind.resource} in {namespace or 'all namespaces'}"
        items: list[Json] = []
        token, restarts = None, 0
        while True:
            paging = {"limit": _PAGE_SIZE, "continue": token}
            try:
                page = self.transport.request("GET", kind.path(namespace), subject, query=query | paging, accept=accept)
            except ApiError as error:
                restarts += 1
                if error.status != 410 or restarts == _LIST_ATTEMPTS:
                    raise
                items, token = [], None  # the continue token expired
                continue
            items += page.get("items") or []
            if not (token := dig(page, "metadata", "continue")):
                return items, page["metadata"]["resourceVersion"]
