"""The role and the in-process sequence make the same writes. The tests that use `app.run` stand or fall with this."""

from __future__ import annotations

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import workloads
from tests.support.app import App, ended, temporary_namespace
from tests.support.fault_proxy import FaultProxy
from tests.support.mock_server import MockServer

CHECKED = {"checks": [{"name": "smoke", "http": {"provider": "it"}}]}
AFTER_THE_PROMOTION = {"name": "late", "http": {"provider": "it", "path": "${canary_service}"}}
# Under `replace` the number of writes depends on when pods get ready, so a step shrinks the canary instead.
SHRINKING = [{"pods": 2, "weight": 50}, {"pods": 1, "weight": 25}]
# The workload's kind, then each run's playbook, variables and phase.
SCENARIOS = {
    "promotion": ("deployment", [("release", {"steps": SHRINKING}, "promoted")]),
    "failed_check": ("deployment", [("release", {"steps": [50], **CHECKED}, "aborted")]),
    "keep": ("deployment", [("release", {"steps": [50], "on_failure": "keep", **CHECKED}, "kept")]),
    "gate": (
        "deployment",
        [
            ("release", {"steps": [{"weight": 50, "pause": "approve"}]}, "waiting"),
            ("release", {"approve": 1}, "promoted"),
        ],
    ),
    "experiment": ("deployment", [("release", {"steps": [{"experiment": {"pods": 1, "weight": 20}}]}, "promoted")]),
    "soak": ("deployment", [("release", {"steps": [50], "soak": "1m", "checks": [AFTER_THE_PROMOTION]}, "aborted")]),
    "statefulset": ("statefulset", [("release", {"steps": [50]}, "promoted")]),
}
# What differs between any two releases.
INCIDENTAL = {
    r"test-[0-9a-f]{8}": "NAMESPACE",
    r"\d{4}-\d\d-\d\dT[\d:.]+Z": "TIME",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "UID",
    r"web-[0-9a-f]{4}-[12]": "ID",
    r"split-[0-9a-f]{10}": "split-ID",
    r'"resourceVersion": "\d+"': '"resourceVersion": "0"',
    r'"name": "web-[0-9a-f]{16}"': '"name": "EVENT"',
}


def writes_of(sandbox, way: str, scenario: str, url: str) -> dict:
    kind, runs = SCENARIOS[scenario]
    with temporary_namespace(sandbox.api) as namespace, FaultProxy(sandbox) as proxy:
        app = App(sandbox, namespace)
        workloads.install(app, kind, routed=True, replicas=2)
        app.variables.update(image="shop:v2", kubeconfig=proxy.kubeconfig, providers={"it": {"url": url}})
        for command, variables, phase in runs:
            ended(getattr(app, way)(command, **variables), phase)
    return comparable([call for call in proxy.writes if call.status < 300])


def comparable(calls: list) -> dict:
    """Each write with the record as it stood then. What a wait sees and how often it saves that is chance."""
    writes, events, record, runs = [], [], None, {}
    for call in calls:
        body = json.loads(call.body)
        if "/configmaps" in call.path:
            record = {**json.loads(body["data"]["release"]), "unsettled": None, "restarts": None}
            record["failures"] = [failure["kind"] for failure in record["failures"]]  # the cluster names the pods
            runs.setdefault(body["data"]["run"], f"RUN{len(runs)}")
        elif call.path.endswith("/events"):
            events.append(body)
        elif not re.search("/replicasets/|/controllerrevisions/", call.path):  # the controllers decide which need it
            writes.append({"call": f"{call.method} {call.path}", "body": body, "record": record})
    text = json.dumps({"writes": writes, "events": events, "record": record})
    for pattern, replacement in (INCIDENTAL | runs).items():
        text = re.sub(pattern, replacement, text)
    return json.loads(text)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_role_and_the_sequence_make_the_same_writes(sandbox, scenario):
    with (
        MockServer(lambda seen: (200 if seen.path == "/web-canary" else 500, "")) as server,
        ThreadPoolExecutor() as pool,
    ):
        role, sequence = pool.map(lambda way: writes_of(sandbox, way, scenario, server.url), ("play", "run"))
    assert len(role["writes"]) >= 4
    assert [write["call"] for write in role["writes"]] == [write["call"] for write in sequence["writes"]]
    for ours, theirs in zip(role["writes"], sequence["writes"], strict=True):
        assert ours["body"] == theirs["body"], ours["call"]
        assert ours["record"] == theirs["record"], ours["call"]
    assert (role["events"], role["record"]) == (sequence["events"], sequence["record"])
