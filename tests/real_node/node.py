"""A node as seen from outside: start one, and run commands in it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.real_node.keeper import is_kept
from tests.real_node.settings import NODES, SEARCH_PATH
from tests.sandbox.__main__ import command_environment
from tests.sandbox.processes import ROOT, SandboxError, terminate_tree

# nsenter's options, and the links that `unshare` has to the node's namespaces.
NAMESPACES = {"net": "net", "mount": "mnt", "uts": "uts", "ipc": "ipc", "pid": "pid_for_children"}


@dataclasses.dataclass(frozen=True)
class Node:
    directory: Path

    @classmethod
    @contextlib.contextmanager
    def start(cls, name: str = "run") -> Iterator[Node]:
        directory = NODES / f"{name}-{secrets.token_hex(4)}"
        command = [sys.executable, "-m", "tests.real_node.keeper", directory]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        # Leaving this block closes the keeper's input and waits until it has cleaned up.
        with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as keeper:
            if not keeper.stdout.readline():
                raise SandboxError("the node did not start")
            yield cls(directory)

    @classmethod
    def find(cls, name: str) -> Node | None:
        """The node that was started under this name, once it is ready."""
        ready = [state.parent for state in NODES.glob(f"{name}-*/sandbox.json")]
        return next(map(cls, filter(is_kept, ready)), None)

    @property
    def state_file(self) -> Path:
        return self.directory / "sandbox.json"

    @property
    def kubeconfig(self) -> str:
        return json.loads(self.state_file.read_bytes())["kubeconfig"]

    def run(self, command: list[str]) -> int:
        """Run a command in the node's namespaces, and return its exit status as a shell would."""
        pid = (self.directory / "pid").read_text(encoding="ascii")
        namespaces = [f"--{option}=/proc/{pid}/ns/{link}" for option, link in NAMESPACES.items()]
        env = command_environment(self, self.state_file)
        env["PATH"] = os.pathsep.join([*SEARCH_PATH, env["PATH"]])
        process = subprocess.Popen(["nsenter", *namespaces, "env", f"--chdir={Path.cwd()}", *command], env=env)
        try:
            code = process.wait()
        finally:
            terminate_tree(process)
        return code if code >= 0 else 128 - code
