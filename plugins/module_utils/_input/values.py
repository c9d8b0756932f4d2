"""Single values as people type them. Any may arrive as a string; "" and null mean unset."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.steps import Amount
from .yaml_text import load_value

T = TypeVar("T")

_NUMBER = r"(?:\d{1,9}(?:\.\d*)?|\.\d+)"
_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
}
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_YAML_LINE = re.compile(r"""^[ \t]*([\[{]|-\s|[\w"'./-]+:\s)""", re.MULTILINE)
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


def unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def optional(parse: Callable[[Any, str], T], values: Json, key: str, within: str = "") -> T | None:
    """`values[key]` parsed, or None where it is unset."""
    return None if unset(values.get(key)) else parse(values[key], f"{within}: {key}" if within else key)


def shown(value: Any) -> str:
    """A value for a message: quoted and short."""
    quoted = repr(value)
    return quoted if len(quoted) <= 60 else quoted[:57] + "..."


def did_you_mean(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(choices)}."


def text(value: Any, what: str) -> str:
    """A fraction is refused, because YAML has already turned a version such as 1.10 into 1.1."""
    if isinstance(value, (dict, list, bool, float)) or unset(value):
        raise InvalidInput(f"{what}: expected text, got {shown(value)}. In YAML, put the value in quotes.")
    return str(value).strip()


def object_name(value: Any, what: str) -> str:
    """Kubernetes names have no capitals, so lowering them is never ambiguous."""
    name = text(value, what).lower()
    if not _NAME.fullmatch(name):
        raise InvalidInput(f"{what}: {shown(value)} is not a Kubernetes name. Use letters, digits, '-' and '.'.")
    return name


def as_key(word: str) -> str:
    """`Failure-Limit` means `failure_limit`."""
    return word.lower().replace("-", "_")


def choice(value: Any, what: str, known: Collection[str]) -> str:
    word = as_key(text(value, what))
    if word not in known:
        raise InvalidInput(f"{what}: {shown(value)} is not known. {did_you_mean(word, known)}")
    return word


def one_of(known: Collection[str]) -> Callable[[Any, str], str]:
    """`choice` in the form that `optional` takes."""
    return lambda value, what: choice(value, what, known)


def boolean(value: Any, what: str) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUTH:
        raise InvalidInput(f"{what}: expected true or false, got {shown(value)}.")
    return _TRUTH[word]


def _whole(value: Any) -> int | None:
    found = re.fullmatch(r"\+?(\d{1,9})(\.0*)?", str(value).strip())
    return int(found[1]) if found else None


def count(value: Any, what: str) -> int:
    if (number := _whole(value)) is None:
        raise InvalidInput(f"{what}: expected a whole number from 0, got {shown(value)}.")
    return number


def percentage(value: Any, what: str) -> int:
    number = _whole(str(value).strip().removesuffix("%"))
    if number is None or number > 100:
        raise InvalidInput(f"{what}: expected a whole percentage from 0 to 100, such as 10 or 10%, got {shown(value)}.")
    return number


def amount(value: Any, what: str) -> Amount:
    if str(value).strip().endswith("%"):
        return Amount(percentage(value, what), percent=True)
    if (number := _whole(value)) is None:
        raise InvalidInput(f"{what}: expected a count such as 2 or a percentage such as 20%, got {shown(value)}.")
    return Amount(number)


def duration(value: Any, what: str) -> float:
    """Seconds, from a number or from text such as `90s`, `5 min` or `1h30m`."""
    spelt = str(value).strip().lower()
    if re.fullmatch(_NUMBER, spelt):
        return float(spelt)
    part = rf"({_NUMBER})\s*({'|'.join(sorted(_UNITS, key=len, reverse=True))})s?\s*"
    if not re.fullmatch(f"(?:{part}){{1,5}}", spelt):
        raise InvalidInput(f"{what}: expected seconds or a duration such as 90s, 5m or 1h30m, got {shown(value)}.")
    return float(sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, spelt)))


def continues_a_number(words: str) -> bool:
    """Whether this is the rest of a list of percentages, or of a duration."""
    return all(word in _UNITS or word.removesuffix("s") in _UNITS for word in re.findall(r"[^\d\s%,;]+", words))


def spelt_duration(seconds: float) -> str:
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    parts = {"h": hours, "m": minutes, "s": seconds}
    return "".join(f"{number:g}{unit}" for unit, number in parts.items() if number) or "0s"


def structured(value: Any, what: str) -> Any:
    """`-e key=value` and surveys pass lists and maps as text."""
    if not isinstance(value, str):
        return value
    lines = value.lstrip("\ufeff").strip()
    return load_value(value, what) if _YAML_LINE.search(lines) else value


def listed(value: Any, what: str) -> list[Any]:
    """A list, from a list, one item, or text with commas or spaces."""
    return _split(value, what, r"[,;]\s*|(?<!\s)\s+(?![\s%,;])")


def phrases(value: Any, what: str) -> list[Any]:
    """The same for items that may hold a space."""
    return _split(value, what, r"[,;\n]\s*")


def _split(value: Any, what: str, separator: str) -> list[Any]:
    value = structured(value, what)
    if not isinstance(value, str):
        return list(value) if isinstance(value, list) else [value]
    items = [item.strip() for item in re.split(separator, value.strip())]
    if not all(items):
        raise InvalidInput(
            f"{what}: {shown(value)} has an empty item. `-e key=value` ends a value at the first space: "
            "leave the spaces out, or quote the value inside the argument."
        )
    return items


def mapping(value: Any, what: str, known: Collection[str] | None = None) -> Json:
    """A map. With `known`, its keys are normalised, unknown ones are refused and unset ones dropped."""
    value = load_value(value, what) if isinstance(value, str) else value
    if not isinstance(value, dict):
        raise InvalidInput(f"{what}: expected a map of keys and values, got {type(value).__name__}.")
    if known is None:
        return {str(key): item for key, item in value.items()}
    result: Json = {}
    for key, item in value.items():
        word = choice(key, f"{what}: the key", known)
        if word in result:
            raise InvalidInput(f"{what}: the key {word} is given twice. Keep one.")
        result[word] = item
    return {key: item for key, item in result.items() if not unset(item)}
