"""Telling a run that is at work from one that was interrupted."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from .._cluster.clock import Clock
from .._model.documents import digest

INTERVAL = 20  # seconds between two heartbeats in a wait. Each costs a write, and a watch that starts again.
SILENCE = 45
LEAST_PAUSE = 5  # a shorter one is over before anyone has asked


@dataclass(frozen=True)
class Heartbeat:
    time: str
    process: str = ""
    pause_ends: str = ""

    def is_live(self, clock: Clock, silence: float = SILENCE) -> bool:
        """On the run's own machine its process tells at once. Elsewhere only silence does."""
        machine, _colon, pid = self.process.rpartition(":")[0].partition(":")
        if machine and pid.isdigit() and machine == _this_machine():
            return name_of(int(pid)) == self.process
        return clock.age(self.time) < silence


def name_of(pid: int) -> str:
    """A name that no other process has, anywhere. Empty if it does not run, or if this is not Linux."""
    try:
        state, *others = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if state == "Z" else f"{_this_machine()}:{pid}:{others[18]}"  # the last is when it started


def _this_machine() -> str:
    """Another user may not see a process, and in another container its id means nothing."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return digest([boot, os.readlink("/proc/self/ns/pid"), os.getuid()])
    except OSError:
        return ""
