"""What the search for dependents adds to a release, in a plain cluster and in one with many kinds and objects."""

from __future__ import annotations

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.transport import Transport
from ansible_collections.progressive.delivery.plugins.module_utils._dependents.search import search
from tests.benchmark.rig import Table, fresh_app
from tests.sandbox import Sandbox, crds
from tests.support import manifests
from tests.support.app import App

KINDS, OBJECTS = 100, 2000


def crowd(app: App) -> None:
    """Every object has a selector and a reference, so none is passed over unread."""
    kinds = [crds.StandIn(f"bench{number % 20}.example.test", f"Thing{number}", "v1") for number in range(KINDS)]
    crds.install_crds(app.api, list(map(crds.generate, kinds)))

    def create(number: int) -> None:
        kind, name = kinds[number % KINDS], f"other-{number}"
        spec = {"selector": {"matchLabels": {"app": name}}, "service": {"name": name}, "text": "x" * 500}
        app.api.create(manifests.resource(f"{kind.group}/v1", kind.kind, app.namespace, name, spec=spec))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(OBJECTS)))


def timed(app: App) -> tuple[float, int]:
    def move(context) -> tuple[float, int]:
        with mock.patch.object(Transport, "deliver", autospec=True, side_effect=Transport.deliver) as send:
            started = time.monotonic()
            search(context.invocation, app.namespace)
            return time.monotonic() - started, send.call_count

    return app.modules().task(move)


def measure(sandbox: Sandbox, runs: int) -> Table:
    def row(name: str) -> tuple[str, int, float]:
        seconds, calls = zip(*(timed(app) for _run in range(runs)), strict=True)
        return name, max(calls), round(statistics.median(seconds), 2)

    with fresh_app(sandbox) as app:
        app.install_web(replicas=1)
        rows = [row("The sandbox's kinds")]
        crowd(app)
        rows.append(row(f"{KINDS} more, with {OBJECTS:,} objects"))
    return Table(("Cluster", "API calls", "Search, s"), rows, {"the search takes under 1 s": rows[-1][2] < 1})
