"""A small, thread-safe Kubernetes client over plain dicts."""

from __future__ import annotations

import json
from typing import Any, NamedTuple
from urllib.parse import urlencode

import urllib3

MANAGER = "tests"
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}
DISCOVERY_FORMAT = ",".join(  # Kubernetes 1.29 has only the beta
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)
# A bare kind name means the one in these groups, if there is one: "StatefulSet" is not Kruise's.
PREFERRED_GROUPS = ("", "apps")
SNAPSHOT_BUILT_INS = (
    "ConfigMap",
    "DaemonSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "Ingress",
    "Job",
    "Secret",
    "Service",
    "StatefulSet",
)


class ApiError(Exception):
    def __init__(self, method: str, path: str, status: int, body: Any) -> None:
        super().__init__(f"{method} {path}: {status} {body.get('message', body) if isinstance(body, dict) else body}")
        self.status = status
        self.body = body


class Resource(NamedTuple):
    group: str
    api_version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def qualified_kind(self) -> str:
        return f"{self.api_version}/{self.kind}"

    @property
    def is_custom(self) -> bool:
        # Built-in groups have no dot or end in .k8s.io. So does Gateway API's, although it comes as CRDs.
        return self.group == "gateway.networking.k8s.io" or ("." in self.group and not self.group.endswith(".k8s.io"))

    def path(self, namespace: str | None, name: str | None = None, subresource: str | None = None) -> str:
        scope = f"namespaces/{namespace}" if namespace and self.namespaced else None
        parts = ["/apis" if self.group else "/api", self.api_version, scope, self.plural, name, subresource]
        return "/".join(filter(None, parts))


class Api:
    """`kind` is a name such as "Deployment" or, where that is ambiguous, "apps.kruise.io/v1beta1/StatefulSet".

    `namespace` is None for an object of the whole cluster, and to list across namespaces.
    """

    def __init__(self, server: str, token: str, ca_cert: str) -> None:
        self._server = server
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": MANAGER}
        self._http = urllib3.PoolManager(ca_certs=ca_cert, maxsize=16, retries=False, timeout=60)
        self._resources: list[Resource] = []

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        content_type: str = "application/json",
        accept: str = "application/json, */*",
    ) -> Any:
        """Return the answer, parsed if it is JSON. Raise ApiError for any status but a success."""
        headers = {**self._headers, "Content-Type": content_type, "Accept": accept}
        data = None if body is None else json.dumps(body).encode()
        # A 429 is tried again: the API server sends one while it warms its cache for a new kind. So is a read whose
        # connection was closed under it, as an idle one may be. A write is not, as it may have taken effect.
        rereads = 2 if method == "GET" else 0
        retries = urllib3.Retry(total=10, connect=0, read=rereads, other=0, allowed_methods=None, raise_on_status=False)
        reply = self._http.request(method, self._server + path, body=data, headers=headers, retries=retries)
        is_json = reply.data and "json" in reply.headers.get("Content-Type", "")
        content = reply.json() if is_json else reply.data.decode()
        if reply.status >= 300:
            raise ApiError(method, path, reply.status, content)
        return content

    def create(self, obj: dict, manager: str = MANAGER) -> dict:
        path = self._resource_of(obj).path(obj["metadata"].get("namespace"))
        return self.request("POST", f"{path}?fieldManager={manager}", obj)

    def apply(self, obj: dict, manager: str = MANAGER, force: bool = False, dry_run: bool = False) -> dict:
        """Server-side apply."""
        query = urlencode(
            {"fieldManager": manager, "force": str(force).lower(), **({"dryRun": "All"} if dry_run else {})}
        )
        return self.request("PATCH", f"{self._path_of(obj)}?{query}", obj, "application/apply-patch+yaml")

    def replace(self, obj: dict, manager: str = MANAGER) -> dict:
        return self.request("PUT", f"{self._path_of(obj)}?fieldManager={manager}", obj)

    def get(self, kind: str, namespace: str | None, name: str) -> dict | None:
        return self._unless_absent("GET", self._resource(kind).path(namespace, name))

    def list(self, kind: str, namespace: str | None, selector: str | dict[str, str] | None = None) -> list[dict]:
        if isinstance(selector, dict):
            selector = ",".join(f"{key}={value}" for key, value in selector.items())
        resource = self._resource(kind)
        listing = self.request("GET", f"{resource.path(namespace)}?{urlencode({'labelSelector': selector or ''})}")
        return [{"apiVersion": resource.api_version, "kind": resource.kind, **item} for item in listing["items"]]

    def patch(
        self,
        kind: str,
        namespace: str | None,
        name: str,
        body: Any,
        type: str = "merge",
        manager: str = MANAGER,
        subresource: str | None = None,
    ) -> dict:
        path = self._resource(kind).path(namespace, name, subresource)
        return self.request("PATCH", f"{path}?fieldManager={manager}", body, PATCH_TYPES[type])

    def delete(self, kind: str, namespace: str | None, name: str) -> None:
        """Delete it, if it exists, without waiting."""
        self._unless_absent("DELETE", self._resource(kind).path(namespace, name), {"propagationPolicy": "Background"})

    def delete_all(self, kind: str, namespace: str) -> None:
        self._unless_absent("DELETE", self._resource(kind).path(namespace), {"propagationPolicy": "Background"})

    def serves(self, kind: str) -> bool:
        if not self._candidates(kind):
            self._discover()
        return bool(self._candidates(kind))

    def snapshot(self, namespace: str) -> dict[tuple[str, str], dict]:
        """Every object that a release could touch, by (kind, name). Of two with one key, the later's kind is full."""
        if not self._resources:
            self._discover()
        custom: dict[tuple[str, str], str] = {}
        for resource in self._resources:
            if resource.is_custom and resource.namespaced:
                custom.setdefault((resource.group, resource.kind), resource.qualified_kind)
        objects = {}
        for kind in (*SNAPSHOT_BUILT_INS, *custom.values()):
            for item in self.list(kind, namespace):
                name = item["metadata"]["name"]
                objects[kind if (item["kind"], name) in objects else item["kind"], name] = item
        return objects

    def _unless_absent(self, method: str, path: str, body: dict | None = None) -> dict | None:
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _path_of(self, obj: dict) -> str:
        return self._resource_of(obj).path(obj["metadata"].get("namespace"), obj["metadata"]["name"])

    def _resource_of(self, obj: dict) -> Resource:
        return self._resource(f"{obj['apiVersion']}/{obj['kind']}")

    def _resource(self, kind: str) -> Resource:
        if not self.serves(kind):
            raise LookupError(f"the API server serves no {kind}")
        candidates = self._candidates(kind)
        candidates = [resource for resource in candidates if resource.group in PREFERRED_GROUPS] or candidates
        if len({resource.group for resource in candidates}) > 1:
            raise LookupError(f"{kind} is ambiguous: {', '.join(resource.qualified_kind for resource in candidates)}")
        return candidates[0]  # discovery lists the preferred version first

    def _candidates(self, kind: str) -> list[Resource]:
        return [resource for resource in self._resources if kind in (resource.kind, resource.qualified_kind)]

    def _discover(self) -> None:
        resources = []
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, accept=DISCOVERY_FORMAT)["items"]:
                name = group["metadata"].get("name", "")
                for version in group["versions"]:
                    api_version = f"{name}/{version['version']}".lstrip("/")
                    for entry in version.get("resources", []):
                        kind, namespaced = entry["responseKind"]["kind"], entry["scope"] == "Namespaced"
                        resources.append(Resource(name, api_version, kind, entry["resource"], namespaced))
        self._resources = resources
