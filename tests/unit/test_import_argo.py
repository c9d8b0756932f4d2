"""Argo's Rollout and its templates, as variables."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.plugin_utils._import.translate import translate
from tests.support import manifests
from tests.support.imports import analysis_template, argo

ROUTED = {"stableService": "web", "trafficRouting": {"istio": {"virtualService": {"name": "web"}}}}
ALB = {"stableService": "web", "trafficRouting": {"alb": {"ingress": "web", "servicePort": 80}}}
GATE, RUN = {"pause": {}}, {"templates": [{"templateName": "health"}]}
PROMETHEUS = {"prometheus": {"address": "http://prometheus.monitoring:9090", "query": "up"}}
JOB = {"job": {"spec": {"template": {"spec": {"containers": [{"name": "e2e", "image": "e2e:1"}]}}}}}
TOKEN = {"name": "token", "valueFrom": {"secretKeyRef": {"name": "login", "key": "t"}}}


def header(name: str, **tests: str) -> dict:
    match = [{"headerName": key, "headerValue": {"exact": value}} for key, value in tests.items()]
    return {"setHeaderRoute": {"name": name, "match": match}}


def metric(**keys: object) -> dict:
    return {"name": "errors", "successCondition": "result[0] < 1", "provider": PROMETHEUS, **keys}


def analysed(*templates: dict, **run: object):
    return translate([argo({"canary": {"steps": [{"analysis": {**RUN, **run}}]}}), *templates])


def check_of(*templates: dict, **run: object) -> dict:
    (check,) = analysed(*templates, **run).variables["steps"][0]["checks"]
    return check


@pytest.mark.parametrize(
    ("plan", "given", "wanted"),
    [
        ({}, [], [{"pods": "100%"}]),
        ({}, [{"setWeight": 25}, {"setWeight": 50}, GATE], [25, {"weight": 50, "pause": "approve"}]),
        ({}, [{"setWeight": 30}, {"pause": {"duration": 90}}], [{"pods": "25%", "pause": "1m30s"}]),
        ({}, [{"setWeight": 95}], [{"pods": "75%"}]),
        ({}, [GATE, {"setWeight": 100}], [{"weight": 0, "pause": "approve"}, 100]),
        (ROUTED, [{"setWeight": 30}], [30]),
        ({**ROUTED, "minPodsPerReplicaSet": 2}, [{"setWeight": 5}, {"setWeight": 75}], [{"weight": 5, "pods": 2}, 75]),
        (
            ROUTED,
            [{"setCanaryScale": {"weight": 50}}, {"setWeight": 5}, {"setCanaryScale": {"matchTrafficWeight": True}}],
            [{"weight": 5, "pods": "50%"}, 5],
        ),
        (
            ROUTED,
            [header("a", x="1", y="2"), {"setWeight": 10}, {"setWeight": 20}, header("a")],
            [{"weight": w, "match": [{"headers": {"x": "1"}}, {"headers": {"y": "2"}}]} for w in [10]] + [20],
        ),
        (
            ALB,
            [header("a", x="1", y="Moz*")],
            [{"weight": 0, "match": [{"headers": {"x": "1", "y": {"prefix": "Moz"}}}]}],
        ),
        (
            ROUTED,
            [{"setMirrorRoute": {"name": "m", "match": [{"path": {"prefix": "/"}}]}}],
            [{"weight": 0, "mirror": 100}],
        ),
        (
            ROUTED,
            [
                {
                    "experiment": {
                        "duration": "5m",
                        "templates": [{"name": s, "specRef": s, "weight": 5} for s in ("stable", "canary")],
                    }
                }
            ],
            [{"experiment": {"pods": 1, "weight": 5}, "pause": "5m"}],
        ),
        (
            ROUTED,
            [{"setWeight": 10}, {"experiment": {"templates": [{"name": "a", "specRef": "canary", "weight": 20}]}}],
            [10, {"weight": 30, "pods": 2, "pause": "approve"}],
        ),
    ],
)
def test_changes_become_states(plan, given, wanted):
    assert translate(argo({"canary": {**plan, "steps": given}})).variables["steps"] == wanted


def test_blue_green_ignores_its_seconds_where_a_person_promotes():
    plan = {"activeService": "web", "previewReplicaCount": 1, "autoPromotionSeconds": 30}
    first = [
        translate(argo({"blueGreen": {**plan, "autoPromotionEnabled": on}})).variables["steps"][0]
        for on in (True, False)
    ]
    assert first == [{"name": "preview", "pods": 1, "weight": 0, "pause": pause} for pause in ("30s", "approve")]


def test_with_no_route_a_canary_service_is_lent_and_a_stable_one_is_refused():
    services = [manifests.service("shop", name, {"app": "web"}) for name in ("preview", "web")]
    result = translate([argo({"canary": {"canaryService": "preview"}}), *services])
    assert result.variables["services"] == [{"name": "web", "canary": "preview"}]
    with pytest.raises(InvalidInput, match="stableService: with no trafficRouting"):
        translate(argo({"canary": {"stableService": "web"}}))


def test_ping_and_pong_keep_their_roles():
    plan = {"pingPong": {"pingService": "ping", "pongService": "pong"}, "trafficRouting": ALB["trafficRouting"]}
    variables = translate(argo({"canary": plan})).variables
    assert (variables["services"], variables["routes"][0]["rules"]) == ([{"name": "ping", "canary": "pong"}], ["ping"])


def test_counts_in_quotes_reach_the_deployment_as_numbers():
    assert translate(argo({"canary": {}}, replicas="3")).manifests[0]["spec"]["replicas"] == 3


def test_a_route_that_leaves_its_weights_to_argo_gets_them():
    route = manifests.http_route("shop")
    route["spec"]["rules"][0]["backendRefs"] = [{"name": "web"}, {"name": "next"}]
    routing = {"plugins": {"argoproj-labs/gatewayAPI": {"httpRoute": "web"}}}
    result = translate(
        [argo({"canary": {"stableService": "web", "canaryService": "next", "trafficRouting": routing}}), route]
    )
    assert [each["weight"] for each in result.manifests[1]["spec"]["rules"][0]["backendRefs"]] == [100, 0]


def test_the_copy_loses_the_labels_of_the_stable_role():
    roles = {
        "stableMetadata": {"labels": {"role": "old", "live": "yes"}},
        "canaryMetadata": {"labels": {"role": "new"}},
    }
    result = translate(argo({"canary": roles}))
    assert result.variables["canary_patch"] == {"metadata": {"labels": {"role": "new", "live": None}}}
    assert result.manifests[0]["spec"]["template"]["metadata"]["labels"] == {"app": "web", "role": "old", "live": "yes"}


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({}, {"samples": 1}),
        ({"count": "3", "interval": "1m", "failureLimit": 2}, {"samples": 3, "interval": "1m", "failure_limit": 2}),
        (
            {"consecutiveErrorLimit": 0, "initialDelay": "30s"},
            {"samples": 1, "no_data_limit": 0, "initial_delay": "30s"},
        ),
        (
            {"failureCondition": "result[0] > 2"},
            {"samples": 1, "failure_condition": "result[0] > 2", "inconclusive_limit": 0},
        ),
        (
            {"interval": "5s", "consecutiveSuccessLimit": 2, "failureLimit": -1},
            {"interval": "5s", "streak": 2, "failure_limit": "unlimited"},
        ),
    ],
)
def test_counts_and_limits(given, wanted):
    usual = {"name": "errors", "provider": "prometheus", "prometheus": "up", "condition": "result[0] < 1"}
    assert check_of(analysis_template(metric(**given))) == {**usual, "no_data_limit": 4, **wanted}


def test_a_background_run_starts_at_its_step_and_keeps_its_name_to_itself():
    steps = [{"setWeight": 25}, GATE, {"setWeight": 50}, {"analysis": RUN}]
    rollout = argo({"canary": {"analysis": {**RUN, "startingStep": 2}, "steps": steps}})
    first, second = translate([rollout, analysis_template(metric())]).variables["steps"]
    assert "checks" not in first
    assert [(each["name"], each.get("background")) for each in second["checks"]] == [
        ("errors-2", None),
        ("errors", True),
    ]


def test_arguments_fill_every_string_and_the_rollouts_win():
    query = {"prometheus": {**PROMETHEUS["prometheus"], "query": 'e{a="{{args.a.b}}",n="{{ args.n }}",x="${x}"}'}}
    declared = [{"name": "a.b", "value": "theirs"}, {"name": "n"}, {"name": "times", "value": "2"}]
    template = analysis_template(metric(provider=query, count="{{args.times}}", interval="1s"), args=declared)
    passed = [
        {"name": "a.b", "value": "ours"},
        {"name": "n", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]
    check = check_of(template, args=passed)
    assert (check["prometheus"], check["samples"]) == ('e{a="ours",n="web",x="$${x}"}', 2)


def test_a_query_on_the_hash_picks_that_sides_pods():
    query = 'a{rollouts_pod_template_hash="{{args.new}}"} / b{pod=~"web-{{args.old}}-.*"}'
    template = analysis_template(
        metric(provider={"prometheus": {**PROMETHEUS["prometheus"], "query": query}}),
        args=[{"name": "new"}, {"name": "old"}],
    )
    passed = [{"name": n, "valueFrom": {"podTemplateHashValue": v}} for n, v in (("new", "Latest"), ("old", "Stable"))]
    assert check_of(template, args=passed)["prometheus"] == 'a{pod=~"${canary_pods}"} / b{pod=~"${stable_pods}"}'


def test_templates_nest_and_dry_runs_are_advisory():
    outer = analysis_template(metric(name="own"), templates=[{"templateName": "inner"}, {"templateName": "health"}])
    result = analysed(outer, analysis_template(metric(), name="inner"), dryRun=[{"metricName": "rror"}])
    checks = result.variables["steps"][0]["checks"]
    assert [(check["name"], check.get("advisory")) for check in checks] == [("own", None), ("errors", True)]


def with_token(value: str) -> dict:
    web = {"url": "https://api.example.com/x", "headers": [{"key": "Authorization", "value": value}]}
    return analysis_template(metric(provider={"web": web}), args=[TOKEN])


def test_a_secret_stays_in_its_secret_and_out_of_the_check():
    result = analysed(with_token("Bearer {{args.token}}"))
    wanted = {"url": "https://api.example.com/x", "from_secret": {"name": "login", "keys": {"token": "t"}}}
    assert result.variables["providers"] == {"errors": wanted}
    assert result.variables["steps"][0]["checks"][0]["http"] == {"text": True}


def test_a_template_from_the_cluster_is_used_but_its_address_gets_no_secret():
    rollout = argo({"canary": {"steps": [{"analysis": RUN}]}})
    assert translate(rollout, fetch=lambda *_ref: analysis_template(metric())).variables["steps"][0]["checks"]
    with pytest.raises(InvalidInput, match="an address from the cluster gets no credentials"):
        translate(rollout, fetch=lambda *_ref: with_token("Bearer {{args.token}}"))


def test_jobs_are_counted_and_keep_kubernetes_retries():
    check = check_of(
        analysis_template({"name": "e2e", "provider": JOB, "count": 3, "interval": "5s", "failureLimit": 1})
    )
    assert (check["samples"], check["failure_limit"], check["job"]["definition"]["spec"]["backoffLimit"]) == (3, 1, 6)


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        (analysis_template(metric(interval="1m")), r"metrics\[0\].interval: with no count"),
        (analysis_template(metric(count=2)), r"metrics\[0\].count: .* needs an interval"),
        (analysis_template(metric(), metric()), r"metrics\[1\].name: .* two metrics of one name"),
        (analysis_template(metric(), args=[{"name": "x"}]), "no value for x"),
        (analysis_template(metric(successCondition="{{args.x}}")), r"\{\{args.x\}\} has no value"),
        (analysis_template(metric(successCondition="results[0] <")), r"metrics\[0\]: check errors: condition"),
        (analysis_template(metric(provider={"kayenta": {"address": "x"}})), "provider.kayenta: there is no such"),
        (analysis_template(metric(), dryRun=[{"metricName": "other"}]), "metricName: it matches no metric"),
        (with_token("Token {{args.token}}"), "a Secret can give only a whole"),
        (analysis_template(metric(), name="other"), "AnalysisTemplate health is not in the file"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_its_field(template, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        analysed(template)
