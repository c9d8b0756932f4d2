"""Whether a parsed condition holds for a result. No message quotes the result, which is someone else's text.

Unlike in expr-lang, to compute with what is missing, null, NaN or infinite is no data. It is never just false.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from ..measurements import NoData, Unusable
from .syntax import CHOICE, ELEMENT, LIST, LITERAL, MEMBER, NEGATE, NOT, QUANTIFIERS, RESULT, Node

MAX_STEPS = 500_000

_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
    NEGATE: operator.neg,
    "abs": abs,
}
_ON_LISTS: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "sum": sum,
    "mean": lambda numbers: sum(numbers) / len(numbers),
}
_ON_TEXTS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
}
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "a map"}
_NUMBER, _TRUTH, _TEXT, _LIST = _KINDS[float], _KINDS[bool], _KINDS[str], _KINDS[list]
_ADVICE = {_LIST: ". Use result[0], or all(result, # < 1)", _TEXT: ". For a number in quotes, use asFloat()"}
_CHARACTERS_IN_A_STEP = 100


def holds(condition: Node, result: Any) -> bool:
    """Raises NoData, or Unusable where the condition does not fit the result's shape."""
    return bool(_checked(_Evaluation(result).value(condition, None), _TRUTH))


class _Evaluation:
    def __init__(self, result: Any) -> None:
        self._result, self._steps = result, 0

    def value(self, node: Node, element: Any) -> Any:
        self._spend(1)
        name, operands = node.operation, node.operands
        if not operands:
            return {LITERAL: node.value, RESULT: self._result, ELEMENT: element}[name]
        if name in ("&&", "||"):
            left = self._truth(operands[0], element)
            return left if left == (name == "||") else self._truth(operands[1], element)
        if name == CHOICE:
            return self.value(operands[1 if self._truth(operands[0], element) else 2], element)
        if name in QUANTIFIERS:
            members = _filled(_checked(self.value(operands[0], element), _LIST))
            truths = (self._truth(operands[1], member) for member in members)
            return all(truths) if name == "all" else any(truths) == (name == "any")
        arguments = [self.value(operand, element) for operand in operands]
        self._spend(sum(len(each) // _CHARACTERS_IN_A_STEP for each in arguments if isinstance(each, str)))
        if name in ("==", "!="):
            with_nil = any(each.operation == LITERAL and each.value is None for each in operands)
            return (arguments[0] is arguments[1] if with_nil else _equal(*arguments)) == (name == "==")
        if name == "in":
            members = self._members(_filled(_checked(arguments[1], _LIST)))
            return any(_equal(arguments[0], member) for member in members)
        if name in _ON_LISTS:
            members = [member for each in arguments for member in self._members(each)]
            return _ON_LISTS[name]([_number(member) for member in _filled(members)])
        return _apply(name, arguments)

    def _truth(self, node: Node, element: Any) -> bool:
        return bool(_checked(self.value(node, element), _TRUTH))

    def _members(self, value: Any) -> list[Any]:
        members = value if isinstance(value, list) else [value]
        self._spend(len(members))
        return members

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Unusable(f"the condition takes more than {MAX_STEPS:,} steps. Let the query sum the result up")


def _apply(name: str, arguments: list[Any]) -> Any:
    first = arguments[0]
    if name in _ON_NUMBERS:
        try:
            return _ON_NUMBERS[name](*map(_number, arguments))
        except (ZeroDivisionError, ValueError):
            raise NoData("the condition divides by 0") from None
    if name in _ON_TEXTS:
        return _ON_TEXTS[name](*(_checked(each, _TEXT) for each in arguments))
    if name == LIST:
        return arguments
    if name == MEMBER:
        return _member(*arguments)
    if name == NOT:
        return not _checked(first, _TRUTH)
    if name == "default":
        return arguments[1] if first is None else first
    if name == "isNil":
        return first is None
    if name == "len":
        return len(first if isinstance(first, (str, dict)) else _checked(first, _LIST))
    if name in ("isNaN", "isInf"):
        return isinstance(first, float) and (math.isnan if name == "isNaN" else math.isinf)(first)
    number = _number(_parsed(first) if isinstance(first, str) else first)
    return float(math.trunc(number)) if name == "asInt" else number


def _member(holder: Any, key: Any) -> Any:
    if isinstance(key, str):
        return _checked(holder, _KINDS[dict]).get(key)
    members, index = _checked(holder, _LIST), _number(key)
    if not index.is_integer():
        raise Unusable("the condition has an index that is no whole number")
    if not -len(members) <= index < len(members):
        raise NoData(f"the condition asks for element {index:g} of a list of {len(members)}")
    return members[int(index)]


def _equal(left: Any, right: Any) -> bool:
    kind = next((kind for kind in (_NUMBER, _TRUTH, _TEXT) if kind in (_kind(left), _kind(right))), _NUMBER)
    return _number(left) == _number(right) if kind == _NUMBER else _checked(left, kind) == _checked(right, kind)


def _parsed(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise NoData("the condition met text that is no number") from None


def _number(value: Any) -> float:
    try:
        number = float(_checked(value, _NUMBER))
    except OverflowError:
        number = math.inf
    if not math.isfinite(number):
        raise NoData("the condition met a value that is NaN or infinite")
    return number


def _filled(members: list[Any]) -> list[Any]:
    if not members:
        raise NoData("the condition met an empty list")
    return members


def _kind(value: Any) -> str:
    return _KINDS.get(type(value), "something else")


def _checked(value: Any, wanted: str) -> Any:
    if value is None:
        raise NoData("the condition met a value that is null or missing")
    if (found := _kind(value)) != wanted:
        raise Unusable(f"the condition needs {wanted} where it has {found}{_ADVICE.get(found, '')}")
    return value
