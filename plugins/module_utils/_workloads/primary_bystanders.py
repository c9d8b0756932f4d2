"""What else selects a workload's pods, and would treat the primary's differently because of its changed label."""

from __future__ import annotations

from collections.abc import Iterator

from .._cluster.client import Cluster
from .._errors import ApiError
from .._model.documents import Json, dig
from .._model.findings import Finding, caution
from .._model.kinds import DISRUPTION_BUDGET, NETWORK_POLICY, Kind
from .._model.selectors import Labels, of_labels, selects
from .isolation import policy_selectors
from .primary_mesh import VIRTUAL_NODE

_DESTINATION_RULE = Kind("networking.istio.io/v1beta1", "DestinationRule", "destinationrules")


def subsets(cluster: Cluster, namespace: str) -> dict[str, Json]:
    """Istio's, as selectors."""
    return {
        f"Subset {subset['name']} of DestinationRule {rule['metadata']['name']}": of_labels(subset.get("labels") or {})
        for rule in _visible(cluster, _DESTINATION_RULE, namespace)
        for subset in dig(rule, "spec", "subsets", default=[])
    }


def label_findings(cluster: Cluster, namespace: str, original: Labels, changed: Labels) -> Iterator[Finding]:
    primary, labels = {**original, **changed}, ", ".join(f"{key}={value}" for key, value in changed.items())

    def differs(selector: Json) -> bool:
        return selects(selector, original) != selects(selector, primary)

    for policy in cluster.select(NETWORK_POLICY, namespace):
        if any(map(differs, policy_selectors(policy))):
            name = policy["metadata"]["name"]
            message = f"NetworkPolicy {name} would treat the primary differently. Let it select {labels} too."
            yield Finding(message, word="network_policy")
    for budget in cluster.select(DISRUPTION_BUDGET, namespace):
        if differs(dig(budget, "spec", "selector", default={})):
            yield caution(f"PodDisruptionBudget {budget['metadata']['name']} will not cover the pods with {labels}.")
    for subset, selector in subsets(cluster, namespace).items():
        if selects(selector, original) and differs(selector):
            yield Finding(f"{subset} would miss the primary's pods, which have {labels}. Set another selector_label.")
    nodes = [
        n["spec"]["podSelector"] for n in _visible(cluster, VIRTUAL_NODE, namespace) if dig(n, "spec", "podSelector")
    ]
    if any(selects(node, original) for node in nodes) and not any(selects(node, primary) for node in nodes):
        yield Finding(f"No VirtualNode selects {labels}, so the primary's pods would be outside the mesh. Create one.")


def _visible(cluster: Cluster, kind: Kind, namespace: str) -> list[Json]:
    """An account that may not list these could not release through that mesh either."""
    try:
        return cluster.select(kind, namespace) if cluster.serves(kind) else []
    except ApiError as error:
        if error.status != 403:
            raise
        return []
