"""The role in a play of the user's own."""

from __future__ import annotations

import json
import subprocess

from tests.support.app import ended
from tests.support.fault_proxy import Answer, FaultProxy
from tests.support.playbook import run_playbook

PLAY = """
- hosts: localhost
  gather_facts: false
  module_defaults:
    group/progressive.delivery.k8s: {{name: another, id: another-1}}
  vars:
    workload: web
    rollout_namespace: {namespace}
    rollout_workload: "{{{{ workload }}}}"
    rollout_context: "{{{{ absent | default(omit) }}}}"
    rollout_steps:
      - {{weight: "{{{{ 20 + 30 }}}}", pods: "{{{{ absent | default(omit) }}}}", pause: approve}}
    rollout_settle: 0
    rollout_image: {vaulted_image}
  tasks:
    - block:
        - include_role: {{name: progressive.delivery.rollout}}
          vars: {{rollout_strategy: sideways}}
      rescue:
        - assert: {{that: rollout_result.phase == 'refused'}}
    - include_role: {{name: progressive.delivery.rollout}}
"""


def test_variables_may_be_templated_vaulted_or_omitted_and_an_earlier_failure_is_forgotten(app, tmp_path):
    app.install_web(replicas=2)
    password, playbook = tmp_path / "password", tmp_path / "play.yml"
    password.write_text("sesame")
    encrypt = ["ansible-vault", "encrypt_string", "--vault-password-file", password, "shop:v2"]
    vaulted = subprocess.run(encrypt, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
    playbook.write_text(PLAY.format(namespace=app.namespace, vaulted_image=vaulted))

    run = run_playbook(playbook, args=["--vault-password-file", str(password)])

    assert (run.rc, run.result["phase"], run.result["reason"]) == (0, "waiting", "approval"), run.output
    assert run.result["canary"] == {"images": {"web": "shop:v2"}, "pods": 1, "ready": 1}
    assert run.result["weight"]["effective"] == 50
    assert "sideways" not in json.dumps(run.result)


def test_an_unexpected_error_shows_its_traceback_only_at_vvv(app):
    app.install_web(replicas=0)
    with FaultProxy(app.sandbox) as proxy:
        proxy.before = lambda call: Answer(200, {}) if call.path == "/apis" else None
        plain, verbose = (
            app.play("release", args, image="shop:v2", kubeconfig=proxy.kubeconfig) for args in ([], ["-vvv"])
        )
    assert "Unexpected KeyError at resources.py" in ended(plain, "failed")["message"]
    assert ("Traceback" in plain.output, "in _versions" in verbose.output) == (False, True)
