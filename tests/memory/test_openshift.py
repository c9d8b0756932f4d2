"""OpenShift's Route: who owns it, its serving certificates, and what is offered for an Ingress that nothing splits."""

from __future__ import annotations

import json
import re

import pytest

from tests.support import router_examples
from tests.support.app import ended
from tests.support.manifests import http_route, resource
from tests.support.manual import from_page
from tests.support.mock_server import MockServer
from tests.support.newer_routers import NEWER_EXAMPLES
from tests.support.routes import refusal

ASK = "service.beta.openshift.io/serving-cert-secret-name"
EXAMPLE = NEWER_EXAMPLES["openshift"]


def reencrypting(app) -> list[dict]:
    objects = EXAMPLE.objects(app.namespace)
    objects[0]["spec"]["template"]["spec"]["volumes"] = [{"name": "tls", "secret": {"secretName": "web-tls"}}]
    objects[1]["metadata"]["annotations"] = {ASK: "web-tls"}
    objects[4]["spec"]["tls"] = {"termination": "reencrypt"}
    return [resource("v1", "Secret", app.namespace, "web-tls", data={}), *objects]


def mounted(app, deployment: str) -> str:
    return app.get("Deployment", deployment)["spec"]["template"]["spec"]["volumes"][0]["secret"]["secretName"]


def operate_certificates(app) -> None:
    """As OpenShift's operator does: one Secret for each Service that asks, for as long as the Service exists."""

    def lacking() -> set[str]:
        asked = {s["metadata"].get("annotations", {}).get(ASK) for s in app.api.list("Service", app.namespace)}
        return (asked - {None}) ^ {secret["metadata"]["name"] for secret in app.api.list("Secret", app.namespace)}

    def act() -> None:
        for name in lacking():
            if app.get("Secret", name):
                app.api.delete("Secret", app.namespace, name)
            else:
                app.api.create(resource("v1", "Secret", app.namespace, name, data={}))
        app.clock.when(lacking, act)

    app.clock.when(lacking, act)


@from_page("docs/router-notes.md", command="ansible-playbook")
def test_the_guides_command_promotes(app, command):
    EXAMPLE.install(app)
    ((playbook, variables),) = command.commands()
    assert [route["router"] for route in ended(app.run(playbook, **variables), "promoted")["routes"]] == ["openshift"]


@pytest.mark.parametrize("first", [{"pods": 1, "weight": 0}, {"experiment": {"pods": 1, "weight": 10}}])
def test_each_side_gets_a_certificate_for_its_own_service(app, first):
    operate_certificates(app.install(*reencrypting(app)))
    app.variables["start_grace"] = 30
    app.wait_at([{**first, "pause": "approve"}])
    for side in ("canary", "baseline")[: 1 + ("experiment" in first)]:
        asked = app.get("Service", f"web-{side}")["metadata"]["annotations"][ASK]
        assert (asked, mounted(app, f"web-{side}")) == (f"web-tls-{side}",) * 2
    ended(app.run("release", approve=1), "promoted")
    assert mounted(app, "web") == "web-tls"


def test_where_only_the_chain_is_checked_the_copy_keeps_stables_certificate(app):
    objects = reencrypting(app)
    objects[-1]["spec"]["tls"]["destinationCACertificate"] = "PEM"
    app.install(*objects).wait_at([10])
    assert mounted(app, "web-canary") == "web-tls"
    assert ASK not in app.get("Service", "web-canary")["metadata"].get("annotations", {})


@pytest.mark.parametrize(
    ("change", "variables", "cause"),
    [
        (lambda objects: objects[2]["metadata"].pop("annotations"), {}, "does not ask OpenShift for one"),
        (lambda objects: objects[1]["spec"]["template"]["spec"].pop("volumes"), {}, "do not use the Secret web-tls"),
        (lambda objects: objects.append(http_route("shop")), {}, "HTTPRoute shop/web may expect the one for web"),
        (lambda objects: None, {"isolation": "pin"}, "with isolation by label"),
    ],
)
def test_a_certificate_that_the_new_pods_cannot_get_is_refused(app, change, variables, cause):
    change(objects := reencrypting(app))
    message = refusal(app.install(*objects), **variables)
    assert cause in message and "destinationCACertificate" in message


def test_a_route_that_an_ingress_owns_is_refused_with_the_way_out(app):
    objects, ingress = EXAMPLE.objects(app.namespace), router_examples.ingress(app.namespace, "openshift", {"/": "web"})
    owner = {"apiVersion": ingress["apiVersion"], "kind": "Ingress", "name": "web"}
    objects[4]["metadata"]["ownerReferences"] = [{**owner, "uid": app.api.create(ingress)["metadata"]["uid"]}]
    app.install(*objects)
    message = refusal(app)
    assert "oc delete ingress web -n shop" in message and '"route"' not in message
    assert "belongs to Ingress web" in refusal(app, routes="route/web")


@pytest.mark.parametrize(("way", "routers"), [*enumerate([[], ["selector"], ["gateway"], ["gateway", "nginx"]])])
def test_each_option_that_is_offered_for_an_ingress_can_be_pasted(app, way, routers):
    app.install_web(router_examples.ingress(app.namespace, "haproxy", {"/": "web"}), replicas=2)
    pasted = json.loads(re.findall(r"-e '(.*?)'", refusal(app))[way])
    variables = {name.removeprefix("rollout_"): value for name, value in pasted.items()}
    result = ended(app.run("release", **{"image": "shop:v2", "steps": [50], **variables}), "promoted")
    assert [route["router"] for route in result["routes"]] == routers


@pytest.mark.parametrize(
    ("name", "metric", "cause"),
    [("openshift", "latency_p99", "no latency histogram"), ("traefik_tcp", "success_rate", "counts no requests")],
)
def test_a_metric_that_the_router_lacks_is_refused(app, name, metric, cause):
    with MockServer(lambda _seen: (200, {})) as prometheus:
        variables = {"checks": [{"metric": metric, "max": 100}], "providers": {"prometheus": {"url": prometheus.url}}}
        assert cause in refusal(NEWER_EXAMPLES[name].install(app), pause=60, **variables)
