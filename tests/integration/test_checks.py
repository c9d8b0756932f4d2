"""Verdicts in a real release: real Prometheus scraping real Traefik, and loopback servers for what goes wrong."""

from __future__ import annotations

import json
import threading
import time

import pytest

from tests.support import manifests, router_examples, workloads
from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.fault_proxy import FaultProxy
from tests.support.mock_server import MockServer, in_turn, vector
from tests.support.sweep import Scenario, kill_sweep
from tests.support.waiting import wait_for

TOKEN = "s3cret-t0ken"
IN_CLUSTER = {"main": {"service": "sandbox/prometheus:9090"}}
SUCCESS = {"name": "success", "metric": "success_rate", "min": 99, "interval": 0.5}
SMOKE = {"name": "smoke", "http": {"service": "${namespace}/${canary_service}:80", "path": "/readyz"}, "interval": 0.2}


def query(text: str = "up", **keys: object) -> dict:
    return {"name": "errors", "prometheus": {"query": text}, "max": 0.01, "interval": 0.1, **keys}


def job(image: str) -> dict:
    container = {"name": "e2e", "image": image, "args": ["http://${canary_service}", "${HOME}"]}
    return {"name": "e2e", "job": {"definition": {"spec": {"template": {"spec": {"containers": [container]}}}}}}


def release(app, *checks: dict, image: str = "shop:v2", **variables: object):
    return app.run("release", **{"image": image, "steps": [50], "checks": list(checks), **variables})


@pytest.fixture
def web(app):
    return app.install_web(replicas=2)


@pytest.fixture
def real(sandbox):
    return {"main": {"url": sandbox.prometheus_url}}


def test_a_ready_version_that_answers_500_is_aborted_at_the_first_step_and_a_good_one_is_promoted(web, real):
    latency = {"name": "latency", "metric": "latency_p99", "max": 5000, "interval": 0.5}
    enough = {"name": "enough", "metric": "requests", "min": 30, "interval": 0.5}
    variables = {"steps": [25, 50], "checks": [SUCCESS, latency, enough], "providers": real, "pause": 2}
    with web.load(rate=80):
        bad = web.play("release", image="shop:v2-errors20", **variables)
        result = ended(bad, "aborted")
        web.assert_clean("shop:v1")
        # The failed canary's errors are seconds old and under the same Service name, and must not count.
        web.await_share("v1", 100)
        good = ended(web.run("release", image="shop:v3", **variables), "promoted")
    assert (result["reason"], result["step"]) == ("check_failed", 1)
    verdict = result["checks"][0]
    assert (verdict["name"], verdict["verdict"], verdict["min"]) == ("success", "fail", 99)
    assert verdict["value"] < 99
    assert result["message"] == f"Check success failed: {verdict['value']:.6g}% is below the minimum of 99%."
    assert result["message"] in bad.output
    assert [entry["weight"] for entry in result["history"] if entry["event"] == "weight"] == [25, 0]
    assert [(each["step"], each["name"], each["verdict"]) for each in good["checks"]] == [
        (step, name, "pass") for step in (1, 2) for name in ("success", "latency", "enough")
    ]
    assert good["checks"][2]["value"] >= 30
    web.assert_clean("shop:v3")


@pytest.mark.parametrize(
    ("image", "check", "complaint"),
    [
        ("shop:v2-errors100", SUCCESS, "0% is below the minimum of 99%"),
        (
            "shop:v2-slow350",
            {"metric": "latency_p99", "max": 300, "interval": 0.5},
            "ms is above the maximum of 300 ms",
        ),
    ],
    ids=["errors only", "slow"],
)
def test_metrics_through_the_api_servers_proxy(web, image, check, complaint):
    with web.load(rate=40):
        result = ended(release(web, check, image=image, providers=IN_CLUSTER, pause=60), "aborted")
    assert complaint in result["message"]


@pytest.mark.parametrize(
    ("example", "step"),
    [
        ("traefik", 50),
        ("traefik", 100),
        ("traefik", {"match": [{"headers": {"x-canary": "yes"}}]}),
        ("traefik_service", 50),
        ("nginx", 50),
    ],
    ids=str,
)
def test_metric_finds_the_canary_behind_traefiks_other_routes(app, real, example, step):
    routes = getattr(router_examples, example)(app.namespace)
    app.install_web(manifests.service(app.namespace, "other", {"app": "none"}), *routes, route=False, replicas=2)
    check = {**SUCCESS, "source": "traefik"} if example == "nginx" else SUCCESS
    with app.load(rate=30, headers={"x-canary": "yes"}):
        run = release(app, check, image="shop:v2-errors100", steps=[step], providers=real, pause=20)
    assert "is below the minimum" in ended(run, "aborted")["message"]


def test_compare_in_an_experiment_is_against_the_baseline(web, real):
    check = {"compare": "success_rate", "interval": 0.5}
    steps = [{"experiment": {"pods": 1, "weight": 40}, "pause": 60}]
    with web.load():
        result = ended(release(web, check, image="shop:v2-errors30", steps=steps, providers=real), "aborted")
    assert "the canary is worse" in result["message"]
    assert "on baseline" in result["message"]


def test_compare_catches_a_canary_that_is_inside_the_threshold(web, real):
    # Else it may decide before the threshold has had its first sample.
    no_worse = {"name": "no-worse", "compare": "success_rate", "interval": 0.5, "initial_delay": 8}
    checks = [{**SUCCESS, "min": 50}, no_worse]
    with web.load():
        result = ended(release(web, *checks, image="shop:v2-errors10", providers=real, pause=60), "aborted")
    assert [check["verdict"] for check in result["checks"]] == ["pass", "fail"]
    assert "Check no-worse failed: the canary is worse" in result["message"]
    assert "past the limit of 20" in result["message"]


def test_compare_does_not_blame_the_canary_for_errors_on_both_sides(app, real):
    app.install_web(replicas=2, image="shop:v1-errors30")
    series = 'traefik_service_requests_total{service="${namespace}-${service}-http-80@kubernetesgateway"%s}'
    check = {"compare": {"errors": series % ',code="500"', "requests": series % ""}, "interval": 0.5}
    with app.load():
        result = ended(release(app, check, image="shop:v2-errors30", providers=real, pause=3), "promoted")
    last = result["checks"][0]["samples"][-1]
    assert min(last["value"], last["reference"]) > 15


def test_compare_with_too_little_traffic_says_so_and_does_not_pass(web, real):
    check = {"compare": "success_rate", "interval": 0.5}
    web.wait_at(50)
    with web.load(rate=5), pytest.raises(TaskFailed, match="too little traffic to tell") as failure:
        web.modules()("rollout_check", checks=[check], providers=real, wait_timeout=3)
    assert failure.value.result["checks"][0]["verdict"] == "no_data"
    assert web.record()["traffic"]["weight"] == 0


@pytest.mark.parametrize(
    "text", ["vector(0) / 0", "vector(1) / 0", "vector(-1) / 0", "no_such_metric"], ids=["NaN", "+Inf", "-Inf", "empty"]
)
def test_what_is_no_number_never_passes(web, real, text):
    web.wait_at(50)
    started = time.monotonic()
    with pytest.raises(TaskFailed, match="No good sample within 1s"):
        web.modules()("rollout_check", checks=[query(text)], providers=real, wait_timeout=1)
    assert time.monotonic() - started >= 1
    result = ended(web.run("release"), "aborted")
    assert (result["reason"], result["checks"][0]["verdict"]) == ("check_failed", "no_data")
    web.assert_clean("shop:v1")


def test_an_unreachable_prometheus_promotes_nothing(web):
    with MockServer() as gone:
        providers = {"main": {"url": gone.url}}
    before = web.versions()
    assert "no answer from provider main" in ended(release(web, query(), providers=providers), "refused")["message"]
    assert web.versions() == before

    # It answers the preflight and the first sample, and from then on gives errors only.
    with MockServer(in_turn(vector(0), vector(0), (503, "down"))) as server:
        run = release(web, query(), providers={"main": {"url": server.url}}, pause=1, wait_timeout=8)
    assert "provider main answered 503" in ended(run, "aborted")["message"]
    web.assert_clean("shop:v1")


def test_a_right_and_a_wrong_token_and_neither_is_printed_or_recorded(web):
    def guarded(seen):
        right = seen.headers["authorization"] == f"Bearer {TOKEN}" and seen.headers["x-scope-orgid"] == "tenant-a"
        return vector(0) if right else (401, {"error": f"bad {seen.headers['authorization']}"})

    def play(token):
        headers = {"Authorization": f"Bearer {token}", "X-Scope-OrgID": "tenant-a"}
        providers = {"main": {"url": f"{server.url}/{TOKEN}-path", "headers": headers}}
        return web.play("release", ["-vvv"], image="shop:v2", steps=[50], checks=[query()], providers=providers)

    with MockServer(guarded) as server:
        wrong, right = play(f"{TOKEN}-wrong"), play(TOKEN)
    assert "authentication failed: provider main answered 401" in ended(wrong, "refused")["message"]
    ended(right, "promoted")
    assert {seen.path for seen in server.seen} == {f"/{TOKEN}-path/api/v1/query"}
    stored = json.dumps([web.record(), web.api.list("Event", web.namespace), wrong.releases, right.releases])
    assert TOKEN not in wrong.output + right.output + stored


def test_a_failure_moves_the_traffic_back_while_another_check_still_hangs(web):
    freed, asked = threading.Event(), threading.Event()

    def answer(seen):
        if seen.path == "/hang":
            asked.set()
            freed.wait(120)
        return (500 if asked.wait(60) else 200), {}

    web.wait_at(50)
    with MockServer(answer) as server, FaultProxy(web.sandbox) as proxy:
        checks = [{"name": path, "http": {"url": f"{server.url}/{path}"}, "timeout": "1h"} for path in ("hang", "bad")]
        with pytest.raises(TaskFailed, match="Check bad failed: the url answered 500, not 2xx") as failure:
            web.modules(kubeconfig=proxy.kubeconfig)("rollout_check", checks=checks, pause="1h")
        freed.set()
    assert [check["verdict"] for check in failure.value.result["checks"]] == ["no_data", "fail"]
    assert [backend["name"] for backend in web.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"]] == ["web"]
    first_others = [call.path for call in proxy.writes if "configmaps" not in call.path and b"stamp" not in call.body]
    assert first_others[0].endswith("httproutes/web")


@pytest.mark.parametrize(("limit", "phase"), [(1, "aborted"), (2, "promoted")])
def test_failure_limit_tolerates_that_many_failed_samples(web, limit, phase):
    with MockServer(in_turn(vector(0), vector(0, 0.5), vector(0.5), vector(0.01))) as server:
        result = ended(release(web, query(failure_limit=limit), providers={"main": {"url": server.url}}), phase)
    assert [sample["value"] for sample in result["checks"][0]["samples"]][:3] == [0.5, 0.5, 0.01][: limit + 1]


@pytest.mark.parametrize("kind", ["deployment", "statefulset", "primary"])
def test_placeholders_name_each_sides_own_pods(app, kind):
    web = workloads.install(app, kind.replace("primary", "deployment"), routed=True, replicas=2)
    if kind == "primary":
        web.variables.update(strategy="primary", ignore="service_managed")
    text = "${namespace} ${workload} ${weight} ${stable_service} ${canary_service} ${stable_pods} ${canary_pods}"
    with MockServer(lambda seen: vector(0)) as server:
        web.wait_at(50, checks=[query(text)], providers={"main": {"url": server.url}})
    pods = ["|".join(sorted(pod["metadata"]["name"] for pod in web.pods(f"shop:v{n}"))) for n in (1, 2)]
    assert server.seen[-1].params["query"].split() == [web.namespace, "web", "50", "web", "web-canary", *pods]


def test_http_reaches_the_canary_alone_through_the_proxy(web):
    failed = ended(release(web, SMOKE, image="shop:v2-errors100"), "aborted")
    assert failed["message"] == "Check smoke failed: the service answered 500, not 2xx."
    assert ended(release(web, SMOKE), "promoted")["checks"][0]["value"] == 200


def test_a_job_runs_once_a_step_and_is_removed(web):
    steps = [{"weight": 50, "pause": "approve"}, 100]
    with FaultProxy(web.sandbox) as proxy:
        ended(release(web, job("e2e:1"), steps=steps, kubeconfig=proxy.kubeconfig), "waiting")
        assert web.api.list("Job", web.namespace) == []
        result = ended(web.run("release", approve=1, kubeconfig=proxy.kubeconfig), "promoted")
    created = [json.loads(call.body) for call in proxy.writes if (call.method, call.path[-5:]) == ("POST", "/jobs")]
    assert len(created) == 2
    assert created[0]["spec"]["template"]["spec"]["containers"][0]["args"] == ["http://web-canary", "${HOME}"]
    assert [check["verdict"] for check in result["checks"]] == ["pass", "pass"]
    web.assert_clean("shop:v2")


def test_a_failed_job_aborts(web):
    assert "backoff limit" in ended(release(web, job("e2e:1-crash")), "aborted")["message"]
    web.assert_clean("shop:v1")


def test_a_rerun_takes_up_the_job_of_a_killed_run(web):
    run = web.start("release", image="shop:v2", steps=[50], checks=[job("e2e:1-start4")])
    wait_for(lambda: web.api.list("Job", web.namespace), 90, "the Job")
    run.kill()
    run.wait()
    with FaultProxy(web.sandbox) as proxy:
        ended(web.run("release", kubeconfig=proxy.kubeconfig), "promoted")
    assert [call for call in proxy.writes if (call.method, call.path[-5:]) == ("POST", "/jobs")] == []
    web.assert_clean("shop:v2")


def test_checks_that_cannot_work_are_refused_before_any_write(web, real):
    misspelt = job("e2e:1")
    misspelt["job"]["definition"]["spec"]["paralelism"] = 1
    before = web.versions()
    for check, variables, complaint in [
        (query("sum("), {"providers": real}, "parse error"),
        (query("up[1m]"), {"providers": real}, "one number for each series"),
        (query(), {"providers": {"main": {"service": "sandbox/absent:9090"}}}, '"absent" not found'),
        (query(), {}, "needs rollout_providers"),
        (query('up{pod=~"${baseline_pods}"}'), {"providers": real}, "no baseline side"),
        (SUCCESS, {"providers": real, "routes": []}, "Set `source`"),
        (misspelt, {}, "paralelism"),
    ]:
        assert complaint in ended(release(web, check, **variables), "refused")["message"]
    assert web.versions() == before


@pytest.mark.parametrize("source", ["nginx", "istio", "linkerd", "appmesh"])
def test_prometheus_accepts_the_queries_of_every_source(web, real, source):
    checks = [{"metric": "latency_p99", "max": 1, "source": source}, {"compare": "success_rate", "source": source}]
    run = release(web, *checks, providers=real, check_mode=True)
    assert ended(run, "unchanged")["reason"] == "check_mode"
    assert "would run check compare-2" in run.output


def test_promote_full_runs_no_check_and_records_no_credential(web):
    with MockServer(lambda seen: (500, {})) as server:
        leaky = {"http": {"url": server.url, "headers": {"X-Api-Key": TOKEN}}}
        assert "credential" in ended(web.run("promote_full", image="shop:v2", checks=[leaky]), "refused")["message"]
        ended(web.run("promote_full", image="shop:v2", checks=[{"http": {"url": server.url}}]), "promoted")
    assert server.seen == []


def test_missing_job_and_proxy_permissions_are_refused(web):
    rbac, core = "rbac.authorization.k8s.io", ["configmaps", "services", "pods", "events", "resourcequotas"]
    groups = ["apps", "autoscaling", "policy", "keda.sh"]
    groups += [f"{name}.k8s.io" for name in ("discovery", "networking", "gateway.networking")]
    rules = [
        {"apiGroups": [""], "resources": core, "verbs": ["*"]},
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
    ]
    binding = {"roleRef": {"apiGroup": rbac, "kind": "Role", "name": "r"}, "subjects": [{"kind": "User", "name": "ci"}]}
    web.api.create(manifests.resource(f"{rbac}/v1", "Role", web.namespace, "r", rules=rules))
    web.api.create(manifests.resource(f"{rbac}/v1", "RoleBinding", web.namespace, "r", **binding))
    options = {"image": "shop:v2", "checks": [SMOKE, job("e2e:1")], "routes": "httproute/web"}
    with pytest.raises(TaskFailed, match=r"(?s)get on services/proxy.*create, delete on jobs.batch"):
        web.modules(impersonate_user="ci")("rollout_begin", command="release", **options)
    assert web.api.list("ConfigMap", web.namespace, "progressive.delivery/record") == []


def test_at_a_gate_a_rerun_changes_nothing_and_an_approval_needs_the_provider_and_a_fresh_verdict(web):
    with MockServer(lambda seen: vector(0)) as server:
        providers = {"main": {"url": server.url}}
        ended(release(web, query(), steps=[{"weight": 50, "pause": "approve"}], providers=providers), "waiting")
        del web.variables["pause"]
        before = web.versions()
        again = web.run("release")
        assert (ended(again, "waiting")["reason"], again.changed) == ("approval", 0)
        assert "needs rollout_providers" in ended(web.run("release", approve=1), "refused")["message"]
        assert web.modules()("rollout_check", checks=[query()], providers=providers)["verdict"] == "pass"
        assert web.versions() == before
        server.answer = lambda seen: vector(1)
        result = ended(web.run("release", approve=1, providers=providers), "aborted")
    assert result["message"] == "Check errors failed: 1 is above the maximum of 0.01."


def test_scaling_is_not_followed_once_someone_has_reset_the_route(app):
    app.install_web(replicas=4).wait_at(50, strategy="replace")
    app.api.apply(manifests.http_route(app.namespace), manager="owner", force=True)
    app.patch("Deployment", "web", {"spec": {"replicas": 8}})
    with pytest.raises(TaskFailed, match="Someone changed HTTPRoute"):
        app.modules()("rollout_check")
    assert [app.get("Deployment", name)["spec"]["replicas"] for name in ("web", "web-canary")] == [8, 2]


def test_the_module_checks_a_workload_with_no_release(web, real):
    before, call = web.versions(), web.modules(providers=real)
    alive = {"name": "alive", "http": {"service": "${namespace}/${stable_service}:80"}}
    passed = call("rollout_check", checks=[query("vector(0.01)"), alive])
    assert (passed["verdict"], passed["changed"], len(passed["checks"])) == ("pass", False, 2)
    with pytest.raises(TaskFailed, match="2 is above the maximum"):
        call("rollout_check", checks=[query("2")])
    with pytest.raises(TaskFailed, match="no release is open"):
        call("rollout_check", checks=[SUCCESS])
    assert web.versions() == before


def install_with_a_job(app):
    app.install_web(replicas=2).variables["checks"] = [job("e2e:1")]


TestKillSweep = kill_sweep(Scenario(install_with_a_job))
