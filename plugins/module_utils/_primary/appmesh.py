"""App Mesh for an application that has none of its objects yet. The appmesh router then drives what is made here.

A pod may match only one VirtualNode. So the application's node selects none, and stands for the main Service.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._errors import ApiError
from .._model.documents import Json, dig
from .._model.findings import MANAGE, Finding, Permission, warning
from .._model.kinds import Kind, Ref
from .._model.marks import suffixed
from .._model.scope import PRIMARY
from .._model.selectors import Labels, selects
from .._model.steps import CANARY
from .._model.templates import labels_of
from .._state.invocation import is_ours
from .._state.release import Release
from .settings import Mesh, Settings

_API = "appmesh.k8s.aws/v1beta2"
_MESH = Kind(_API, "Mesh", "meshes")
VIRTUAL_NODE = Kind(_API, "VirtualNode", "virtualnodes")
_VIRTUAL_ROUTER = Kind(_API, "VirtualRouter", "virtualrouters")
_VIRTUAL_SERVICE = Kind(_API, "VirtualService", "virtualservices")
_NAMESPACE = Kind("v1", "Namespace", "namespaces")
_KINDS = (_VIRTUAL_SERVICE, _VIRTUAL_ROUTER, VIRTUAL_NODE)  # each refers to the next, and must be deleted before it


class PrimaryMesh:
    def __init__(self, release: Release, mesh: Mesh, service: str) -> None:
        self._release, self._cluster, self._journal = release, release.cluster, release.journal
        self._mesh, self._namespace = mesh, release.ref.namespace
        self._main, self._primary, self._canary = service, suffixed(service, PRIMARY), suffixed(service, CANARY)

    def permissions(self) -> list[Permission]:
        return [Permission(kind, self._namespace, MANAGE) for kind in _KINDS]

    def findings(self, pod_labels: Labels) -> Iterator[Finding]:
        if not self._cluster.serves(_VIRTUAL_ROUTER):
            yield Finding(f"This cluster does not serve {_API}. Install the App Mesh controller, or unset the mesh.")
            return
        yield from self._membership()
        for ref in (*self._applications(), *self._sides()):
            if (holder := self._cluster.get(ref)) and not is_ours(holder, self._release.ref):
                yield Finding(f"{ref} exists, and `mesh` sets App Mesh up from nothing. Delete it, or unset the mesh.")
        for node in self._cluster.select(VIRTUAL_NODE, self._namespace):
            selector = dig(node, "spec", "podSelector")
            if selector is not None and selects(selector, pod_labels) and not is_ours(node, self._release.ref):
                yield Finding(
                    f"VirtualNode {node['metadata']['name']} selects these pods, and a pod may have only one."
                )

    def ensure(self, port: int, original_pods: Json, primary_pods: Json) -> None:
        """Before the primary's first pod, which gets its sidecar only if its node exists."""
        listeners = [{"portMapping": {"port": port, "protocol": "http"}}]
        backends = [{"virtualService": _backend(name)} for name in self._mesh.backends] or None
        for name, pods in ((self._main, None), (self._primary, primary_pods), (self._canary, original_pods)):
            discovery = {"dns": {"hostname": f"{name}.{self._namespace}.svc.cluster.local"}}
            self._write(
                VIRTUAL_NODE, name, listeners=listeners, serviceDiscovery=discovery, backends=backends, podSelector=pods
            )
        for name in (self._main, self._canary):
            self._write(_VIRTUAL_ROUTER, name, listeners=listeners, routes=self._routes(name))
            provider = {"virtualRouter": {"virtualRouterRef": {"name": name}}}
            self._write(_VIRTUAL_SERVICE, name, awsName=f"{name}.{self._namespace}", provider=provider)

    def join_original(self, original_pods: Json) -> None:
        """Before the original's pods come back for good: they belong to the application's node."""
        for name, pods in ((self._canary, None), (self._main, original_pods)):
            if (node := self._cluster.get(self._ref(VIRTUAL_NODE, name))) and is_ours(node, self._release.ref):
                self._write(VIRTUAL_NODE, name, podSelector=pods)

    def remove(self) -> None:
        """Clients go on calling the application's virtual service, so that becomes the user's own."""
        for ref in self._applications():
            self._journal.give_to_user(ref)
        for ref in self._sides():
            self._journal.delete(ref)

    def _ref(self, kind: Kind, name: str) -> Ref:
        return Ref(kind, self._namespace, name)

    def _applications(self) -> list[Ref]:
        return [self._ref(kind, self._main) for kind in _KINDS]

    def _sides(self) -> list[Ref]:
        return [*(self._ref(kind, self._canary) for kind in _KINDS), self._ref(VIRTUAL_NODE, self._primary)]

    def _write(self, kind: Kind, name: str, **spec: object) -> None:
        self._journal.ensure(self._ref(kind, name), {"spec": spec}, persistent=True)

    def _routes(self, name: str) -> list[Json]:
        """A router that exists keeps its targets and weights, and any routes that were added to it."""
        action = {"weightedTargets": [{"virtualNodeRef": {"name": name}, "weight": 100}]}
        first = [{"name": name, "httpRoute": {"action": action}}]
        routes: list[Json] = dig(self._cluster.fetch(self._ref(_VIRTUAL_ROUTER, name)), "spec", "routes") or first
        routes = [dict(route) for route in routes]
        for route in routes:
            if route["name"] == name and (http := route.get("httpRoute")):
                route["httpRoute"] = {**http, "match": {**http.get("match", {}), "prefix": self._mesh.prefix}}
        return routes

    def _membership(self) -> Iterator[Finding]:
        """The controller puts an object into whichever Mesh selects its namespace, so the name can only be checked."""
        name = self._mesh.name
        try:
            mesh = self._cluster.get(Ref(_MESH, "", name))
            namespace = self._cluster.get(Ref(_NAMESPACE, "", self._namespace))
        except ApiError as error:
            if error.status != 403:
                raise
            yield warning(f"Cannot tell whether Mesh {name} covers this namespace: reading one of them is forbidden.")
            return
        selector = dig(mesh, "spec", "namespaceSelector")
        if mesh is None:
            yield Finding(f"There is no Mesh {name}. Create it, or correct the name in rollout_primary.")
        elif selector is None or not selects(selector, labels_of(namespace or {})):
            yield Finding(
                f"The namespaceSelector of Mesh {name} does not select {self._namespace}. Label the namespace."
            )


def mesh_of(release: Release, settings: Settings) -> PrimaryMesh | None:
    return PrimaryMesh(release, settings.mesh, settings.services[0]) if settings.mesh else None


def _backend(name: str) -> Json:
    if name.startswith("arn:"):
        return {"virtualServiceARN": name}
    namespace, _slash, name = name.rpartition("/")
    return {"virtualServiceRef": {"name": name, **({"namespace": namespace} if namespace else {})}}
