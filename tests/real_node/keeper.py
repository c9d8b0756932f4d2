"""Run a node until standard input closes, and then remove what is left of it.

This is a process of its own, in a session of its own, so that it also cleans up after a run that gets SIGKILL.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.real_node import cgroups
from tests.real_node.isolation import UNSHARE
from tests.real_node.settings import NODES, VERSION, VERSION_VARIABLE
from tests.sandbox.processes import die_with_parent

PASSED_ON = ("PD_CRDS", "PD_ROUTER_LAG")


def keep(directory: Path) -> None:
    with contextlib.ExitStack() as stack:
        with _locked(NODES):
            _remove_abandoned()
            directory.mkdir(mode=0o700)
            stack.enter_context(_locked(directory))
        stack.callback(_remove, directory)
        groups = [hierarchy.own_group / f"pd-node-{directory.name}" for hierarchy in cgroups.hierarchies()]
        (directory / "cgroups.json").write_text(json.dumps(groups, default=str), encoding="utf-8")
        cgroups.create(groups)
        node = stack.enter_context(_start(directory, groups))
        stack.callback(node.kill)
        (directory / "pid").write_text(str(node.pid), encoding="ascii")
        while node.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
            pass


def is_kept(directory: Path) -> bool:
    """A keeper holds the lock of its node's folder for as long as it lives."""
    try:
        with _locked(directory, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False


def _start(directory: Path, groups: list[Path]) -> subprocess.Popen:
    def prepare() -> None:
        die_with_parent()
        cgroups.join(groups)

    env = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    env.update({"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", VERSION_VARIABLE: VERSION})
    command = [*UNSHARE, sys.executable, "-m", "tests.real_node.init", directory]
    return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, preexec_fn=prepare)


def _remove_abandoned() -> None:
    """If a keeper itself is killed, its node ends too, but the folder and the empty cgroups stay."""
    for directory in NODES.iterdir():
        if not is_kept(directory):
            _remove(directory)


def _remove(directory: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        cgroups.remove([Path(group) for group in json.loads((directory / "cgroups.json").read_bytes())])
    shutil.rmtree(directory, ignore_errors=True)


@contextlib.contextmanager
def _locked(directory: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


if __name__ == "__main__":
    # Whoever ends the whole family of the run ends the node too, and we must stay to clean up.
    for fatal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(fatal, lambda number, frame: None)
    NODES.mkdir(exist_ok=True)
    keep(Path(sys.argv[1]))
