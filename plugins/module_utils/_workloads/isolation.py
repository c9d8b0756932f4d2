"""Choosing the labels that a copy changes, so that nothing which selects the original selects it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._model.documents import Json, dig
from .._model.marks import suffixed
from .._model.selectors import Labels, selects
from .._model.steps import CANARY


def labels_to_change(labels: Labels, must_miss: Sequence[Json], bystanders: Sequence[Json]) -> Labels:
    """The fewest labels that take the pods out of `must_miss`, and of those the ones that disturb fewest others."""
    chosen: Labels = {}

    def changed(*keys: str) -> Labels:
        return {**labels, **{key: suffixed(labels[key], CANARY) for key in (*chosen, *keys)}}

    def cost(key: str) -> tuple[int, int, str]:
        disturbed = sum(selects(other, labels) != selects(other, changed(key)) for other in bystanders)
        return disturbed, sum(selects(selector, changed(key)) for selector in must_miss), key

    while remaining := [selector for selector in must_miss if selects(selector, changed())]:
        useful = [key for key in labels if not all(selects(selector, changed(key)) for selector in remaining)]
        if not useful:
            break  # a selector that only asks for a key to exist cannot be left
        key = min(useful, key=cost)
        chosen[key] = labels[key]
    return chosen


def policy_selectors(policy: Json) -> Iterator[Json]:
    """The pods that a NetworkPolicy applies to, and those that it lets in or out."""
    yield dig(policy, "spec", "podSelector", default={})
    for direction, peers in (("ingress", "from"), ("egress", "to")):
        for rule in dig(policy, "spec", direction, default=[]):
            yield from (peer["podSelector"] for peer in rule.get(peers) or [] if "podSelector" in peer)
