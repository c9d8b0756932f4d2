"""Routers, discovery and the journal over objects held in memory: no schema, but thousands of writes a second."""

from __future__ import annotations

import copy
import types

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.carrier import Carrier
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.check_mode import CheckModeCluster
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import Clock
from ansible_collections.progressive.delivery.plugins.module_utils._errors import ApiError
from ansible_collections.progressive.delivery.plugins.module_utils._input.request import Request as ReleaseRequest
from ansible_collections.progressive.delivery.plugins.module_utils._input.request import parse_scope_options
from ansible_collections.progressive.delivery.plugins.module_utils._input.steps import parse_traffic
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import DEPLOYMENT, Kind, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._model.scope import ServicePair
from ansible_collections.progressive.delivery.plugins.module_utils._model.selectors import selects
from ansible_collections.progressive.delivery.plugins.module_utils._routers.discovery import find_routes
from ansible_collections.progressive.delivery.plugins.module_utils._routers.providers.istio import separating_labels
from ansible_collections.progressive.delivery.plugins.module_utils._routers.registry import router_for
from ansible_collections.progressive.delivery.plugins.module_utils._state.invocation import Invocation
from ansible_collections.progressive.delivery.plugins.module_utils._state.release import Release
from tests.support.memory import resources
from tests.support.routing_model import Model, Outcome, Request

NAMESPACE = "shop"


class PlainObjects(CheckModeCluster):
    """Unlike tests.support.memory, it has no server and no controllers. It serves its objects' API versions."""

    def __init__(self, objects: list[dict], forbidden: set | None = None) -> None:
        """`forbidden` holds the plural and the namespace of each list that is denied."""
        documents = resources.discovery([resources.resource(item["apiVersion"], item["kind"]) for item in objects])
        answer = {"status": {"allowed": True}}  # to an access review
        transport = types.SimpleNamespace(carrier=Carrier(), is_hasty=False, answering=False)  # so no reading ahead
        transport.request = lambda _method, path, *_, **__: documents.get(path, answer)
        super().__init__(transport, {})
        self.forbidden = forbidden or set()
        self._versions = {
            item["apiVersion"].replace("split.", prefix) for item in objects for prefix in ("split.", "specs.")
        }
        for item in objects:
            name, metadata = item["kind"], item["metadata"]
            kind = Kind(item["apiVersion"], name, resources.resource(item["apiVersion"], name).plural)
            given = {"resourceVersion": "1", "generation": 1, "uid": f"{name}-{metadata['name']}"}
            stored = {**copy.deepcopy(item), "metadata": {**metadata, **given}}
            self._keep(Ref(kind, metadata.get("namespace") or "", metadata["name"]), stored)

    def objects(self) -> list[dict]:
        """Not copies: a test edits them as another writer would."""
        return [item for item in self._overlay.values() if item and item["kind"] != "ConfigMap"]

    def serves(self, kind: Kind) -> bool:
        return kind.api_version in self._versions

    def fetch(self, ref: Ref) -> dict | None:
        return self._overlay.get(ref.path)

    def select(self, kind: Kind, namespace: str, selector: dict | None = None) -> list[dict]:
        if (kind.plural, namespace) in self.forbidden:
            raise ApiError(f"{kind.plural} is forbidden", 403)
        found = [item for item in self.objects() if item["kind"] == kind.name]
        found = [item for item in found if item["apiVersion"].rpartition("/")[0] == kind.group]
        found = [item for item in found if namespace in ("", item["metadata"].get("namespace"))]
        return [item for item in found if selects(selector or {}, item["metadata"].get("labels") or {})]

    def patch(self, ref: Ref, body: dict, content_type: str = "", dry_run: bool = False) -> dict:
        return body if dry_run else super().patch(ref, body)


class MemoryRelease:
    """An open release of the first object, a Deployment, with the routers that discovery finds for its Service."""

    def __init__(
        self,
        objects: list[dict],
        borrowed: bool = False,
        routes: list | None = None,
        beside: MemoryRelease | None = None,
        forbidden: set | None = None,
    ) -> None:
        """`beside` is another release, whose cluster this one shares."""
        self.cluster = beside.cluster if beside else PlainObjects(objects, forbidden)
        name = objects[0]["metadata"]["name"]
        self.call = Invocation(ReleaseRequest(), self.cluster, "run", lambda _event: None, lambda: None, Clock())
        release = Release(self.call, Ref(DEPLOYMENT, NAMESPACE, name))
        record, scope, spec = release.record, release.record.scope, objects[0]["spec"]
        record.id, record.stable = f"{name}-1", spec["template"]
        scope.services = [ServicePair(name, f"{name}-canary", borrowed)]
        self.left_out = []
        scope.routes = find_routes(release, [name], parse_scope_options({"routes": routes}).routes, self.left_out)
        scope.changed_labels = separating_labels(scope.routes, spec["selector"], objects[1:2]) or {"app": name}
        self.routers = [router_for(release, route) for route in scope.routes]

    def findings(self, **state: object) -> list:
        plan = [parse_traffic(state)]
        return [found for router in self.routers for found in router.findings(self.cluster.get(router.ref), plan)]

    def refusals(self, word: str | None = None, **state: object) -> str:
        """Those that this word of `rollout_ignore` accepts, or that none does."""
        return " ".join(found.message for found in self.findings(**state) if found.refuses and found.word == word)

    def warnings(self, **state: object) -> str:
        return " ".join(found.message for found in self.findings(**state) if not found.refuses)

    def set(self, **state: object) -> bool:
        """Whether anything had to be written."""
        traffic, before = parse_traffic(state), len(self.call.diffs)
        carried = all(router.carries(traffic) for router in self.routers)
        for router in self.routers:
            router.apply(traffic)
            router.unlist_drained(traffic)
        assert all(router.carries(traffic) for router in self.routers)
        assert not carried or len(self.call.diffs) == before
        return len(self.call.diffs) > before

    def restore(self) -> None:
        self.set()
        for router in self.routers:
            router.clean_up()

    def where(self, model: Model, path: str = "/", **request: object) -> Outcome:
        return model(self.cluster.objects(), Request(f"{NAMESPACE}.test", path, **request))

    def contents(self) -> dict:
        """Each object's spec, labels and annotations. Those of other namespaces have theirs in the key."""
        return {
            (item["kind"], item["metadata"]["name"], *{item["metadata"].get("namespace")} - {NAMESPACE}): copy.deepcopy(
                [item["spec"], *(item["metadata"].get(key) or {} for key in ("labels", "annotations"))]
            )
            for item in self.cluster.objects()
        }
