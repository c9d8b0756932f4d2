"""Applications of the corpus, stopped at each step to see their controller's weight, pods and gate."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.plugin_utils._import.translate import translate
from tests.support import corpus
from tests.support.app import ended
from tests.support.imports import quick_ticks, run_resource
from tests.support.mock_server import MockServer, vector
from tests.support.waiting import wait_for

pytestmark = corpus.needs_corpus
GATE, ON = True, False
REQUESTS, OBJECT, PODS, SELECTOR = "requests", "object", "pods", "selector"  # how the weight is seen
# Each step's weight, new pods, old pods and gate.
RELEASES = {
    "argo/examples-rollout-canary": (PODS, [(20, 1, 4, GATE), (40, 2, 3, ON), (60, 3, 2, ON), (80, 4, 1, ON)]),
    "flagger/test-gatewayapi-test-canary": (REQUESTS, [(weight, 1, 1, ON) for weight in (10, 20, 30, 40, 50)]),
    "kruise/test-gateway-rollout-test": (
        REQUESTS,
        [(20, 1, 5, GATE), (40, 2, 5, ON), (60, 3, 5, ON), (80, 4, 5, ON), (100, 5, 5, ON)],
    ),
    "argo/examples-rollout-bluegreen": (SELECTOR, [(0, 2, 2, GATE), (100, 2, 2, ON)]),
    "argo/test-istio-istio-rollout-abort-delete-all-canary-pods": (OBJECT, [(20, 2, 5, GATE), (40, 4, 5, GATE)]),
    "argo/test-smi-ingress-rollout-smi-ingress-canary": (REQUESTS, [(5, 1, 1, ON), (50, 1, 1, ON)]),
    "argo/examples-rollout-analysis-step": (PODS, [(25, 1, 3, ON)]),
    "flagger/test-linkerd-test-steps": (REQUESTS, [(weight, 1, 1, ON) for weight in (10, 20, 30, 40, 50, 60)]),
    "flagger/test-keda-test-scaledobject": (SELECTOR, [(0, 1, 1, ON)]),
    "kruise/test-rollout-rollout-v1beta1-bluegreen-base": (
        REQUESTS,
        [(0, 3, 5, GATE), (0, 5, 5, GATE), (50, 5, 5, GATE), (100, 5, 5, GATE)],
    ),
    "kruise/test-rollout-rollout-v1beta1-partition-base": (
        REQUESTS,
        [(20, 1, 4, GATE), (40, 2, 3, ON), (60, 3, 2, ON), (80, 4, 1, ON), (100, 5, 1, ON)],  # `replace` keeps one
    ),
}


def hurried(value: object, key: str = "") -> object:
    if isinstance(value, dict):
        return {name: hurried(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [hurried(item) for item in value]
    return "1s" if key in ("duration", "interval") and value else value


def await_weight(app, documents: list[dict], how: str, weight: int) -> None:
    if how == REQUESTS:
        paths = [
            rule.get("matches", [{}])[0] for d in documents if d["kind"] == "HTTPRoute" for rule in d["spec"]["rules"]
        ]
        ingresses = [d["spec"]["rules"][0]["http"]["paths"][0]["path"] for d in documents if d["kind"] == "Ingress"]
        app.await_share("v2", weight, path=[*(match["path"]["value"] for match in paths), *ingresses, "/"][0])
    elif how == OBJECT:
        (route,) = app.api.list("networking.istio.io/v1beta1/VirtualService", app.namespace)
        backends = {
            each["destination"]["host"].rpartition("-")[2]: each["weight"] for each in route["spec"]["http"][0]["route"]
        }
        assert backends == {"stable": 100 - weight, "canary": weight}
    elif how == SELECTOR:
        selector = app.get("Service", app.record()["scope"]["services"][0]["name"])["spec"]["selector"]
        selected = [pod for pod in app.pods() if selector.items() <= pod["metadata"]["labels"].items()]
        assert {pod["spec"]["containers"][0]["image"] for pod in selected} == {"shop:v2" if weight else "shop:v1"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.soak] * (index >= 3)) for index, name in enumerate(RELEASES)]
)
def test_a_release_passes_through_its_controllers_states(app, name):
    how, states = RELEASES[name]

    def healthy(seen):
        query = seen.params.get("query", "")
        return vector(100 if "quantile" not in query and not query.startswith("100 -") else 0.1)

    with MockServer(healthy) as server, quick_ticks():
        documents, defaults = (
            hurried(corpus.localised(name, app.namespace, server.url)),
            corpus.defaults_of(name, server.url),
        )
        result = translate(documents, defaults)
        app.install(*corpus.ordinary(documents), *result.manifests)
        for number, (weight, new, old, gate) in enumerate(states, 1):
            passing = {"approve": number - 1} if number > 1 and states[number - 2][3] else {}
            run = run_resource(app, "release", documents, defaults, image="shop:v2", until_step=number, **passing)
            assert (ended(run, "waiting")["reason"] == "approval", run.result["steps"]) == (gate, len(states))
            wait_for(
                lambda pods=(new, old): (len(app.pods("shop:v2")), len(serving(app))) == pods, 20, f"step {number}"
            )
            await_weight(app, documents, how, weight)
        last = {"approve": len(states)} if states[-1][3] else {}
        ended(run_resource(app, "release", documents, defaults, image="shop:v2", **last), "promoted")


def serving(app) -> list[dict]:
    """The old pods. A Job's have that image too."""
    return [pod for pod in app.pods("shop:v1") if pod["metadata"]["ownerReferences"][0]["kind"] != "Job"]
