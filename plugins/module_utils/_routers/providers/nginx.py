"""ingress-nginx: a second Ingress with canary annotations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..._model.documents import Json, dig
from ..._model.findings import Finding, warning
from ..._model.kinds import INGRESS, Ref
from ..._model.marks import OWNER
from ..._model.steps import CANARY, Traffic
from ..._model.templates import annotations_of, labels_of
from .. import ingress
from ..base import CloningRouter, Inexpressible, copied_labels
from ..matching import allow_only, as_regex

_CONTROLLER = "k8s.io/ingress-nginx"
_PREFIX = "nginx.ingress.kubernetes.io/"
_MATCH_KEYS = ("canary-by-header", "canary-by-header-value", "canary-by-header-pattern", "canary-by-cookie")
# The controller takes every other setting from the main Ingress.
_INHERITED = ("affinity", "session-cookie-", "load-balance", "upstream-hash-by", "use-regex", "service-upstream")
_PLAIN = re.compile(r"[A-Za-z0-9\-._~/:]+")  # the controller drops a name or value with anything else
_NOT_IN_PATTERNS = re.compile(r"[^A-Za-z0-9\-._~/:^$\[\](){}*+?|&=\\]")


class Nginx(CloningRouter):
    name = "nginx"
    kinds = (INGRESS,)
    settle = 5  # it syncs 0.3 times a second, and its workers poll every second
    features = ("match", "sticky")
    option_names = ("annotation_prefix",)

    def backends(self, item: Json) -> set[str]:
        names = {backend["name"] for backend in ingress.service_backends(item)}
        return names if self.ref.namespace == self.namespace else set()

    def recognise(self, item: Json, named: bool) -> set[str]:
        if self.leads_here(item) and (named or ingress.is_served_by(self.cluster, item, _CONTROLLER, "nginx")):
            return self.backends(item)
        return set()

    def findings(self, item: Json, plan: Sequence[Traffic]) -> Iterator[Finding]:
        yield from super().findings(item, plan)
        if self._annotation(item, "affinity") == "cookie":
            yield warning(f"{self.ref} has cookie affinity, so returning clients may stay on stable at any step.")
        served = _hosts_and_paths(self.idle(item))
        for other in self.cluster.select(INGRESS, self.ref.namespace):
            theirs = self._annotation(other, "canary") == "true" and OWNER not in labels_of(other)
            if theirs and ingress.class_name(other) == ingress.class_name(item) and served & _hosts_and_paths(other):
                name = other["metadata"]["name"]
                yield Finding(f"{self.ref}: Ingress {name} is a canary of it already, and nginx allows one. Remove it.")

    def managed_for(self, item: Json, traffic: Traffic) -> dict[Ref, Json]:
        if traffic.sticky and self._annotation(item, "affinity") != "cookie":
            raise Inexpressible(f"`sticky` needs the annotation {self._prefix}affinity: cookie on it. Add that.")
        return {Ref(INGRESS, self.ref.namespace, self.managed.name(CANARY)): self._canary(item, traffic)}

    def idle(self, item: Json) -> Json:
        return self._canary(item, Traffic())

    def weight(self) -> int:
        found = [self._annotation(managed_clone, "canary-weight") or "" for managed_clone in self.clones().values()]
        return max((int(text) for text in found if text.isdecimal()), default=0)

    @property
    def _prefix(self) -> str:
        return str(self.route.options.get("annotation_prefix") or _PREFIX).rstrip("/") + "/"

    def _annotation(self, item: Json, key: str) -> str | None:
        return annotations_of(item).get(self._prefix + key)

    def _canary(self, item: Json, traffic: Traffic) -> Json:
        inherited = (ingress.CLASS_ANNOTATION, *(self._prefix + key for key in _INHERITED))
        annotations: Json = {key: value for key, value in annotations_of(item).items() if key.startswith(inherited)}
        ours = {**dict.fromkeys(_MATCH_KEYS), **_match_annotations(traffic.match)}
        ours.update({"canary": "true", "canary-weight": str(traffic.weight)})
        # Otherwise clients with an affinity cookie would stay on the canary at weight 0.
        ours["affinity-canary-behavior"] = "sticky" if traffic.sticky else "legacy"
        annotations.update({self._prefix + key: value for key, value in ours.items()})

        spec: Json = {"ingressClassName": dig(item, "spec", "ingressClassName"), "rules": []}
        for rule, paths in ingress.rules_with_paths(item):
            moved = [{**path, "backend": backend} for path in paths if (backend := self._redirected(path["backend"]))]
            if moved:
                spec["rules"].append({**rule, "http": {"paths": moved}})
        spec["defaultBackend"] = self._redirected(dig(item, "spec", "defaultBackend"))
        metadata = {"labels": copied_labels(item), "annotations": annotations}
        return {"metadata": metadata, "spec": {key: value for key, value in spec.items() if value}}

    def _redirected(self, backend: Json | None) -> Json | None:
        service = dig(backend, "service", default={})
        canaries = (pair.canary for pair in self.pairs if pair.name == service.get("name"))
        return next(({"service": {**service, "name": canary}} for canary in canaries), None)


def _hosts_and_paths(item: Json) -> set[tuple[str | None, str | None]]:
    return {(rule.get("host"), path.get("path")) for rule, paths in ingress.rules_with_paths(item) for path in paths}


def _pattern(test: Json) -> str:
    pattern = as_regex(test)
    if not pattern.isascii():
        raise Inexpressible("nginx cannot match a header value that is not ASCII. Use another.")
    if "regex" in test and (odd := _NOT_IN_PATTERNS.search(pattern)):
        raise Inexpressible(f"nginx rejects {odd[0]!r} in a regex. Write it as {_in_hex(odd)}.")
    return _NOT_IN_PATTERNS.sub(_in_hex, pattern)


def _in_hex(found: re.Match[str]) -> str:
    return f"\\x{ord(found[0]):02x}"


def _match_annotations(entries: Sequence[Json]) -> Json:
    """One header and one cookie, as alternatives."""
    allow_only(entries, "headers", "cookies")
    headers = [item for entry in entries for item in entry.get("headers", {}).items()]
    cookies = [item for entry in entries for item in entry.get("cookies", {}).items()]
    has_combined_tests = len(headers) + len(cookies) > len(entries)
    if has_combined_tests or len({name.lower() for name, _test in headers}) > 1 or len(cookies) > 1:
        raise Inexpressible("nginx matches on one header and one cookie. Give each in an entry of its own.")
    if odd := [name for name, _test in (*headers, *cookies) if not _PLAIN.fullmatch(name)]:
        raise Inexpressible(f"nginx would ignore the name {odd[0]!r}. Use letters, digits and -._~ only.")
    annotations: Json = {}
    for name, test in cookies:
        if test != {"exact": "always"}:
            raise Inexpressible(f"nginx only tests whether a cookie is `always`. Use {{{name}: always}}.")
        annotations["canary-by-cookie"] = name
    if headers:
        annotations["canary-by-header"], test = headers[0]
        if len(headers) == 1 and _PLAIN.fullmatch(test.get("exact", "")):
            annotations["canary-by-header-value"] = test["exact"]
        else:
            annotations["canary-by-header-pattern"] = "|".join(_pattern(test) for _name, test in headers)
    return annotations
