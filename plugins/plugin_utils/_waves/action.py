"""The action by which the hosts of a fleet learn of each other. playbooks/waves/steered.yml has the order."""

from __future__ import annotations

import os
import time
from dataclasses import asdict
from typing import Any

from ansible.plugins.action import ActionBase

from ...module_utils._errors import InvalidInput
from ...module_utils._groups.results import overall
from ...module_utils._input import request, values
from ...module_utils._input.waves import parse_waves
from ...module_utils._input.yaml_text import plain
from ...module_utils._model.documents import Json, dig
from ...module_utils._state.record import PROMOTED
from .._console import console_for
from .._report import files
from .._run import Run
from . import decisions
from .decisions import Turn


class WaveAction(ActionBase):  # type: ignore[misc]
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        self._variables, self._run = task_vars or {}, Run()
        self._host = str(self._variables["inventory_hostname"])
        self._console = console_for(self._run, self._host, True, self._task.check_mode, silent=False)
        self._waves = parse_waves(self._variable("rollout_waves"))  # the play's `serial` has refused a bad one
        events = {
            "start": self._start,
            "succeeded": lambda: self._end(failed=False),
            "failed": lambda: self._end(failed=True),
            "decide": self._decide,
            "rolled_back": self._report_rollback,
        }
        return {"changed": False, **events[self._task.args["event"]]()}

    def _start(self) -> Json:
        wave = self._variables["ansible_play_batch"]
        earlier = {host: turn for host, turn in self._turns().items() if host not in wave}
        fails_on_wait = str(self._variable("rollout_on_wait")).strip().lower() == "fail"
        if held := decisions.held_back(self._waves, earlier, fails_on_wait):
            message, fails = held
            self._keep(Turn(message if fails else "", started=False))
            self._console.say("" if fails else message)
            return {"starts": False}
        start = decisions.next_start(self._waves, earlier)
        if (left := start - time.monotonic()) > 0:
            self._console.say(f"waiting for the pause between waves: {values.spelt_duration(round(left))}")
        while (left := start - time.monotonic()) > 0 and os.getppid() == self._run.pid:  # a worker outlives a kill
            time.sleep(min(left, 1))
        return {"starts": True}

    def _end(self, failed: bool) -> Json:
        with self._run.shared("results") as results:
            own = [result for result in results.values() if result["host"] == self._host]
        failure = ""
        if failed:
            endings = dict.fromkeys(result["phase"] for result in own)
            failure = f"This host's run failed, as told above. It ended as {' and '.join(endings) or 'failed'}."
        target = plain(dig(self._variables, "__rollout_plan", "target", default={}), "the plan")
        named = {key: target.get(key) for key in ("namespace", "name", "id")}
        self._keep(Turn(failure, results=own, target=named, ended=time.monotonic()))
        return {}

    def _decide(self) -> Json:
        turns = self._turns()
        turn = turns[self._host]
        rolls_back = self._waves.rolls_back and turn.has(PROMOTED) and bool(decisions.culprits(turns))
        if rolls_back and self._variables["__rollout_playbook"] == request.UNDO:
            self._console.warn("This host is not rolled back, which would return to the version that undo left.")
            rolls_back = False
        if rolls_back:
            self._console.say(f"{self._cause()} Rolling back release {turn.target['id']}.")
        return {"rolls_back": rolls_back, "target": turn.target, "failure": turn.failure}

    def _report_rollback(self) -> Json:
        """The rollback's results have taken the places of the release's, and would read as a promotion."""
        promotions, cause = self._turns()[self._host].results, self._cause()
        with self._run.shared("results") as results:
            keys = {result["workload"]: key for key, result in results.items() if result["host"] == self._host}
            attempts = {workload: results[key] for workload, key in keys.items() if results[key] not in promotions}
            for promotion in (each for each in promotions if attempts and each["phase"] == PROMOTED):
                # A group's refusal is one result.
                attempt = attempts.get(promotion["workload"]) or next(iter(attempts.values()))
                results[keys[promotion["workload"]]] = decisions.after_rollback(promotion, attempt, cause)
            own, everything = [results[key] for key in keys.values()], [results[key] for key in sorted(results)]
            try:
                if path := files.report_path(self._variable("rollout_report")):
                    files.write_report(path, everything)
            except (InvalidInput, OSError) as error:
                self._console.warn(f"The report was not written. {error}")
        outcome = overall(own) if own[0]["group"] else own[0]
        self._console.say(f"{outcome['phase']}: {outcome['message']}")
        stats = {"data": {"rollout_results": everything}, "per_host": False, "aggregate": False}
        return {"ansible_facts": {"rollout_result": outcome}, "ansible_stats": stats}

    def _cause(self) -> str:
        return f"The release failed on {', '.join(decisions.culprits(self._turns()))}."

    def _turns(self) -> dict[str, Turn]:
        with self._run.shared("waves") as turns:
            return {host: Turn(**turn) for host, turn in turns.items()}

    def _keep(self, turn: Turn) -> None:
        with self._run.shared("waves") as turns:
            turns[self._host] = asdict(turn)

    def _variable(self, name: str) -> Any:
        return plain(self._templar.template(self._variables.get(name)), name)
