"""The real kubectl and Helm, as other people would use them during a release."""

from __future__ import annotations

import subprocess
from pathlib import Path

import yaml


def kubectl(namespace: str, *arguments: str, objects: list[dict] | None = None) -> str:
    source = ["--filename", "-"] if objects else []
    return _run(["kubectl", "--namespace", namespace, *arguments, *source], yaml.safe_dump_all(objects or []))


class Chart:
    """A chart of plain manifests. `upgrade` installs it the first time."""

    def __init__(self, folder: Path, namespace: str) -> None:
        self.folder, self._namespace = folder, namespace
        (folder / "templates").mkdir(parents=True)
        (folder / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n", encoding="utf-8")

    def write(self, *objects: dict) -> None:
        (self.folder / "templates" / "all.yaml").write_text(yaml.safe_dump_all(objects), encoding="utf-8")

    def upgrade(self, *objects: dict) -> str:
        self.write(*objects)
        return _run(["helm", "upgrade", "--install", "--namespace", self._namespace, "shop", str(self.folder)])

    def template(self, *objects: dict) -> str:
        self.write(*objects)
        return _run(["helm", "template", "--namespace", self._namespace, "shop", str(self.folder)])


class CommandFailed(Exception):
    pass


def _run(command: list[str], standard_input: str = "") -> str:
    done = subprocess.run(command, input=standard_input, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode:
        raise CommandFailed(f"{' '.join(command)}: {done.stderr}")
    return done.stdout
