"""A service with no monitoring and no clients is judged by its real logs, and by requests of the release's own."""

from __future__ import annotations

import pytest

from tests.real_node.manifests import image, workload
from tests.support import manifests
from tests.support.app import BEHAVIOUR, ended
from tests.support.manual import from_page
from tests.support.waiting import wait_for


@pytest.fixture(name="quiet")
def quiet_service(app):
    app.install(workload(app.namespace, replicas=1), manifests.service(app.namespace))
    app.variables.update(steps=[50], settle=0)
    return app


@from_page("docs/check-kinds.md", example="rollout_load")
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
@from_page("docs/check-kinds.md", example="rollout_load")
def test_load_tells_a_bad_version_from_a_good_one(quiet, example):
    bad = ended(quiet.play("release", image=image("v2-errors20"), pause=5, **example.variables()), "aborted")
    assert "Check load failed" in bad["message"]
    assert "the canary answered 500" in bad["message"]
    good = ended(quiet.play("release", image=image("v3"), pause=5, **example.variables()), "promoted")
    print(bad["message"], [check["message"] for check in good["checks"]])
    assert [(check["verdict"], check["value"]) for check in good["checks"]] == [("pass", 0), ("pass", 100)]


@pytest.mark.soak
def test_the_last_words_of_a_container_that_has_restarted_fail_the_soak(quiet):
    checks = [{"name": "last-words", "logs": "^crashing once", "interval": 30}]
    running = quiet.start("release", image=image("v2"), checks=checks, soak="2m")
    wait_for(lambda: quiet.get("ConfigMap", "web-deployment-rollout") and quiet.record()["soaking"], 120, "the soak")
    (pod,) = quiet.pods(image("v2"))
    quiet.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {BEHAVIOUR: "crashonce"}}})
    assert "Check last-words failed: 1 log line matches" in ended(running.wait(), "aborted")["message"]
    assert quiet.image() == image("v1")
