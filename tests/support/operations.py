"""Daily work: a policy and providers that live in the cluster, and a look at a run that is under way."""

from __future__ import annotations

import json

import yaml

from tests.support import manifests
from tests.support.app import App
from tests.support.configured import encoded
from tests.support.waiting import wait_for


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


def status(app: App) -> dict:
    return app.modules()("rollout_info")["releases"][0]


def await_pause(app: App) -> None:
    wait_for(lambda: status(app)["pause_left"], 120, "the run to be in its pause")
