"""What the parts of the benchmark share: a namespace, a measured playbook run, and a table."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tests.sandbox import Sandbox
from tests.support import manifests
from tests.support.app import App
from tests.support.playbook import SETTINGS
from tests.support.waiting import wait_for

HERE = Path(__file__).parent
RELEASE = "progressive.delivery.release"
STEPS = [10, 50]


@dataclasses.dataclass
class Usage:
    seconds: float
    cpu: float
    megabytes: float


@dataclasses.dataclass
class Table:
    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    goals: dict[str, bool]

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        table = ["| " + " | ".join(map(str, line)) + " |" for line in lines]
        return "\n".join([*table, "", *(f"{'met' if met else 'MISSED'}: {goal}" for goal, met in self.goals.items())])


@contextlib.contextmanager
def fresh_app(sandbox: Sandbox) -> Iterator[App]:
    namespace = f"bench-{secrets.token_hex(3)}"
    sandbox.api.create(manifests.namespace(namespace))
    yield App(sandbox, namespace)
    # Deleting the pods would take the CPU from the next part. Routes alone would slow Traefik down.
    for route in sandbox.api.list("HTTPRoute", namespace):
        sandbox.api.delete("HTTPRoute", namespace, route["metadata"]["name"])


def await_rest(app: App, image: str, pods: int) -> None:
    """Check a run's work, and keep its clean-up out of the next run's time."""

    def running() -> list[str]:
        return [pod["spec"]["containers"][0]["image"] for pod in app.api.list("Pod", app.namespace)]

    wait_for(lambda: running() == [image] * pods, 180, f"just {pods} pods of {image}")


def measured(playbook: object, variables: dict, args: Sequence[str] = (), env: dict | None = None) -> Usage:
    """Run ansible-playbook, which must succeed."""
    return usage_of(["ansible-playbook", playbook, "--extra-vars", json.dumps(variables), *args], env)


def usage_of(command: Sequence[object], env: dict | None = None) -> Usage:
    with tempfile.NamedTemporaryFile("r") as figures:
        run = subprocess.run(
            [sys.executable, HERE / "usage.py", figures.name, *command],
            env={**os.environ, **SETTINGS, "PYTHONPATH": "", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if run.returncode:
            raise SystemExit(f"{command[1]} failed:\n{run.stdout[-4000:]}{run.stderr[-4000:]}")
        return Usage(**json.load(figures))
