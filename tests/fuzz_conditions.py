"""Throws random conditions and results at the evaluator, which must answer or explain, and soon.

PYTHONPATH=.cache python -m tests.fuzz_conditions --seconds 600
"""

from __future__ import annotations

import argparse
import math
import random
import time
from collections import Counter

from ansible_collections.progressive.delivery.plugins.module_utils._checks.expression.evaluation import holds
from ansible_collections.progressive.delivery.plugins.module_utils._checks.expression.syntax import parse
from ansible_collections.progressive.delivery.plugins.module_utils._checks.measurements import NoData, Unusable
from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput

LONGEST_SECONDS = 3  # of CPU time, for one case
OPERATORS = ["&&", "||", "and", "or", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%"]
FUNCTIONS = ["len", "abs", "sum", "mean", "min", "max", "asInt", "asFloat", "isNil", "isNaN", "isInf", "!", "-", "not"]
ATOMS = ["result"] * 8 + ["0", "1", "2.5", "1e308", "1e999", "true", "nil", "'a'", '"1"', "'nan'", "#", ".a"]
NOISE = [*OPERATORS, *FUNCTIONS, *ATOMS, *"()[]{},.'\"\\\n\0$é٣²", "(" * 200, "!" * 900, "__class__", "{{ 1 }}"]
SCALARS = [0, 1, -1, 2.5, 10**400, 1e308, math.nan, math.inf, None, True, "", "a", "1", "1e999", "9" * 5000]


def condition(generator: random.Random, depth: int) -> str:
    if not depth:
        return generator.choice(ATOMS)
    one, other = (condition(generator, generator.randrange(depth)) for _operand in range(2))
    operator, function = generator.choice(OPERATORS), generator.choice(FUNCTIONS)
    quantifier = generator.choice(["all", "any", "none"])
    forms = [f"{one} {operator} {other}", f"({one}) {operator} ({other})", f"{function}({one})", f"({one})[{other}]"]
    forms += [f"{one}.a", f"default({one}, {other})", f"{quantifier}({one}, {{{other}}})", f"{one} < {other}"]
    return generator.choice([*forms, f"{quantifier}(result, {quantifier}(result, {one} == {one}))"])


def damaged(generator: random.Random, text: str) -> str:
    start = generator.randrange(len(text) + 1)
    return text[:start] + generator.choice(NOISE) + text[start + generator.randrange(3) :]


def result(generator: random.Random, depth: int = 3) -> object:
    shape = generator.random() if depth else 1
    if shape < 0.002:
        return [generator.choice(SCALARS)] * 2000
    if shape < 0.4:
        return [result(generator, depth - 1) for _member in range(generator.randrange(4))]
    return {"a": result(generator, depth - 1)} if shape < 0.55 else generator.choice(SCALARS)


def attempt(generator: random.Random) -> tuple[str, float]:
    """How one case ended, and how long it took."""
    text = condition(generator, generator.randrange(1, 8))
    while generator.random() < 0.25:
        text = damaged(generator, text)
    data, began = result(generator), time.process_time()
    try:
        ending = str(holds(parse(text, "condition"), data))
    except (InvalidInput, NoData, Unusable) as explained:
        ending = type(explained).__name__
    except Exception as error:
        raise AssertionError(f"{text!r} on {data!r}") from error
    took = time.process_time() - began
    assert took < LONGEST_SECONDS, text
    return ending, took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    generator, end = random.Random(arguments.seed), time.monotonic() + arguments.seconds
    endings, longest = Counter(), 0.0
    while time.monotonic() < end:
        ending, took = attempt(generator)
        endings[ending], longest = endings[ending] + 1, max(longest, took)
    print(f"{endings.total():,} cases, the slowest in {longest:.2f} s: {dict(endings)}")


if __name__ == "__main__":
    main()
