"""`rollout_serial` and `rollout_waves`: how many hosts go in each wave, and what happens between the waves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._errors import InvalidInput
from . import values


@dataclass(frozen=True)
class Waves:
    wait: bool = False  # a host that waits holds the next wave
    pause: float = 0
    rolls_back: bool = False


def parse_waves(value: Any) -> Waves:
    what = "rollout_waves"
    given = {} if values.unset(value) else values.mapping(value, what, ("wait", "pause", "on_failure"))
    return Waves(
        wait=bool(values.optional(values.boolean, given, "wait", what)),
        pause=values.optional(values.duration, given, "pause", what) or 0,
        rolls_back=values.optional(values.one_of(("stop", "rollback")), given, "on_failure", what) == "rollback",
    )


def wave_sizes(serial: Any, hosts: int, forks: int) -> list[int]:
    """As in Ansible's `serial`, a percentage is rounded down and the last size repeats.

    A wave larger than `forks` is split, since a host with no worker could not take traffic off a failing canary.
    """
    entries = ["100%"] if values.unset(serial) else values.listed(serial, "rollout_serial")
    amounts = [values.amount(entry, "rollout_serial") for entry in entries]
    if not amounts or not all(amount.value for amount in amounts):
        raise InvalidInput("rollout_serial: a wave needs at least one host. Write it like 2, 25% or 1,10%,50%.")
    wanted = [max(1, hosts * amount.value // 100) if amount.percent else amount.value for amount in amounts]
    sizes: list[int] = []
    while hosts:
        wave = min(hosts, wanted.pop(0) if len(wanted) > 1 else wanted[0])
        sizes += [min(forks, wave - start) for start in range(0, wave, forks)]
        hosts -= wave
    return sizes
