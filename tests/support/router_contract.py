"""What a traffic state must mean on any router, in terms of tests/support/routing_model.py."""

from __future__ import annotations

from collections.abc import Callable

import pytest

from tests.support.router_examples import Example
from tests.support.routing_model import Outcome

MATCH = [{"headers": {"x-canary": "insider"}}, {"cookies": {"canary": "always"}}]
MATCHING = [{"x-canary": "insider"}, {"cookie": "canary=always"}, {"cookie": "a=b; canary=always; c=d"}]
NEAR_MISSES = [{"x-canary": "insiders"}, {"cookie": "canary=always2"}, {"cookie": "notcanary=always"}]
ROUNDING = 1.5  # points: App Mesh's and F5's weights stop at 100


def is_possible(example: Example, state: dict) -> bool:
    needs = [key for key in ("match", "mirror", "sticky", "destinations") if state.get(key)]
    if state.get("match") and (state.get("weight") or state.get("destinations")):
        needs.append("beside_weight")
    return all(map(example.can, needs))


def assert_routed(example: Example, state: dict, where: Callable[..., Outcome]) -> None:
    """`state` holds traffic_weight's options."""
    shares = {"web-canary": state.get("weight", 0)}
    shares.update({d.get("service", "web-baseline"): d["weight"] for d in state.get("destinations", [])})
    shares["web"] = 100 - sum(shares.values())
    shares = {name: share for name, share in shares.items() if share}

    plain = where("/")
    assert plain.shares == shares
    if "web" in shares:
        assert plain.mirrors == ({"web-canary": state["mirror"]} if state.get("mirror") else {})
    if len(shares) > 1:
        assert plain.sticky == state.get("sticky", False)
    for service, cookie in plain.cookies.items():
        assert where("/", headers={"cookie": f"a=b; {cookie}"}).shares == {service: 100}
        if state.get("match"):
            assert where("/", headers={"cookie": cookie, **MATCHING[0]}).shares == {"web-canary": 100}
        assert where("/other", headers={"cookie": cookie}).shares == {"other": 100}
        assert where("/mixed", headers={"cookie": cookie}).shares == {service: 80, "other": 20}
    for headers in MATCHING:
        assert where("/", headers=headers).shares == ({"web-canary": 100} if state.get("match") else shares), headers
    for headers in NEAR_MISSES:
        assert where("/", headers=headers).shares == shares, headers
    if "/other" in example.paths:
        for headers in ({}, MATCHING[0]):
            assert where("/other", headers=headers) == Outcome({"other": 100})
    if "/mixed" in example.paths:
        mixed = {"other": 20, **{name: 0.8 * share for name, share in shares.items()}}
        is_coarse = example.router in ("appmesh", "appmesh_v1beta1", "f5")
        assert where("/mixed").shares == pytest.approx(mixed, abs=ROUNDING if is_coarse else 0.2)
