"""The node's cgroups, version 1. Each is below the caller's own, so the caller's limits still hold."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from tests.support.waiting import wait_for

MOUNT_POINT = Path("/sys/fs/cgroup")
# All its programs and pods share one weight, against 1024 for each other process. A starved router loses requests.
CPU_SHARES = 8192


class Hierarchy(NamedTuple):
    controllers: str  # as in /proc/self/cgroup: "memory", "cpu,cpuacct" or "name=systemd"
    own_path: str

    @property
    def mount_point(self) -> Path:
        return MOUNT_POINT / self.controllers.removeprefix("name=")

    @property
    def own_group(self) -> Path:
        return self.mount_point / self.own_path.lstrip("/")


def hierarchies() -> list[Hierarchy]:
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text(encoding="utf-8").splitlines()]
    return [Hierarchy(controllers, path) for _number, controllers, path in rows if controllers]


def has_version_1() -> bool:
    return any("memory" in hierarchy.controllers.split(",") for hierarchy in hierarchies())


def create(groups: list[Path]) -> None:
    for group in groups:
        group.mkdir()
        if (group / "cpu.shares").exists():
            (group / "cpu.shares").write_text(str(CPU_SHARES), encoding="ascii")
        # A new cpuset is empty, and takes no process.
        for name in ("cpuset.cpus", "cpuset.mems"):
            if (group / name).exists():
                (group / name).write_bytes((group.parent / name).read_bytes())


def join(groups: list[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text(str(os.getpid()), encoding="ascii")


def remove(groups: list[Path]) -> None:
    """Remove them, and those that the kubelet made below, as soon as their processes have ended."""

    def removed() -> bool:
        for group in groups:
            for folder, _children, files in os.walk(group, topdown=False):
                with contextlib.suppress(OSError):
                    # runc freezes a container for a moment at times, and a frozen process cannot end.
                    if "freezer.state" in files:
                        Path(folder, "freezer.state").write_text("THAWED", encoding="ascii")
                    os.rmdir(folder)
        return not any(group.exists() for group in groups)

    wait_for(removed, 60, "the node's cgroups to be empty")
