"""A Job check's verdict from its pods. The tests play the Job's controller and the kubelet."""

from __future__ import annotations

import pytest

from tests.support.direct import TaskFailed
from tests.support.memory.controllers.workload import dependent

RUNNING = {"running": {}}
NO_IMAGE = {"waiting": {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "e2e:1"'}}


def exited(code: int) -> dict:
    return {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}


def release(app, cluster, states: dict[str, dict], job_status: dict | None = None, **spec: object):
    """The Job gets one pod, with containers in these states."""

    def run_job(store) -> None:
        for job in store.list("batch/Job"):
            if store.owned_by(job, "Pod"):
                continue
            labels = {"job-name": job["metadata"]["name"]}
            store.put({**job, "status": job_status or {}})
            statuses = [{"name": name, "state": state} for name, state in states.items()]
            pod = dependent(job, "v1", "Pod", "check", labels=labels)
            pod["spec"] = {"restartPolicy": "Never", "containers": [{"name": name} for name in states]}
            store.add(
                {**pod, "status": {"phase": "Failed" if job_status else "Running", "containerStatuses": statuses}}
            )

    app.install_web(replicas=2)
    definition = {"spec": {**spec, "template": {"spec": {"containers": [{"name": "e2e", "image": "e2e:1"}]}}}}
    call, started = app.modules(), app.clock.monotonic()
    call("batch_partition", image="shop:v2", pods=1, start_grace=5)
    cluster.controllers[:] = [run_job]
    try:
        (verdict,) = call("rollout_check", checks=[{"job": {"definition": definition}}], pause=0)["checks"]
    except TaskFailed as failure:
        (verdict,) = failure.result["checks"]
    assert app.clock.monotonic() - started < 10
    return verdict["verdict"], verdict["message"]


@pytest.mark.parametrize(
    ("states", "spec", "verdict", "words"),
    [
        ({"e2e": NO_IMAGE}, {}, "fail", 'ImagePullBackOff: Back-off pulling image "e2e:1"'),
        ({"e2e": exited(0), "proxy": RUNNING}, {}, "pass", "complete but for an injected container"),
        ({"proxy": RUNNING, "e2e": exited(3)}, {}, "fail", "container e2e: terminated with exit code 3"),
        ({"e2e": exited(0), "proxy": RUNNING}, {"completions": 2}, "fail", "raise its parallelism"),
    ],
    ids=["no-image", "sidecar", "sidecar-exit-3", "sidecar-more-to-do"],
)
def test_a_job_that_would_never_end_is_judged_by_its_pod(app, cluster, states, spec, verdict, words):
    found, message = release(app, cluster, states, **spec)
    assert (found, words in message) == (verdict, True), message


def test_a_failed_job_quotes_its_pod(app, cluster):
    failed = {"conditions": [{"type": "Failed", "status": "True", "message": "It has reached its backoff limit"}]}
    verdict, message = release(app, cluster, {"e2e": exited(3)}, failed)
    assert verdict == "fail"
    assert message.endswith("backoff limit; pod check, container e2e: terminated with exit code 3 (Error)")
