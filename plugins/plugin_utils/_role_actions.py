"""The actions at the start and the end of a run, which have work to do in the controller."""

from __future__ import annotations

from ..module_utils._errors import InvalidInput
from ..module_utils._model.documents import Json
from . import _hooks, _variables
from ._action import RolloutAction
from ._report import files


class OpeningAction(RolloutAction):
    """Takes every variable that its module has an option for, and refuses bad ones before the first write."""

    role_variables = _variables.NAMES

    def prepare(self, options: Json) -> None:
        _variables.check_names(self.variables)
        if stray := _variables.stray_words(self.variables):
            self._object(options, stray.message, stray.refuses)
        files.report_path(options.pop("report", None))
        self._hooks = _variables.hook_files(options.pop("hooks", None), self.find)
        for name, path in list(self._hooks.items()):
            if problem := _hooks.problem_with(path, self._task):
                self._object(options, f"hooks: {name}: Ansible cannot load {path}. {problem}")
                del self._hooks[name]
        options["hooks"] = list(self._hooks)
        super().prepare(options)

    def finish(self, options: Json, result: Json) -> Json:
        return {**result, "hooks": self._hooks}

    def _object(self, options: Json, complaint: str, refuses: bool = True) -> None:
        """Nothing stands in the way of an abort, or of the watchdog."""
        if refuses and options.get("command", "abort") != "abort":
            raise InvalidInput(complaint)
        self._display.warning(complaint)


class ConcludingAction(RolloutAction):
    """Publishes the result as a fact, an AWX artifact and a report."""

    def finish(self, options: Json, result: Json) -> Json:
        releases = result["releases"]
        with self.playbook_run.results() as results:
            results.update(
                {f"{self.host} {r['namespace']} {r['workload']}": {**r, "host": self.host} for r in releases}
            )
            everything = [results[key] for key in sorted(results)]
            try:
                if path := files.report_path(options.get("report")):
                    files.write_report(path, everything)
            except (InvalidInput, OSError) as error:
                self._display.warning(f"The report was not written. {error}")
        if not result.get("unsuccessful"):
            for line in result["summary"].splitlines():
                self.say(line)
        facts = {"rollout_result": releases[0]} if len(releases) == 1 else {}
        # Artifacts of one name add up unless told not to.
        stats = {"data": {"rollout_results": everything}, "per_host": False, "aggregate": False}
        notifies = bool(options["plan"].get("id")) and "notify" in options["plan"]["hooks"]
        return {**result, "notifies": notifies, "ansible_facts": facts, "ansible_stats": stats}
