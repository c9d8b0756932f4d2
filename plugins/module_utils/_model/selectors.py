"""Label selectors. A Service's plain map of labels becomes one through `of_labels`."""

from __future__ import annotations

from collections.abc import Iterator

from .documents import Json

Labels = dict[str, str]


def of_labels(labels: Labels) -> Json:
    return {"matchLabels": labels}


def _terms(selector: Json) -> list[tuple[str, str, list[str]]]:
    """Every requirement as (key, operator, values)."""
    equal = [(key, "In", [value]) for key, value in (selector.get("matchLabels") or {}).items()]
    return equal + [(e["key"], e["operator"], e.get("values") or []) for e in selector.get("matchExpressions") or []]


def unmet(selector: Json, labels: Labels) -> list[str]:
    """The keys on which these labels fail the selector."""

    def holds(key: str, operator: str, values: list[str]) -> bool:
        found = key in labels if operator in ("Exists", "DoesNotExist") else labels.get(key) in values
        return found == (operator in ("In", "Exists"))

    return [term[0] for term in _terms(selector) if not holds(*term)]


def selects(selector: Json, labels: Labels) -> bool:
    return not unmet(selector, labels)


def as_query(selector: Json) -> str:
    forms = {"In": "{0} in ({1})", "NotIn": "{0} notin ({1})", "Exists": "{0}", "DoesNotExist": "!{0}"}
    return ",".join(forms[operator].format(key, ",".join(values)) for key, operator, values in _terms(selector))


def placement_selectors(node: object) -> Iterator[Json]:
    """The selectors of affinity terms and topology spread constraints, anywhere in a pod spec."""
    if isinstance(node, dict) and "topologyKey" in node and node.get("labelSelector"):
        yield node["labelSelector"]
    elif isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from placement_selectors(child)
