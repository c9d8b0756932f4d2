"""Start the sandbox's programs, and make sure that none outlives it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import urllib3

from tests.support.api import ApiError

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / ".cache/programs/bin"
START_TIMEOUT = 120
PR_SET_PDEATHSIG = 1

_prctl = ctypes.CDLL(None).prctl
_ports_given_out: set[int] = set()


class SandboxError(Exception):
    """The sandbox could not start, or is not running."""


def free_port() -> int:
    """A port below the kernel's ephemeral range, so that no outgoing connection takes it before it is used."""
    while True:
        port = random.SystemRandom().randrange(10_000, 30_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given_out:
                _ports_given_out.add(port)
                return port


def answers(url: str) -> bool:
    return urllib3.request("GET", url, retries=False, timeout=5).status == 200


def die_with_parent() -> None:
    """For `preexec_fn`: the kernel ends the child even when the parent gets SIGKILL."""
    _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def terminate_tree(process: subprocess.Popen) -> None:
    """End a child that still runs, and what it started."""
    if process.poll() is not None:
        return
    for pid in _family(process.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()
    process.wait()


def _family(pid: int) -> list[int]:
    family = [pid]
    with contextlib.suppress(OSError):  # it may end while we look
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text(encoding="ascii").split():
                family += _family(int(child))
    return family


class Processes:
    """Named background programs, each with a log file."""

    def __init__(self, log_dir: Path) -> None:
        self._log_dir = log_dir
        self._running: dict[str, subprocess.Popen] = {}

    def start(self, name: str, command: list[str | Path], env: dict[str, str] | None = None) -> None:
        if not Path(command[0]).exists():
            raise SandboxError(f"{command[0]} is missing: run `make setup`")
        with (self._log_dir / f"{name}.log").open("wb") as log:
            self._running[name] = subprocess.Popen(
                command,
                cwd=ROOT,
                # Little is inherited, least of all a proxy setting. GOGC trades memory for CPU time.
                env={"GOGC": "400", "GOMAXPROCS": os.environ.get("GOMAXPROCS", ""), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )

    def wait_until(self, name: str, ready: Callable[[], object]) -> None:
        """Wait for the program `name` to be ready. Fail at once, quoting its log, if any program has ended."""
        deadline = time.monotonic() + START_TIMEOUT
        while time.monotonic() < deadline:
            for other, process in self._running.items():
                if process.poll() is not None:
                    raise SandboxError(f"{other} ended with code {process.returncode}:\n{self._log_tail(other)}")
            with contextlib.suppress(ApiError, urllib3.exceptions.HTTPError):
                if ready():
                    return
            time.sleep(0.1)
        raise SandboxError(f"{name} was not ready after {START_TIMEOUT} s:\n{self._log_tail(name)}")

    def stop(self) -> None:
        # Their data is thrown away, so a graceful shutdown would only take time.
        for process in self._running.values():
            process.kill()
        for process in self._running.values():
            process.wait()

    def _log_tail(self, name: str) -> str:
        log = (self._log_dir / f"{name}.log").read_text(encoding="utf-8", errors="replace")
        return "\n".join(log.splitlines()[-20:])
