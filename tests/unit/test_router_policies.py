"""Policies that name a rule, and would miss the one that `match` adds."""

from __future__ import annotations

import pytest

from tests.support.router_cases import Case
from tests.support.router_contract import MATCH


@pytest.mark.parametrize(("section", "refused"), [("secured", True), ("elsewhere", False), (None, False)])
def test_match_is_refused_on_a_rule_that_a_policy_of_any_kind_names(section, refused):
    case = Case("httproute")
    case.route["spec"]["rules"][0]["name"] = "secured"
    target = {"kind": "HTTPRoute", "name": "web", "sectionName": section}
    case.add("gateway.example.test/v1alpha1", "SecurityPolicy", targetRefs=[target])
    release = case.release()
    assert ("SecurityPolicy shop/theirs names the rule secured" in release.refusals("policy", match=MATCH)) == refused
    release.cluster.forbidden = {("securitypolicies", "shop")}
    assert "Allow listing securitypolicies.gateway.example.test" in release.refusals("policy", match=MATCH)
    assert release.refusals("policy", weight=5) == ""
