"""Gateway API ranks matches by how specific they are, so a canary rule repeats each of the user's and adds to it."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.documents import Json, dig
from .base import Inexpressible
from .matching import PATH_IS_REWRITTEN, as_regex, narrowed

_ROOT = {"type": "PathPrefix", "value": "/"}
_HOW = {"Exact": "exact", "PathPrefix": "prefix", "RegularExpression": "regex"}
_LISTS = {"headers": "headers", "query_params": "queryParams"}


def derived(rule: Json, every_rule: Sequence[Json], entries: Sequence[Json], is_http: bool) -> list[Json]:
    """The matches for the requests of `rule` that meet one of the entries."""
    if replaces_prefix(rule) and any("path" in entry for entry in entries):
        raise Inexpressible(PATH_IS_REWRITTEN)
    result: list[Json] = []
    for existing in rule.get("matches") or [{}]:
        existing = {"path": _ROOT, **existing} if is_http else existing
        for entry in entries:
            match = _combined(existing, entry)
            if match and match not in result and not _belongs_elsewhere(match, existing, every_rule):
                result.append(match)
    return result


def replaces_prefix(rule: Json) -> bool:
    filters = [entry for holder in (rule, *rule.get("backendRefs", [])) for entry in holder.get("filters", [])]
    return any(dig(entry, "urlRewrite", "path", "type") == "ReplacePrefixMatch" for entry in filters)


def tests_more_than_paths(rule: Json) -> bool:
    return any(match.keys() & {"headers", "queryParams"} for match in rule.get("matches") or [])


def _combined(existing: Json, entry: Json) -> Json | None:
    if "regex" in entry.get("path", {}):
        raise Inexpressible("each gateway ranks a regex path in its own way. Use an exact path or a prefix.")
    if (tests := narrowed(_as_entry(existing), entry)) is None:
        return None
    match = dict(existing)
    for part, key in _LISTS.items():
        if part in tests:
            kept = [matcher for matcher in existing.get(key, []) if matcher["name"] not in tests[part]]
            match[key] = [*kept, *({"name": name, **_matcher(test)} for name, test in sorted(tests[part].items()))]
    if "method" in tests:
        match["method"] = tests["method"]
    if "path" in tests:
        match["path"] = _path_of(tests)
        if not (_covers(existing["path"], match["path"]) and _covers(_path_of(entry), match["path"])):
            return None
    return match


def _path_of(entry: Json) -> Json:
    ((how, value),) = entry["path"].items()
    return {"type": "Exact" if how == "exact" else "PathPrefix", "value": value}


def _as_entry(match: Json) -> Json:
    """A Gateway API match in the form of a step's."""
    entry = {**match, "path": _test({**_ROOT, **match.get("path", {})})}
    for part, key in _LISTS.items():
        entry[part] = {matcher["name"]: _test(matcher) for matcher in match.get(key, [])}
    return entry


def _test(matcher: Json) -> Json:
    return {_HOW[matcher.get("type", "Exact")]: matcher["value"]}


def _matcher(test: Json) -> Json:
    if "exact" in test:
        return {"type": "Exact", "value": test["exact"]}
    return {"type": "RegularExpression", "value": as_regex(test)}


def _covers(wide: Json, narrow: Json) -> bool:
    """A prefix counts in whole segments."""
    wide = {**_ROOT, **wide}
    if wide["type"] != "PathPrefix":
        return wide == narrow
    return bool(f"{narrow['value']}/".startswith(wide["value"].rstrip("/") + "/"))


def _belongs_elsewhere(match: Json, existing: Json, every_rule: Sequence[Json]) -> bool:
    """A longer path would take requests from a rule that outranks the one it came from."""
    if match.get("path") == existing.get("path"):
        return False
    others = [{"path": _ROOT, **other} for rule in every_rule for other in rule.get("matches") or []]
    between = [o for o in others if _covers(o["path"], match["path"]) and _covers(existing["path"], o["path"])]
    if any(other.keys() == {"path"} and other["path"] != existing["path"] for other in between):
        return True
    if any(other.keys() != {"path"} and other != existing for other in between):
        raise Inexpressible(
            f"the path {match['path']['value']} would outrank a rule that tests a method, header or query there, "
            "and take its requests. Match on a header."
        )
    return False
