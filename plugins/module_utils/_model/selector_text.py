"""Label selectors as `kubectl --selector` takes them."""

from __future__ import annotations

import re

from .._errors import InvalidInput
from .documents import Json

_KEY = r"(?P<key>[A-Za-z0-9][\w./-]*)"
_VALUE = r"[\w.-]*"
_LIST = rf"\((?P<values>\s*{_VALUE}\s*(?:,\s*{_VALUE}\s*)*)\)"
_FORMS = {
    rf"{_KEY}\s*==?\s*(?P<values>{_VALUE})": "In",
    rf"{_KEY}\s*!=\s*(?P<values>{_VALUE})": "NotIn",
    rf"{_KEY}\s+in\s*{_LIST}": "In",
    rf"{_KEY}\s+notin\s*{_LIST}": "NotIn",
    _KEY: "Exists",
    rf"!\s*{_KEY}": "DoesNotExist",
}
_COMMA_OUTSIDE_BRACKETS = r",(?![^(]*\))"


def parse_selector(text: str, what: str) -> Json:
    terms = re.split(_COMMA_OUTSIDE_BRACKETS, " ".join(text.split()))
    return {"matchExpressions": [_requirement(term.strip(), what) for term in terms]}


def _requirement(term: str, what: str) -> Json:
    for form, operator in _FORMS.items():
        if found := re.fullmatch(form, term, re.ASCII):
            requirement: Json = {"key": found["key"], "operator": operator}
            if "values" in found.groupdict():
                requirement["values"] = [value.strip() for value in found["values"].split(",")]
            return requirement
    raise InvalidInput(f"{what}: {term!r} is not a label selector. Write it like pool=early or `zone in (a,b)`.")
