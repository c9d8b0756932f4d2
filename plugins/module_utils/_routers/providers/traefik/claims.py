"""Which requests each path of an Ingress, or route of an IngressRoute, claims from Traefik, and at what priority.

Our route stands one priority above the Ingress's path. So it must leave out whatever it would thereby overtake.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from ...._model.documents import Json, dig
from ... import ingress
from ...base import Inexpressible
from ...matching import escaped
from .rules import call, in_backticks, rule_priority
from .translation import listed, settings

_HOST = re.compile(r"""\bHost\(\s*[`"]([^`"]+)[`"]\s*\)""")
_MATCHERS = {"Exact": "Path", "Prefix": "PathPrefix"}


@dataclass(frozen=True)
class Claim:
    owner: str
    rule: str
    priority: int
    entry_points: list[str] = field(default_factory=list)  # empty for the default ones
    host: str = ""  # where it is sure to claim only this one
    prefix: str = ""  # of every path that it claims
    backend: Json = field(default_factory=dict)  # an Ingress's, with its namespace
    legacy: bool = False  # written in version 2 of the rule language
    whole_prefix: bool = False  # it claims every path with that prefix, on the hosts of `host_term`
    host_term: str = ""
    is_guess: bool = False  # one of the priorities that Traefik's versions give it


def of_ingress(item: Json, strict_prefix: bool) -> Iterator[Claim]:
    given, metadata = settings(item, "router"), item["metadata"]
    priority = int(given["priority"]) if re.fullmatch(r"-?\d+", given.get("priority", "")) else 0
    for rule, paths in ingress.rules_with_paths(item):
        host = rule.get("host", "")
        for path in paths:
            text = path.get("path", "")
            matcher = _MATCHERS.get(path.get("pathType", "")) or given.get("pathmatcher", "PathPrefix")
            terms = [host and _host_term(host), text and _path_term(matcher, text, strict_prefix)]
            whole = " && ".join(filter(None, terms))
            priorities = [priority] if priority else _lengths(whole, host)
            claim = Claim(
                owner=f"Ingress {metadata['namespace']}/{metadata['name']}",
                rule=whole,
                priority=priorities[0],
                entry_points=listed(given.get("entrypoints", "")),
                host="" if host.startswith("*") else host,
                prefix=text.rstrip("/") if matcher in _MATCHERS.values() else "",
                backend={**dig(path, "backend", "service", default={}), "namespace": metadata["namespace"]},
                legacy=given.get("rulesyntax") == "v2",
                whole_prefix=matcher == "PathPrefix",
                host_term=terms[0],
                is_guess=len(priorities) > 1,
            )
            yield from (replace(claim, priority=each) for each in priorities)


def of_ingress_route(item: Json) -> Iterator[Claim]:
    owner = "IngressRoute {namespace}/{name}".format(**item["metadata"])
    for route in dig(item, "spec", "routes", default=[]):
        rule, entry_points = route["match"], dig(item, "spec", "entryPoints", default=[])
        hosts = [] if "||" in rule or "!" in rule else _HOST.findall(rule)
        host = hosts[0].lower() if hosts and "*" not in hosts[0] else ""
        yield Claim(owner, rule, rule_priority(route), entry_points, host, legacy=route.get("syntax") == "v2")


def overtaken(ours: Claim, others: Iterable[Claim]) -> list[Claim]:
    """Those that may get some of the same requests now, and would lose them to a route one priority above ours."""
    return [other for other in others if other.priority - ours.priority in (0, 1) and _may_overlap(ours, other)]


def exclusive_rule(ours: Claim, others: Iterable[Claim]) -> str:
    terms = []
    for other in overtaken(ours, others):
        is_tie = other.priority == ours.priority
        # Leaving out such a rule would leave us no request at all.
        takes_all = in_backticks(other.rule) == in_backticks(ours.rule) or (is_tie and _covers(other, ours))
        if is_tie and other.backend == ours.backend and (takes_all or other.owner == ours.owner):
            continue  # itself, or another way to the same Service
        if other.legacy or takes_all:
            raise Inexpressible(
                f"{other.owner} competes for {ours.rule} at the priority {other.priority}. Put that path in an Ingress "
                "of its own, with a router.priority annotation that is at least 2 away from that."
            )
        # A Host term would have Traefik apply our TLS settings to that host too.
        terms.append("!(" + _HOST.sub(lambda found: _host_pattern(found[1].lower()), other.rule) + ")")
    return " && ".join([ours.rule, *sorted(set(terms))])


def _covers(wide: Claim, narrow: Claim) -> bool:
    return wide.whole_prefix and wide.host_term in ("", narrow.host_term) and narrow.prefix.startswith(wide.prefix)


def _lengths(rule: str, host: str) -> list[int]:
    """Newer versions of Traefik write a rule in double quotes, with escapes, and a wildcard as a plain Host term."""
    newer = [rule, rule.replace(_host_term(host), f"Host(`{host}`)")]
    escaped_lengths = {len(text.encode()) + text.count("\\") + text.count('"') for text in newer}
    return sorted({len(rule.encode()), *escaped_lengths})


def _may_overlap(one: Claim, other: Claim) -> bool:
    if one.entry_points and other.entry_points and set(one.entry_points).isdisjoint(other.entry_points):
        return False
    if one.host and other.host and one.host != other.host:
        return False
    return bool(other.rule) and (one.prefix.startswith(other.prefix) or other.prefix.startswith(one.prefix))


def _host_term(host: str) -> str:
    return _host_pattern(host) if host.startswith("*.") else f"Host(`{host}`)"


def _host_pattern(host: str) -> str:
    pattern = escaped(host).replace(r"\*", "[a-zA-Z0-9-]+", 1)
    return f"HostRegexp(`^{pattern}$`)"


def _path_term(matcher: str, path: str, strict_prefix: bool) -> str:
    if strict_prefix and matcher == "PathPrefix" and path != "/":
        path = path.removesuffix("/")
        return "({} || {})".format(call("Path", path), call("PathPrefix", f"{path}/"))
    return call(matcher, path)
