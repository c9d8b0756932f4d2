"""An example of tests/support/router_examples.py with a change or two, as an open release in memory."""

from __future__ import annotations

from tests.support.manifests import resource
from tests.support.memory_cluster import NAMESPACE, MemoryRelease
from tests.support.newer_routers import NEWER_EXAMPLES
from tests.support.router_examples import EXAMPLES, OLDER_EXAMPLES


class Case:
    """Change its objects, then call `release`."""

    def __init__(self, name: str) -> None:
        example = {**EXAMPLES, **OLDER_EXAMPLES, **NEWER_EXAMPLES}[name]
        self.objects = example.objects(NAMESPACE)
        self.workload, self.service, self.route = self.objects[0], self.objects[1], self.objects[4]
        self.annotations = self.route["metadata"]["annotations"]

    def add(self, api_version: str, kind: str, name: str = "theirs", ns: str | None = NAMESPACE, **spec) -> dict:
        self.objects.append(resource(api_version, kind, ns, name, spec=spec))
        return self.objects[-1]

    def release(self, **keywords: object) -> MemoryRelease:
        return MemoryRelease(self.objects, **keywords)
