"""What holds for a primary between releases, and after a refusal."""

from __future__ import annotations

import json
import re

import pytest

from tests.support.app import ended
from tests.support.direct import TaskFailed
from tests.support.primaries import image_of, primary_deployment, selector_of, sizes


def assert_at_rest(app, image, replicas=2):
    assert (image_of(app, "web-primary"), sizes(app)) == (image, {"web": 0, "web-primary": replicas})
    assert selector_of(app) == {"app": "web-primary"}
    assert app.get("HTTPRoute")["spec"] == app.originals["HTTPRoute", "web"]["spec"]
    everything = [*app.api.snapshot(app.namespace).values(), *app.api.list("ReplicaSet", app.namespace)]
    assert not re.search("progressive.delivery/(undo|stamp)", json.dumps([item["metadata"] for item in everything]))


def assert_unchanged(app, **variables):
    run = app.run("release", **variables)
    ended(run, "unchanged")
    assert run.changed == 0, run.output
    return run


def refusal(app, state="present", **options):
    before = app.versions()
    with pytest.raises(TaskFailed) as failure:
        primary_deployment(app, state, **options)
    assert (failure.value.result["refused"], app.versions()) == (True, before)
    return str(failure.value)
