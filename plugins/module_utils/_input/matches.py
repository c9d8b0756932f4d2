"""A step's `match`, normalised so that routers read one form.

Each entry may have `headers`, `cookies` and `query_params` (name -> test), `path` (a test) and `method`.
A test is a map with exactly one of `exact`, `prefix` and `regex`.
"""

from __future__ import annotations

import re
import warnings
from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json
from . import values

MAX_MATCHES = 64
_BY_NAME = ("headers", "cookies", "query_params")
_METHODS = ("get", "head", "post", "put", "delete", "connect", "options", "trace", "patch")
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+\-.^_|~]+")
_REGEX_TOKEN = re.compile(r"\\[pP](?:\{\^?\w+\}|\w)|\\.|\(\?<?[=!]|\(\?[imsU]+\)|.")
_BEYOND_RE2 = re.compile(r"\(\?<?[=!]|\\[1-9]")
_BEYOND_PYTHON = re.compile(r"\\[pP].+|\\z|\(\?[imsU]+\)")


def parse_matches(value: Any, what: str) -> list[Json]:
    entries = values.listed(value, what)
    if len(entries) > MAX_MATCHES:
        raise InvalidInput(f"{what}: {len(entries)} entries are past the limit of {MAX_MATCHES}. Use a regex.")
    return [_entry(entry, what) for entry in entries]


def _entry(value: Any, what: str) -> Json:
    given = values.mapping(value, what, (*_BY_NAME, "method", "path"))
    entry: Json = {key: _tests(given[key], f"{what}: {key}") for key in _BY_NAME if given.get(key)}
    if "method" in given:
        entry["method"] = values.choice(given["method"], f"{what}: method", _METHODS).upper()
    if "path" in given:
        entry["path"] = _test(given["path"], f"{what}: path")
        if not all(how == "regex" or text.startswith("/") for how, text in entry["path"].items()):
            raise InvalidInput(f"{what}: path: a path starts with a slash. Add one.")
    headers = [name.lower() for name in entry.get("headers", {})]
    if "cookies" in entry:
        headers.append("cookie")
    if len(set(headers)) < len(headers):
        raise InvalidInput(f"{what}: one entry tests a header twice (`cookies` is the Cookie header). Keep one test.")
    if not entry:
        raise InvalidInput(f"{what}: an empty entry would match every request. Use `weight: 100` for that.")
    return entry


def _tests(value: Any, what: str) -> Json:
    tests = {name.strip(): _test(test, f"{what}: {name}") for name, test in values.mapping(value, what).items()}
    for name in tests:
        if not _TOKEN.fullmatch(name):
            raise InvalidInput(f"{what}: {values.shown(name)} is not a valid name. Leave out spaces and separators.")
    return tests


def _test(value: Any, what: str) -> Json:
    test = values.mapping(value, what, ("exact", "prefix", "regex")) if isinstance(value, dict) else {"exact": value}
    if len(test) != 1:
        raise InvalidInput(f"{what}: give exactly one of exact, prefix and regex.")
    ((how, wanted),) = test.items()
    wanted = values.text(wanted, what)
    if not wanted.isprintable():
        raise InvalidInput(f"{what}: {values.shown(wanted)} holds a control character. Remove it.")
    if how == "regex":
        _check_regex(wanted, what)
    return {how: wanted}


def _check_regex(pattern: str, what: str) -> None:
    """A router may accept a pattern that it cannot compile, and then drop the whole route."""
    tokens = _REGEX_TOKEN.findall(pattern)
    if beyond := [token for token in tokens if _BEYOND_RE2.fullmatch(token)]:
        raise InvalidInput(f"{what}: routers use RE2, which has no {beyond[0]} in a regex. Write it without.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python remarks on [[:alpha:]]
            re.compile("".join("x" if _BEYOND_PYTHON.fullmatch(token) else token for token in tokens))
    except (re.error, OverflowError, RecursionError) as error:
        shown = values.shown(pattern)
        raise InvalidInput(f"{what}: {shown} is not a regex ({error}). Mend it, or use exact.") from None
