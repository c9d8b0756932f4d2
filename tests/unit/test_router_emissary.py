"""Emissary's settings and neighbours that decide what a copy of a Mapping does."""

from __future__ import annotations

import pytest

from tests.support import routing_model
from tests.support.router_cases import Case

API = "getambassador.io/v3alpha1"
LINKERD = "add_linkerd_headers"


def beside(**spec: object) -> Case:
    case = Case("emissary")
    case.add(API, "Mapping", "web", "legacy", **{**case.route["spec"], "service": "legacy", **spec})
    return case


@pytest.mark.parametrize(
    ("mapping", "module", "refused"),
    [
        ({LINKERD: True}, {}, True),
        ({}, {"config": {LINKERD: True}}, True),
        ({LINKERD: False}, {"config": {LINKERD: True}}, False),
        ({}, {"config": {LINKERD: True}, "ambassador_id": ["inner"]}, False),
    ],
)
def test_linkerd_headers_are_refused(mapping, module, refused):
    case = Case("emissary")
    case.route["spec"].update(mapping)
    case.add(API, "Module", "ambassador", "emissary", **module)
    assert ("Linkerd would send all its requests" in case.release().refusals(weight=5)) == refused
    assert ("the Module sets" in case.release(forbidden={("modules", "")}).warnings(weight=5)) == (not mapping)


def test_three_cookies_are_refused_and_a_long_regex_is_warned_of():
    release = Case("emissary").release()
    assert "2 cookies in one `match` entry" in release.refusals(match=[{"cookies": dict.fromkeys("abc", "1")}])
    assert release.findings(match=[{"cookies": {"canary": "always", "team": "qa"}}]) == []
    too_large = [{"headers": {"a": {"regex": regex}}} for regex in ("[a-f0-9]{120}", ".{1,30}")]
    for entry in (*too_large, {"cookies": {"a" * 40: "1", "b" * 40: "2"}}):
        assert "regex_max_size" in release.warnings(match=[entry])


def test_the_group_is_found_in_every_namespace():
    release = beside(weight=20, precedence=0, ambassador_id=["default"]).release()
    release.set(weight=50)
    assert release.where(routing_model.emissary).shares == {"web": 40, "web-canary": 40, "legacy": 20}
    assert "give one to every other Mapping" in beside().release().refusals(weight=5)
    assert beside(ambassador_id=["inner"]).release().findings(weight=5) == []
    assert "whether other namespaces share" in beside().release(forbidden={("mappings", "")}).warnings(weight=5)


@pytest.mark.parametrize(
    ("theirs", "answers"),
    [
        ({"headers": {"x-a": "1"}}, "web-canary"),
        ({"query_parameters": {"a-very-long-parameter": "1"}}, "web-canary"),
        ({"headers": {"x-a-much-longer-header": "1"}}, "legacy"),
    ],
)
def test_a_match_that_outranks_another_mapping_is_warned_of(theirs, answers):
    release, match = beside(**theirs).release(), [{"headers": {"x-canary": "yes"}}]
    assert ("both `match` and Mapping legacy/web" in release.warnings(match=match)) == (answers != "legacy")
    release.set(match=match)
    request = {"headers": {"x-canary": "yes", **theirs.get("headers", {})}, "query": theirs.get("query_parameters", {})}
    assert release.where(routing_model.emissary, **request).shares == {answers: 100}
