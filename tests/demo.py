"""`make demo`: under load, release a good version, then a bad one that Prometheus gets rolled back."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.sandbox import Sandbox
from tests.sandbox.processes import ROOT
from tests.support import manifests
from tests.support.app import App
from tests.support.load import Tally
from tests.support.playbook import SETTINGS

REPORTS = ROOT / "dist"
BRIEF_OUTPUT = {
    "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false",
    "ANSIBLE_DISPLAY_OK_HOSTS": "false",
    "PYTHONWARNINGS": "ignore:DSA is deprecated",  # from ansible-core's own imports
}


def release(app: App, image: str, report: Path) -> Tally:
    variables = {
        "rollout_namespace": app.namespace,
        "rollout_workload": "web",
        "rollout_image": image,
        "rollout_steps": [10, 50],
        "rollout_pause": "8s",
        "rollout_providers": {"main": {"url": app.sandbox.prometheus_url}},
        "rollout_checks": [{"name": "success", "metric": "success_rate", "min": 99, "interval": "2s"}],
        "rollout_report": str(report),
    }
    print("\nansible-playbook progressive.delivery.release, with:")
    print("\n".join(f"  {name}: {json.dumps(value)}" for name, value in variables.items()), flush=True)
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file, app.load() as load:
        json.dump(variables, file)
        file.flush()
        subprocess.run(
            ["ansible-playbook", "progressive.delivery.release", "--extra-vars", f"@{file.name}"],
            env={**os.environ, **SETTINGS, **BRIEF_OUTPUT},
            stdin=subprocess.DEVNULL,
            check=False,
        )
    return load


def describe(title: str, load: Tally) -> str:
    failures = Counter(reply.version for reply in load.failed)
    lines = [f"{title}: {load.total} requests"]
    for version, count in sorted(load.versions.items()):
        lines.append(f"  {count:6} answered by {version}, {failures[version]} of them with an error")
    return "\n".join([*lines, f"  {failures[None]:6} reached no pod"])


def main() -> int:
    sandbox = Sandbox.attach()
    sandbox.api.create(manifests.namespace("shop"))
    print("Installing shop:v1: a Deployment of 10 pods, a Service and an HTTPRoute behind Traefik.", flush=True)
    app = App(sandbox, "shop").install_web()
    promoted, aborted = REPORTS / "demo-promoted.html", REPORTS / "demo-aborted.html"

    print("\n=== A good version ===")
    good = release(app, "shop:v2", promoted)
    first = app.record()
    print("\n=== A bad version: its pods are ready, but fail one request in five ===")
    bad = release(app, "shop:v3-errors20", aborted)
    second = app.record()

    print("\n=== What the requests saw ===\n")
    print(describe(f"The good version was {first['phase']}", good))
    print(describe(f"The bad version was {second['phase']}", bad))
    print(f"\n{second['message']}\nThe Deployment runs {app.image()}.")
    print(f"\nReports: {promoted.relative_to(ROOT)} and {aborted.relative_to(ROOT)}")

    app.assert_clean("shop:v2")
    as_planned = (first["phase"], second["reason"]) == ("promoted", "check_failed")
    only_the_bad_version_failed = not good.failed and {reply.version for reply in bad.failed} == {"v3"}
    return 0 if as_planned and only_the_bad_version_failed else 1


if __name__ == "__main__":
    sys.exit(main())
