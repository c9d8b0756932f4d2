"""SMI's TrafficSplit, in whichever version the cluster serves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from ..._model.documents import Json, dig, digest
from ..._model.kinds import SERVICE, Kind, Ref
from ..._model.selectors import of_labels, selects
from ..._model.steps import CANARY, Traffic
from ..._model.templates import labels_of
from ..._state.sides import side_labels
from ..base import Inexpressible
from ..matching import allow_only, as_regex, with_cookie_header
from ..weighted import Rule, WeightedRouter

_VERSIONS = ("v1alpha4", "v1alpha3", "v1alpha2", "v1alpha1")
_VERSIONS_WITH_MATCHES = ("v1alpha4", "v1alpha3")
_ROUTE_GROUPS = [Kind(f"specs.smi-spec.io/{v}", "HTTPRouteGroup", "httproutegroups") for v in _VERSIONS_WITH_MATCHES]
_THOUSANDTHS = {"m": 1, "": 1000, "k": 1_000_000}  # in one of each suffix of a Kubernetes quantity


class Smi(WeightedRouter):
    name = "smi"
    kinds = tuple(Kind(f"split.smi-spec.io/{version}", "TrafficSplit", "trafficsplits") for version in _VERSIONS)
    features = ("match", "destinations")

    def rules(self, item: Json) -> list[Rule]:
        return [Rule(item.get("spec") or {}, "backends")]

    def service_of(self, entry: Json) -> str | None:
        return entry.get("service") if self.ref.namespace == self.namespace else None

    def redirected(self, entry: Json, service: str) -> Json:
        return {**entry, "service": service}

    def recognise(self, item: Json, named: bool) -> set[str]:
        """Linkerd's CRD serves one object in two versions with no conversion, and only the older takes quantities."""
        weights = [entry.get("weight") for rule in self.rules(item) for entry in rule.entries]
        if any(isinstance(weight, str) for weight in weights) and self.cluster.serves(self.kinds[-1]):
            self.route.ref = replace(self.ref, kind=self.kinds[-1])
        return self.backends(item)

    def weights_of(self, entries: Sequence[Json]) -> list[int]:
        """In thousandths, unless they are all whole numbers in a version that has no others."""
        weights = super().weights_of(entries)
        if not self._has_quantities and all(isinstance(weight, int) for weight in weights):
            return weights
        found = [re.fullmatch(r"(\d*\.?\d+)([mk]?)", str(weight)) for weight in weights]
        return [int(Decimal(weight[1]) * _THOUSANDTHS[weight[2]]) if weight else 0 for weight in found]

    def with_weight(self, entry: Json, weight: int) -> Json:
        return {**entry, "weight": f"{weight}m" if self._has_quantities else weight}

    def managed_kinds(self) -> list[tuple[Kind, str]]:
        if self._version not in _VERSIONS_WITH_MATCHES:
            return []
        kind = next(filter(self.cluster.serves, _ROUTE_GROUPS), None)
        return [(kind, self.namespace)] if kind else []

    def managed_for(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        if not traffic.match:
            return {}
        if not (kinds := self.managed_kinds()):
            raise Inexpressible("`match` needs TrafficSplit and HTTPRouteGroup v1alpha3 or later. Take it out.")
        if not self._root_is_stable(item):
            raise Inexpressible(
                f"requests that do not match go to Service {item['spec']['service']}, which must then select the "
                "stable pods and not the new ones. Take `match` out."
            )
        matches = [{"name": f"match-{number}", **_match(entry)} for number, entry in enumerate(traffic.match, 1)]
        return {Ref(*kinds[0], self._group_name(traffic)): {"spec": {"matches": matches}}}

    def mutate(self, item: Json, traffic: Traffic) -> None:
        if traffic.match:
            others = [entry for entry in item["spec"]["backends"] if not (self.pair_of(entry) or self.is_canary(entry))]
            if traffic.stable_weight < 100 or others or item["spec"].get("matches"):
                raise Inexpressible(
                    "a TrafficSplit divides either all requests or the matching ones. Use `match` at weight 0, on "
                    "one that has no other backend and no matches."
                )
            item["spec"]["matches"] = [{"kind": "HTTPRouteGroup", "name": self._group_name(traffic)}]
        super().mutate(item, Traffic(100) if traffic.match else traffic)

    def strip(self, item: Json) -> None:
        if ours := self._our_matches(item):
            item["spec"]["matches"] = [match for match in item["spec"]["matches"] if match not in ours]
            if not item["spec"]["matches"]:
                del item["spec"]["matches"]
        super().strip(item)

    def read_weight(self, item: Json) -> int:
        return 0 if self._our_matches(item) else super().read_weight(item)

    @property
    def _version(self) -> str:
        return self.ref.kind.api_version.rpartition("/")[2]

    @property
    def _has_quantities(self) -> bool:
        return self._version == "v1alpha1"

    def _group_name(self, traffic: Traffic) -> str:
        return f"{self.managed.name('match')}-{digest(traffic.match, 6)}"

    def _our_matches(self, item: Json) -> list[Json]:
        matches = dig(item, "spec", "matches", default=[])
        return [match for match in matches if match["name"].rpartition("-")[0] == self.managed.name("match")]

    def _root_is_stable(self, item: Json) -> bool:
        record, root = self.release.record, item["spec"]["service"].partition(".")[0]
        selector = dig(self.cluster.get(Ref(SERVICE, self.namespace, root)), "spec", "selector")
        stable = labels_of(record.stable)
        if not selector or not selects(of_labels(selector), stable):
            return False
        is_isolated = any(pair.name == root for pair in record.scope.services) and not record.scope.changed_labels
        return is_isolated or not selects(of_labels(selector), {**stable, **side_labels(record, CANARY)})


def _match(entry: Json) -> Json:
    allow_only([entry], "headers", "cookies", "method", "path")
    entry = with_cookie_header(entry)
    match: Json = {}
    if "headers" in entry:
        match["headers"] = [{name: as_regex(test)} for name, test in sorted(entry["headers"].items())]
    if "method" in entry:
        match["methods"] = [entry["method"]]
    if "path" in entry:
        match["pathRegex"] = as_regex(entry["path"])
    return match
