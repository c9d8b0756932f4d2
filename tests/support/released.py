"""The collection as earlier versions released it, taken from this repository's history."""

from __future__ import annotations

import dataclasses
import io
import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.sandbox.processes import ROOT
from tests.support.app import App
from tests.support.playbook import PlaybookRun

# By version. Today's code must keep working with what each of these left in a cluster or in a user's files.
RELEASED_COMMITS = {"0.1.0": "a0974f258681c2924bb11ccfb30e999826d8068c"}

# Runs in the released tree, whose own test helper makes its role's module calls.
DRIVER = """
import json, sys
from tests.support.direct import run_direct
run = run_direct(*json.load(sys.stdin))
json.dump([run.rc, run.output, [run.result]], sys.stdout)
"""


@dataclasses.dataclass(frozen=True)
class Collection:
    collections_path: Path

    @property
    def root(self) -> Path:
        return self.collections_path / "ansible_collections/progressive/delivery"

    def public_modules(self) -> list[str]:
        return re.findall(r"^\| `(\w+)` \|", (self.root / "docs/modules.md").read_text("utf-8"), re.MULTILINE)

    def documentation(self, *names: str) -> dict[str, dict]:
        """What ansible-doc says of each of these modules."""
        command = ["ansible-doc", "--json", *(f"progressive.delivery.{name}" for name in names)]
        found = json.loads(_output(command, env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(self.collections_path)}))
        return {name.rpartition(".")[2]: entry for name, entry in found.items()}


class Released(Collection):
    @classmethod
    def unpack(cls, commit: str, folder: Path) -> Released:
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=False)
        if archive.returncode:
            raise LookupError(
                f"git cannot read the released commit {commit}: {archive.stderr.decode().strip()}\n"
                "The upgrade test needs a clone with its history. In a shallow one, run `git fetch --unshallow`."
            )
        released = cls(folder)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(released.root, filter="data")
        return released

    def run(self, app: App, command: str, **variables: object) -> PlaybookRun:
        """As `app.run`, in a process that sees only the released code."""
        environment = {**os.environ, "PYTHONPATH": str(self.collections_path)}
        request = json.dumps([command, app.rollout_variables(**variables)])
        return PlaybookRun(
            *json.loads(_output([sys.executable, "-c", DRIVER], request, cwd=self.root, env=environment))
        )


TODAY = Collection(ROOT / ".cache")


def _output(command: list[str], standard_input: str = "", **options: object) -> str:
    done = subprocess.run(command, input=standard_input, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
