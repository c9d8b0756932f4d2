"""A service with no monitoring and no clients is judged by its real logs, and by requests of the release's own."""

from __future__ import annotations

import pytest

from tests.real_node.manifests import image, workload
from tests.support import manifests
from tests.support.app import ended
from tests.support.manual import from_page


@pytest.fixture(name="quiet")
def quiet_service(app):
    app.install(workload(app.namespace, replicas=1), manifests.service(app.namespace))
    app.variables.update(steps=[50], settle=0)
    return app


@from_page("docs/logs-and-load.md", example="rollout_load")
def test_a_canary_that_logs_a_stack_trace_is_aborted(quiet, example):
    variables = example.variables()
    variables["checks"][0]["interval"] = 1
    result = ended(quiet.run("release", image=image("v2-trace"), pause=60, **variables), "aborted")
    print(result["message"])
    assert [(check["name"], check["verdict"] == "fail") for check in result["checks"]] == [
        ("traces", True),
        ("load", False),
    ]
    assert "KeyError" not in str(result)


@pytest.mark.soak
@from_page("docs/logs-and-load.md", example="rollout_load")
def test_load_tells_a_bad_version_from_a_good_one(quiet, example):
    bad = ended(quiet.play("release", image=image("v2-errors20"), pause=5, **example.variables()), "aborted")
    assert "Check load failed" in bad["message"]
    assert "the canary answered 500" in bad["message"]
    good = ended(quiet.play("release", image=image("v3"), pause=5, **example.variables()), "promoted")
    print(bad["message"], [check["message"] for check in good["checks"]])
    assert [(check["verdict"], check["value"]) for check in good["checks"]] == [("pass", 0), ("pass", 100)]
