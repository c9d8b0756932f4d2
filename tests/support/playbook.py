"""Run the real ansible-playbook, as a user would."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.sandbox.processes import die_with_parent, terminate_tree

DEFAULT_TIMEOUT = 180
RECAP_CHANGED = re.compile(r"^\S+\s+: ok=\d+\s+changed=(\d+)", re.MULTILINE)
SETTINGS = {
    "ANSIBLE_NOCOLOR": "1",
    "ANSIBLE_LOCALHOST_WARNING": "false",
    "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
    # Python's defaults, whatever the caller has set
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONUNBUFFERED": "",
}


@dataclasses.dataclass
class PlaybookRun:
    rc: int
    output: str = dataclasses.field(repr=False)  # standard output and error, interleaved
    releases: list[dict] = dataclasses.field(repr=False)  # from the JSON report; empty if none was written

    @property
    def changed(self) -> int:
        counts = RECAP_CHANGED.findall(self.output)
        if not counts:
            raise AssertionError(f"the playbook printed no recap:\n{self.output}")
        return sum(map(int, counts))

    @property
    def result(self) -> dict:
        if not self.releases:
            raise AssertionError(f"the playbook reported no release:\n{self.output}")
        return self.releases[0]


class RunningPlaybook:
    def __init__(self, command: list[str], variables: dict, env: dict[str, str], timeout: float) -> None:
        self._timeout = timeout
        self._scratch = tempfile.TemporaryDirectory(prefix="pd-playbook-")
        directory = Path(self._scratch.name)
        variables = {"rollout_report": str(directory / "report.json"), **variables}
        self._report = Path(variables["rollout_report"] or "")
        variables_file = directory / "variables.json"
        variables_file.write_text(json.dumps(variables, default=os.fspath), encoding="utf-8")
        # A file, not a pipe: a worker that outlives a killed playbook would keep a pipe open.
        self._log = directory / "output"
        self._run: PlaybookRun | None = None
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["ansible-playbook", "--extra-vars", f"@{variables_file}", *command],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
        self.pid = self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def output(self) -> str:
        """What it has printed so far."""
        return self._run.output if self._run else self._log.read_text(encoding="utf-8", errors="replace")

    def kill(self, signal_number: int = signal.SIGKILL) -> None:
        """Signal ansible-playbook alone. Its workers are left to notice."""
        self._process.send_signal(signal_number)

    def wait(self, timeout: float | None = None) -> PlaybookRun:
        if self._run is None:
            try:
                rc = self._process.wait(timeout or self._timeout)
            except subprocess.TimeoutExpired as expired:
                raise TimeoutError(f"the playbook still ran after {expired.timeout:.0f} s:\n{self.output}") from None
            finally:
                terminate_tree(self._process)
            self._run = PlaybookRun(rc, self.output, self._read_releases())
            weakref.finalize(self._run, self._scratch.cleanup)  # a printed next command may name the variables file
        return self._run

    def _read_releases(self) -> list[dict]:
        if self._report.suffix != ".json" or not self._report.is_file():
            return []
        return json.loads(self._report.read_text(encoding="utf-8"))["releases"]


def start_playbook(
    name_or_path: str | Path,
    vars: dict | None = None,
    args: Sequence[str] = (),
    env: Mapping[str, str | None] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> RunningPlaybook:
    """Start one of the collection's playbooks by its short name, or any by its path. None in `env` unsets."""
    playbook = str(name_or_path)
    if playbook.isidentifier():
        playbook = f"progressive.delivery.{playbook}"
    merged = {**os.environ, **SETTINGS, **(env or {})}
    environment = {name: value for name, value in merged.items() if value is not None}
    return RunningPlaybook([playbook, *args], vars or {}, environment, timeout)


def run_playbook(
    name_or_path: str | Path,
    vars: dict | None = None,
    args: Sequence[str] = (),
    env: Mapping[str, str | None] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> PlaybookRun:
    """`start_playbook`, then wait for its end."""
    return start_playbook(name_or_path, vars, args, env, timeout).wait()
