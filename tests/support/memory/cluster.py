"""The server, its controllers and the clock, put together."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import types
from collections.abc import Callable, Iterator
from unittest import mock

from ansible_collections.progressive.delivery.plugins.module_utils._cluster import client, parallel, transport
from ansible_collections.progressive.delivery.plugins.module_utils._groups import threads
from ansible_collections.progressive.delivery.plugins.module_utils._state import waiter
from tests.sandbox.node import status
from tests.sandbox.node.nodes import SIMULATED
from tests.support import manifests, waiting, workloads
from tests.support.api import Api
from tests.support.kruise import StandInController
from tests.support.memory.clock import FakeClock
from tests.support.memory.connection import HOST, Interceptor, MemoryApi, Pool, ThreadlessView
from tests.support.memory.controllers.daemon_sets import run_daemon_sets
from tests.support.memory.controllers.deployments import run_deployments, run_replica_sets
from tests.support.memory.controllers.garbage import collect_garbage
from tests.support.memory.controllers.kubelet import Kubelet, run_scheduler
from tests.support.memory.controllers.network import run_endpoint_slices, run_gateway
from tests.support.memory.controllers.stateful_sets import run_stateful_sets
from tests.support.memory.resources import SERVED, resource
from tests.support.memory.server import Server
from tests.support.memory.store import Store, with_metadata

MOST_PASSES = 1000


class MemoryCluster:
    """Controllers act only while the clock moves, so nothing happens between two calls with no wait in between."""

    def __init__(self) -> None:
        self.clock = FakeClock(self._run_controllers)
        self._store = Store(self.clock)
        self._kubelet = Kubelet(self._store)
        self._server = Server(self._store, SERVED, self._kubelet.ask)
        self._product = Pool(self._server, self.clock)
        self._settled: tuple[int, int] | None = None
        self.api = MemoryApi(Pool(self._server, self.clock, privileged=True))
        # A test may take one out, to play a controller that is down, or add its own.
        self.controllers: list[Callable[[Store], None]] = [
            *(collect_garbage, run_replica_sets, run_deployments, run_stateful_sets, run_daemon_sets),
            *(run_scheduler, self._kubelet.run, run_endpoint_slices, run_gateway),
        ]
        for name, labels in SIMULATED.items():
            node = manifests.resource("v1", "Node", None, name, spec={})
            ready = {"conditions": [{"type": "Ready", "status": "True"}]}
            self._store.add(with_metadata(node, labels={"kubernetes.io/hostname": name, **labels}) | {"status": ready})

    @contextlib.contextmanager
    def connected(self) -> Iterator[MemoryCluster]:
        """Within this, the product talks to this cluster, and `wait_for` moves its clock."""
        clock, connect = self.clock, transport.connect

        def connect_here(*arguments: object) -> object:
            return dataclasses.replace(connect(*arguments), new_pool=lambda: self._product)

        fake_time = types.SimpleNamespace(monotonic=clock.monotonic, time=clock.now, sleep=clock.sleep)
        # The waiter rests in proportion to the CPU that it has used, which would make two runs of a test differ.
        fake_time.thread_time = lambda: 0
        with (
            mock.patch.dict(os.environ, K8S_AUTH_HOST=HOST, K8S_AUTH_API_KEY="unused"),
            mock.patch.multiple(transport, connect=connect_here, time=fake_time),
            mock.patch.object(client, "View", ThreadlessView),
            mock.patch.object(parallel, "WIDTH", 1),
            mock.patch.object(threads, "run_all", clock.turns.run_all),
            mock.patch.object(waiter, "time", fake_time),
            mock.patch.object(waiting, "time", fake_time),
            mock.patch.object(status, "timestamp", clock.api_timestamp),
            mock.patch.object(workloads, "StandInController", functools.partial(ThreadlessStandIn, self)),
        ):
            yield self

    @contextlib.contextmanager
    def intercept(self) -> Iterator[Interceptor]:
        """Record the product's calls, and let hooks act at them or refuse them."""
        self._product.interceptor = Interceptor()
        try:
            yield self._product.interceptor
        finally:
            self._product.interceptor = None

    def serve(self, api_version: str, kind: str, namespaced: bool = True) -> None:
        """As installing a CRD does."""
        self._server.serve(resource(api_version, kind)._replace(namespaced=namespaced))

    def forbid(self, plural: str, *verbs: str) -> None:
        """Take these rights from the product, in its calls and in its access reviews."""
        self._server.forbidden.update((verb, plural) for verb in verbs)

    def deny(self, objection: str, applies: Callable[[dict], object]) -> None:
        """Add an admission policy. It sees an object as a write would leave it. The controllers get past it."""
        self._server.policies.append(lambda item: objection if applies(item) else None)

    def _run_controllers(self) -> None:
        # Time stamps have whole seconds, so only a new second can make a pod available with no change to it.
        second = int(self.clock.now())
        if self._settled == (self._store.version, second) and not self._kubelet.is_due:
            return
        for _pass in range(MOST_PASSES):
            self._settled = (self._store.version, second)
            for controller in self.controllers:
                controller(self._store)
            if self._settled == (self._store.version, second):
                return
        raise AssertionError(f"the controllers do not come to rest; the last change: {self._store.changes[-1]}")


class ThreadlessStandIn(StandInController):
    """Kruise's controller as one of a MemoryCluster's."""

    def __init__(self, cluster: MemoryCluster, api: Api, manifest: dict) -> None:
        super().__init__(api, manifest)
        self._controllers = cluster.controllers

    def start(self) -> StandInController:
        self._controllers.append(self._look)
        return self

    def stop(self) -> None:
        self._controllers.remove(self._look)

    def _look(self, _store: Store) -> None:
        if item := self._api.get(self._qualified, self._namespace, self._name):
            self._reconcile(item)
