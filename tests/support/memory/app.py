"""The tests' application on a cluster in memory."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager

from ansible_collections.progressive.delivery.plugins.module_utils._checks.runner import SAMPLER
from tests.support import manifests
from tests.support.app import App
from tests.support.direct import DirectRun, Modules, run_direct
from tests.support.memory.cluster import MemoryCluster
from tests.support.memory.connection import Interceptor


class MemoryApp(App):
    """It has all of App but what needs another process or a router: `play`, `start`, `load`, `sample`."""

    def __init__(self, cluster: MemoryCluster, namespace: str = "shop") -> None:
        super().__init__(cluster, namespace)
        self.cluster, self.clock = cluster, cluster.clock
        self.api.create(manifests.namespace(namespace))

    def run(self, command: str, check_mode: bool = False, **variables: object) -> DirectRun:
        earlier = set(threading.enumerate())
        try:
            return run_direct(command, self.rollout_variables(**variables), check_mode, self.clock)
        finally:
            # A real run's threads end with its process. Here a late sample would take an answer meant for the next run.
            for thread in set(threading.enumerate()) - earlier:
                if thread.name == SAMPLER:
                    thread.join(timeout=10)

    def modules(self, **defaults: object) -> Modules:
        return super().modules(clock=self.clock, **defaults)

    def intercept(self) -> AbstractContextManager[Interceptor]:
        return self.cluster.intercept()

    def play(self, *_arguments: object, **_variables: object) -> None:
        raise TypeError("ansible-playbook cannot reach a cluster in memory: put the test in tests/integration")

    start = play
