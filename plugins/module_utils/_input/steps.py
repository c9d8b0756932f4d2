"""Steps, the parts of a step that modules take as options, and the batches of a rollback."""

from __future__ import annotations

from typing import Any

from .._errors import InvalidInput
from .._model.documents import Json
from .._model.steps import APPROVE, BASELINE, Amount, Batch, Destination, Step, Traffic
from . import values
from .matches import parse_matches

MAX_STEPS = 100
DEFAULT_STEPS = [10, 25, 50]
DEFAULT_PAUSE = "60s"
_KEYS = ("name", "weight", "pods", "pause", "match", "mirror", "sticky", "experiment", "nodes", "checks")


def parse_steps(options: Json) -> list[Step]:
    entries = values.optional(values.listed, options, "steps")
    if entries is None:
        entries = DEFAULT_STEPS
    if not 0 < len(entries) <= MAX_STEPS:
        raise InvalidInput(f"steps: give 1 to {MAX_STEPS} steps, not {len(entries)}.")
    pause = values.optional(_pause, options, "pause") or _pause(DEFAULT_PAUSE, "pause")
    steps = [_step(entry, number, pause) for number, entry in enumerate(entries, 1)]
    names = [step.name.lower() for step in steps]
    for number, name in enumerate(names, 1):
        if names.count(name) > 1 or (name.isdigit() and name != str(number)):
            raise InvalidInput(f"step {number}: the name {name!r} could also mean another step. Rename it.")
    return steps


def step_number(name: str | None, what: str, steps: list[Step]) -> int | None:
    """The step that a name, or a number from 1, stands for."""
    if name is None:
        return None
    wanted = name.lower()
    for number, step in enumerate(steps, 1):
        if wanted in (step.name.lower(), str(number)):
            return number
    raise InvalidInput(f"{what}: there is no step {wanted!r}. The steps are: {', '.join(s.name for s in steps)}.")


def parse_traffic(options: Json, within: str = "") -> Traffic:
    traffic = Traffic(
        weight=values.optional(values.percentage, options, "weight", within) or 0,
        match=values.optional(parse_matches, options, "match", within) or [],
        mirror=values.optional(values.percentage, options, "mirror", within) or 0,
        sticky=values.optional(values.boolean, options, "sticky", within) or False,
        destinations=values.optional(_destinations, options, "destinations", within) or [],
    )
    if traffic.stable_weight < 0:
        raise InvalidInput(f"{within or 'weight'}: the weights add up to {100 - traffic.stable_weight}%. Lower them.")
    return traffic


def _destinations(value: Any, what: str) -> list[Destination]:
    result = []
    for entry in values.listed(value, what):
        given = values.mapping(entry, what, ("service", "side", "weight"))
        if "weight" not in given or ("service" in given) == ("side" in given):
            raise InvalidInput(f"{what}: each entry needs a weight, and either a service or `side: baseline`.")
        side = values.optional(values.one_of([BASELINE]), given, "side", what)
        service = values.optional(values.object_name, given, "service", what)
        result.append(Destination(values.percentage(given["weight"], f"{what}: weight"), side, service))
    if len({(entry.side, entry.service) for entry in result}) < len(result):
        raise InvalidInput(f"{what}: one destination is given twice. Keep one.")
    return [entry for entry in result if entry.weight]


def _pause(value: Any, what: str) -> tuple[float, bool]:
    """Seconds, and whether the step waits for an approval."""
    return (0, True) if str(value).strip().lower() == APPROVE else (values.duration(value, what), False)


def _step(entry: Any, number: int, default_pause: tuple[float, bool]) -> Step:
    what = f"step {number}"
    given = values.mapping(entry, what, _KEYS) if isinstance(entry, dict) else {"weight": entry}
    experiment = "experiment" in given
    if experiment:
        given = _unfold_experiment(given, what)
    traffic = parse_traffic(given, what)
    pods = values.optional(values.amount, given, "pods", what)
    if pods is None:
        if not traffic.reaches_canary and values.unset(given.get("weight")):
            raise InvalidInput(f"{what}: give a weight or pods. Each step is a whole state; nothing carries over.")
        pods = _pods_for(traffic)
    if traffic.reaches_canary and not pods.value:
        raise InvalidInput(f"{what}: it sends traffic to 0 pods. Give it at least one.")
    pause, gate = values.optional(_pause, given, "pause", what) or default_pause
    return Step(
        name=values.optional(values.text, given, "name", what) or str(number),
        batch=Batch(pods, experiment, values.optional(values.text, given, "nodes", what)),
        traffic=traffic,
        pause=pause,
        gate=gate,
        checks=values.optional(values.listed, given, "checks", what) or [],
        weight_follows_pods=not (given.keys() & {"weight", "mirror"} or traffic.match),
    )


def _pods_for(traffic: Traffic) -> Amount:
    """Where a step gives none: as its weight, or one for matching and mirrored requests."""
    if traffic.weight:
        return Amount(traffic.weight, percent=True)
    return Amount(1 if traffic.reaches_canary else 0)


def _unfold_experiment(given: Json, what: str) -> Json:
    """An experiment is a step with a baseline that gets the same pods and weight as the canary."""
    if given.keys() & {"weight", "pods"}:
        raise InvalidInput(f"{what}: an experiment sets the pods and weight of both sides. Move them inside it.")
    numbers = values.mapping(given["experiment"], f"{what}: experiment", ("pods", "weight"))
    weight = values.optional(values.percentage, numbers, "weight", what) or 0
    pods = numbers.get("pods", f"{weight}%" if weight else 1)
    return {**given, "pods": pods, "weight": weight, "destinations": [{"side": BASELINE, "weight": weight}]}


def parse_abort_steps(options: Json) -> list[Amount]:
    entries = values.optional(values.listed, options, "abort_steps") or []
    if len(entries) > MAX_STEPS:
        raise InvalidInput(f"abort_steps: give at most {MAX_STEPS} steps, not {len(entries)}.")
    return [_abort_batch(entry) for entry in entries]


def _abort_batch(entry: Any) -> Amount:
    """As in `steps`, a bare number is a percentage and `pods` takes a count too."""
    if isinstance(entry, dict):
        return values.amount(values.mapping(entry, "abort_steps", ("pods",)).get("pods"), "abort_steps: pods")
    return Amount(values.percentage(entry, "abort_steps"), percent=True)
