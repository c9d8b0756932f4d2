"""The load that a release puts on the API server. `make bench` measures the same at full size."""

from __future__ import annotations

from collections import Counter

from tests.support.app import ended
from tests.support.fault_proxy import FaultProxy


def test_no_call_is_made_for_each_pod(app):
    counts = []
    for number, replicas in enumerate((4, 60), 2):
        app.install_web(replicas=replicas)
        with FaultProxy(app.sandbox) as proxy:
            ended(app.run("release", image=f"shop:v{number}", steps=[50], kubeconfig=proxy.kubeconfig), "promoted")
        assert [call.path for call in proxy.calls if "/pods/" in call.path] == []
        counts.append(sum(not call.is_watch for call in proxy.calls))
    # Conflicts with the controllers come and go, but one call for each further pod would add 56.
    assert counts[1] < counts[0] + 28


def test_a_pause_lists_and_watches_once_and_never_polls(app):
    app.install_web(replicas=2).wait_at(50)
    with FaultProxy(app.sandbox) as proxy:
        assert app.modules(kubeconfig=proxy.kubeconfig)("rollout_check", pause=6)["verdict"] == "pass"
    repeats = Counter((call.method, call.path, str(call.query)) for call in proxy.calls)
    assert any(call.is_watch for call in proxy.calls)
    assert max(repeats.values()) <= 2, repeats
