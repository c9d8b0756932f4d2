"""The files under examples/, for tests to run."""

from __future__ import annotations

import yaml

from tests.sandbox.processes import ROOT

EXAMPLES = ROOT / "examples"


def example_objects(name: str, namespace: str) -> list[dict]:
    """The manifests of an example, as `kubectl apply --namespace` would place them."""
    objects = yaml.safe_load((EXAMPLES / name).read_text(encoding="utf-8"))["items"]
    for item in objects:
        item["metadata"]["namespace"] = namespace
    return objects
