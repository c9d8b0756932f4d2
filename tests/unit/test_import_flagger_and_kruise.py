"""Flagger's Canary and Kruise's Rollout, as variables and manifests."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.plugin_utils._import.flagger.metrics import rendered
from ansible_collections.progressive.delivery.plugins.plugin_utils._import.flagger.routes import PROVIDERS
from ansible_collections.progressive.delivery.plugins.plugin_utils._import.translate import translate
from tests.support.imports import flagger, kruise, metric_template

HEADER = {"headers": {"x-staff": {"suffix": ".1"}}}
NGINX = {"provider": "nginx", "ingressRef": {"name": "web"}}
GATEWAY = {"trafficRoutings": [{"service": "web", "gateway": {"httpRouteName": "web"}}]}
INGRESS = {"trafficRoutings": [{"service": "web", "ingress": {"name": "web"}}]}
BY_HEADER = {"replicas": 1, "traffic": "10%", "matches": [{"headers": [{"name": "a", "value": "b"}]}]}


@pytest.mark.parametrize(
    ("analysis", "spec", "states"),
    [
        ({"stepWeight": 20, "maxWeight": 50}, {}, [{"weight": weight} for weight in (20, 40, 60)]),
        ({"stepWeight": 70}, {}, [{"weight": 70}, {"weight": 100}]),
        ({"stepWeights": [1, 30], "maxWeight": 5}, {}, [{"weight": 1}, {"weight": 30}]),
        (
            {"stepWeights": [50], "mirror": True, "mirrorWeight": 5},
            {"provider": "istio"},
            [{"mirror": 5}, {"weight": 50}],
        ),
        ({"stepWeights": [50], "sessionAffinity": {"cookieName": "c"}}, {}, [{"weight": 50, "sticky": True}]),
        ({"iterations": 3, "stepWeight": 5}, {}, [{"weight": 0, "pause": "3m"}, {"weight": 100}]),
        ({"stepWeight": 5, "interval": "1s"}, {"provider": "kubernetes"}, [{"weight": 0, "pause": "1m40s"}]),
        ({"iterations": 1, "match": [HEADER]}, {}, [{"match": [{"headers": {"x-staff": {"regex": r".*\.1"}}}]}]),
        (
            {"iterations": 1, "match": [{"headers": {"cookie": {"exact": "c"}}}]},
            NGINX,
            [{"match": [{"cookies": {"c": "always"}}]}],
        ),
    ],
)
def test_flaggers_ticks(analysis, spec, states):
    assert translate(flagger(analysis, **spec)).variables["steps"] == [
        {"pause": "1m", **each, "pods": "100%"} for each in states
    ]


@pytest.mark.parametrize(
    ("metric", "provider", "wanted"),
    [
        ({"name": "request-success-rate", "threshold": 99}, "istio", {"metric": "success_rate", "min": 99}),
        ({"name": "request-duration", "threshold": 500}, "traefik", {"metric": "latency_p99", "max": 500}),
        ({"name": "request-success-rate", "thresholdRange": {"min": 0.5}}, "linkerd", {"condition": "result >= 0.5"}),
        ({"name": "x", "query": "e[{{ interval }}]", "interval": "30s"}, "istio", {"prometheus": "e[30s]", "max": 0}),
    ],
)
def test_flaggers_metrics_share_its_threshold(metric, provider, wanted):
    canary = flagger({"stepWeight": 50, "threshold": 5, "metrics": [metric]}, provider, metricsServer="http://p.m:9090")
    (check,) = translate(canary).variables["checks"]
    assert (check["failure_limit"], check["span"], check["on_no_data"]) == (4, "release", "count")
    assert wanted.items() <= check["sequence"][0].items()


@pytest.mark.parametrize(
    ("template", "query"),
    [
        ("a {{- target }} {{target}}", "aweb web"),
        ('{{ variables.way }} {{ index variables "way" }}', "in in"),
        ('{{ printf "%s-%s" target variables.way }} ${x}', "web-in $${x}"),
    ],
)
def test_query_variables(template, query):
    assert rendered(template, {"target": "web", "variables.way": "in"}) == query


@pytest.mark.parametrize("provider", sorted(PROVIDERS))
def test_every_provider_has_both_built_in_metrics(provider):
    metrics = [{"name": "request-success-rate", "threshold": 99}, {"name": "request-duration", "threshold": 500}]
    named = {"ingressRef": {"name": "web"}, "routeRef": {"name": "web"}, "metricsServer": "http://p.m:9090"}
    canary = flagger({"iterations": 1, "metrics": metrics}, provider, **named)
    canary["spec"]["service"]["meshName"] = "mesh"
    assert [each.get("min") or each["max"] for each in translate(canary).variables["checks"][0]["sequence"]] == [
        99,
        500,
    ]


def test_a_templates_secret_goes_to_its_provider():
    template = metric_template("up", address="https://p.example.com", secretRef={"name": "login"})
    canary = flagger({"stepWeight": 50, "metrics": [{"name": "x", "templateRef": {"name": "health"}}]})
    wanted = {"prometheus": {"url": "https://p.example.com", "from_secret": {"name": "login"}}}
    assert translate([canary, template]).variables["providers"] == wanted
    with pytest.raises(InvalidInput, match="an address from the cluster"):
        translate(canary, fetch=lambda kind, *_place: template if kind.name == "MetricTemplate" else None)


def test_the_controllers_flags_are_asked_for():
    canary = flagger({"stepWeight": 50, "metrics": [{"name": "request-duration"}]}, None, service={"port": 80})
    with pytest.raises(InvalidInput, match="-mesh-provider"):
        translate(canary)
    with pytest.raises(InvalidInput, match="-metrics-server"):
        translate(canary, "{provider: istio}")
    result = translate(canary, {"provider": "Istio", "metrics_server": "http://prometheus.mesh:9090"})
    assert result.variables["providers"] == {"prometheus": {"service": "mesh/prometheus:9090"}}


@pytest.mark.parametrize(
    ("analysis", "spec", "complaint"),
    [
        ({"stepWeight": 5, "match": [HEADER]}, {}, "analysis.match: weights within a match"),
        ({"stepWeight": 5, "stepWeightPromotion": 10}, {}, "analysis.stepWeightPromotion"),
        ({"stepWeight": 5}, {"suspend": True}, "spec.suspend"),
        ({"stepWeight": 5}, {"provider": "gloo"}, "no router drives gloo"),
        ({}, {}, "give stepWeight, stepWeights or iterations"),
        (
            {"stepWeight": 5, "webhooks": [{"name": "a", "url": "http://a", "metadata": {"token": "x"}}]},
            {},
            "credential",
        ),
        (
            {"stepWeight": 5, "metrics": [{"name": "a", "query": "{{ variables.x }}"}]},
            {"metricsServer": "http://a"},
            "variables.x",
        ),
    ],
)
def test_flaggers_refusals(analysis, spec, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        translate(flagger(analysis, **spec))


@pytest.mark.parametrize(
    ("rollout", "strategy", "steps"),
    [
        (
            kruise({"canary": {"steps": [{"replicas": 1}, {"replicas": "100%"}]}}),
            "replace",
            [{"pods": 1, "pause": "approve"}, {"pods": "100%", "pause": 0}],
        ),
        (
            kruise({"blueGreen": {**GATEWAY, "steps": [{"replicas": "100%", "traffic": "0%"}]}}),
            "surge",
            [{"weight": 0, "pods": "100%", "pause": "approve"}],
        ),
        (
            kruise({"canary": {**GATEWAY, "steps": [{"weight": 20, "pause": {"duration": 0}}]}}, "v1alpha1"),
            "surge",
            [{"weight": 20, "pause": 0}],
        ),
        (
            kruise(
                {"canary": {"steps": [{"weight": 20}]}},
                "v1alpha1",
                annotations={"rollouts.kruise.io/rolling-style": "Partition"},
            ),
            "replace",
            [{"pods": "20%", "pause": "approve"}],
        ),
        (
            kruise({"canary": {**GATEWAY, "steps": [BY_HEADER]}}),
            "replace",
            [{"pods": 1, "match": [{"headers": {"a": "b"}}], "pause": "approve"}],
        ),
        (
            kruise({"canary": {**INGRESS, "steps": [BY_HEADER]}}),
            "replace",
            [{"weight": 10, "pods": 1, "match": [{"headers": {"a": "b"}}], "pause": "approve"}],
        ),
        (
            kruise({"canary": {"steps": [{"replicas": 2}]}}, "v1alpha1", "StatefulSet"),
            None,
            [{"pods": 2, "pause": "approve"}],
        ),
    ],
)
def test_kruises_versions_and_their_defaults(rollout, strategy, steps):
    variables = translate(rollout).variables
    assert (variables.get("strategy"), variables["steps"]) == (strategy, steps)
