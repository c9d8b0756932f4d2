"""The example workflow, with each job run by ansible-runner as AWX would run it. No AWX server takes part."""

from __future__ import annotations

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.sandbox.processes import ROOT, die_with_parent, terminate_tree
from tests.support.app import ended
from tests.support.waiting import wait_for

PROJECT = ROOT / "examples/awx"
DEFINED = yaml.safe_load((PROJECT / "vars/awx.yml").read_text())
NODES = {node["identifier"]: node for node in DEFINED["workflow_nodes"]}
PLAYBOOKS = {template["name"]: template["playbook"] for template in DEFINED["job_templates"]}


class Workflow:
    """Follows the nodes that configure.yml would create, and passes artifacts on."""

    def __init__(self, app, folder: Path, **answers: str) -> None:
        self.app, self.folder = app, folder
        self.answers = {"rollout_namespace": app.namespace, "rollout_workload": "web", "rollout_image": "shop:v2"}
        self.answers.update(gate_weight="10", later_weights="50%", rollout_pause="0", note="", rollout_settle="0")
        self.answers.update(answers)
        self.artifacts: dict = {}
        self.output = ""
        self._job_ids = itertools.count(101)

    def run(self, approve=lambda: True, cancel_when=None) -> list[tuple[str, str]]:
        """Each node that ran, with its status. `cancel_when` is for the first job."""
        visited, following = [], ["start"]
        while following:
            node = NODES[following[0]]
            if "approval" in node:
                status = "successful" if approve() else "denied"
            else:
                status = self.job(PLAYBOOKS[node["template"]], cancel_when if not visited else None)
            visited.append((node["identifier"], status))
            following = node.get("success" if status == "successful" else "failure")
        return visited

    def job(self, playbook: str, cancel_when=None) -> str:
        job_id = next(self._job_ids)
        folder = self.folder / str(job_id)
        shutil.copytree(PROJECT, folder / "project")
        (folder / "inventory").write_text("localhost\n")
        (folder / "env").mkdir()
        launch = {"awx_job_id": job_id, "awx_workflow_job_id": 7, "awx_user_name": "dana"}
        (folder / "env/extravars").write_text(json.dumps({**self.artifacts, **self.answers, **launch}))
        with (folder / "output").open("w") as output:
            process = subprocess.Popen(
                ["ansible-runner", "run", folder, "--playbook", playbook, "--ident", "job"],
                env=self._environment(folder),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
        try:
            if cancel_when:
                wait_for(cancel_when, 120, "the moment to cancel")
                process.send_signal(signal.SIGINT)
            process.wait(180)
        finally:
            terminate_tree(process)
        self.output += (folder / "output").read_text()
        for path in (folder / "artifacts/job/job_events").glob("*.json"):
            self.artifacts.update(json.loads(path.read_text()).get("event_data", {}).get("artifact_data") or {})
        return (folder / "artifacts/job/status").read_text()

    def _environment(self, home: Path) -> dict[str, str]:
        """What AWX's Kubernetes credential sets, and no kubeconfig."""
        sandbox = self.app.sandbox
        return {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "ANSIBLE_COLLECTIONS_PATH": os.environ["ANSIBLE_COLLECTIONS_PATH"],
            "K8S_AUTH_HOST": sandbox.server,
            "K8S_AUTH_API_KEY": sandbox.token,
            "K8S_AUTH_VERIFY_SSL": "True",
            "K8S_AUTH_SSL_CA_CERT": sandbox.ca_cert,
        }


@pytest.fixture
def workflow(app, tmp_path):
    return Workflow(app.install_web(replicas=2), tmp_path)


def test_approved(app, workflow):
    assert workflow.run() == [(node, "successful") for node in ("start", "approval", "finish")], workflow.output
    (result,) = workflow.artifacts["rollout_results"]
    assert result["phase"] == "promoted"
    assert [entry["weight"] for entry in result["history"] if entry["event"] == "weight"] == [10, 50, 100, 0]
    decisions = [
        (e["event"], e["job"], e["reason"]) for e in result["history"] if e["event"] in ("started", "approved")
    ]
    assert decisions == [
        ("started", "101", "AWX workflow 7, launched by dana. "),
        ("approved", "102", "Approved in AWX workflow 7."),
    ]
    assert app.sandbox.token not in workflow.output
    app.assert_clean("shop:v2")


def test_denied(app, workflow):
    visited = workflow.run(approve=lambda: False)
    assert visited == [("start", "successful"), ("approval", "denied"), ("abort", "failed")], workflow.output
    assert workflow.artifacts["rollout_results"][0]["phase"] == "aborted"
    app.assert_clean("shop:v1")


def test_a_cancelled_job_leaves_no_artifact_and_its_release_is_still_aborted(app, workflow):
    workflow.answers["rollout_checks"] = '[{"http": {"service": "${namespace}/web:80", "wait_status": "200"}}]'

    def carries_traffic() -> bool:
        return len(app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"]) == 2

    assert workflow.run(cancel_when=carries_traffic) == [("start", "canceled"), ("abort", "failed")], workflow.output
    assert workflow.artifacts["rollout_results"][0]["phase"] == "aborted"
    app.assert_clean("shop:v1")


def test_a_refused_workflow_leaves_somebody_elses_release_alone(app, workflow):
    app.wait_at(50, image="shop:v3")
    before = app.versions()
    assert workflow.run() == [("start", "failed"), ("abort", "failed")]
    assert "It had no release to abort" in workflow.output
    assert app.versions() == before


@pytest.mark.soak
def test_an_approval_does_not_pass_to_the_release_that_took_its_place(app, workflow):
    def supersede() -> bool:
        ended(app.run("release", image="shop:v2-start1", supersede=True, steps=[10], pause="approve"), "waiting")
        return True

    assert [status for _node, status in workflow.run(supersede)] == ["successful", "successful", "failed", "failed"]
    assert "is not in release" in workflow.output
    assert (app.record()["phase"], app.record()["approved"]) == ("waiting", [])


def test_the_scheduled_watchdog_ends_what_a_cancelled_workflow_left(app, workflow):
    app.wait_at(50)
    workflow.answers = {"rollout_namespace": app.namespace, "rollout_deadline": "1s", "rollout_settle": "0"}
    assert workflow.job(PLAYBOOKS["Rollout - watchdog"]) == "successful", workflow.output
    assert app.record()["reason"] == "deadline"
    app.assert_clean("shop:v1")
