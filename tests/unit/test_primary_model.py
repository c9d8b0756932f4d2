"""How a primary's template, ports and scaler follow from the user's."""

from __future__ import annotations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input.request import parse_request
from ansible_collections.progressive.delivery.plugins.module_utils._model.configuration import fingerprint
from ansible_collections.progressive.delivery.plugins.module_utils._model.kinds import DEPLOYMENT, Ref
from ansible_collections.progressive.delivery.plugins.module_utils._model.marks import suffixed
from ansible_collections.progressive.delivery.plugins.module_utils._model.references import references
from ansible_collections.progressive.delivery.plugins.module_utils._primary.services import service_ports
from ansible_collections.progressive.delivery.plugins.module_utils._primary.settings import (
    for_primary,
    parse_primary,
    version_of,
)
from ansible_collections.progressive.delivery.plugins.module_utils._workloads.autoscalers import query_for
from tests.support.configured import secret, web, with_every_reference


@given(st.from_regex(r"[a-z][a-z0-9-]{0,61}[a-z]", fullmatch=True), st.integers(0, 2))
def test_the_users_template_can_be_read_back_from_the_primarys(value, copied):
    version = with_every_reference(web("shop"))["spec"]["template"]
    version["metadata"]["labels"] = {"app": value, "team": value}
    selector = {
        "matchLabels": {"app": value},
        "matchExpressions": [{"key": "app", "operator": "In", "values": [value]}],
    }
    version["spec"]["topologySpreadConstraints"] = [{"topologyKey": "zone", "labelSelector": selector}]
    copies = {ref: f"{ref.name}-primary" for ref in list(references(version, "shop"))[:copied]}

    template = for_primary(version, Ref(DEPLOYMENT, "shop", "web"), {"app": value}, copies)
    labels, spread = template["metadata"]["labels"], template["spec"]["topologySpreadConstraints"][0]["labelSelector"]
    assert (labels["app"], labels["team"]) == (suffixed(value, "primary"), value)
    assert [spread["matchLabels"]["app"]] == spread["matchExpressions"][0]["values"] == [labels["app"]]
    assert version_of(template, "shop", {"app": value}) == version


@pytest.mark.parametrize(
    ("declared", "port", "expected"),
    [
        ([], None, []),
        ([], 80, [("http", 80, 80)]),
        ([{"containerPort": 81}, {"containerPort": 82}], None, [("http", 81, 81), ("tcp-app-1", 82, 82)]),
        (
            [{"containerPort": 81}, {"containerPort": 82, "name": "grpc"}],
            82,
            [("grpc", 82, "grpc"), ("tcp-app-0", 81, 81)],
        ),
        (
            [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}],
            53,
            [("http", 53, 53), ("udp-app-1", 53, 53)],
        ),
        ([{"containerPort": 81}, {"containerPort": 81}], None, [("http", 81, 81)]),
    ],
)
def test_a_generated_service_leads_with_the_main_port_and_discovers_the_rest(declared, port, expected):
    containers = [{"name": "envoy", "ports": [{"containerPort": 9901}]}, {"name": "app", "ports": declared}]
    for discover, count in ((True, None), (False, 1)):
        ports = service_ports({"spec": {"containers": containers}}, port, discover)
        assert [(entry["name"], entry["port"], entry["targetPort"]) for entry in ports] == expected[:count]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('x{app="web"}', 'x{app="web-primary"}'),
        ('x{service="web-canary"}', 'x{service="web-primary"}'),
        ('x{pod=~"web-.*"}', 'x{pod=~"web-primary-.*"}'),
        ('web_hits{namespace="web",app=~"web-api|web-primary|my-web"}', None),
    ],
)
def test_a_keda_query_is_turned_to_the_primary_by_whole_names_only(query, expected):
    assert query_for(query, "web", "web-primary") == (expected or query)


def test_a_fingerprint_cannot_be_made_from_the_data_alone():
    def of(uid, token):
        return fingerprint({**secret("shop", token), "metadata": {"uid": uid}})

    assert len({of("a", "one"), of("a", "one"), of("a", "two"), of("b", "one")}) == 3


@pytest.mark.parametrize(
    ("given_text", "cause"),
    [
        ("{port: 0}", "is not a port"),
        ("{track_config: perhaps}", "expected true or false"),
        ("{mesh: {backends: [cart]}}", "the name is empty"),
        ("{mesh: {name: ' '}}", "the name is empty"),
        ("{mesh: {name: m, prefix: shop}}", "Start it with a slash"),
        ("{mesh: {name: m, backends: [a/b/c]}}", "not a Kubernetes name"),
        ("yes", "expected a map"),
    ],
)
def test_bad_settings_are_refused(given_text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_primary(parse_request({"primary": given_text}).primary)
