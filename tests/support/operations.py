"""A policy and providers that live in the cluster."""

from __future__ import annotations

import json

import yaml

from tests.support import manifests
from tests.support.app import App
from tests.support.configured import encoded


def put_policy(app: App, name: str = "rollout-policy", **variables: object) -> None:
    text = yaml.safe_dump({f"rollout_{key}": value for key, value in variables.items()})
    app.api.apply(
        manifests.resource("v1", "ConfigMap", app.namespace, name, data={"policy.yml": text}), manager="owner"
    )


def put_provider(app: App, name: str, **keys: object) -> dict:
    """Returns the reference to it."""
    data = {key: encoded(value if isinstance(value, str) else json.dumps(value)) for key, value in keys.items()}
    app.api.apply(manifests.resource("v1", "Secret", app.namespace, name, data=data), manager="owner")
    return {"secret": name}
