"""Running an operation as an Ansible module. The action plugin calls `execute` too, so both give the same results."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from ._cluster import credentials
from ._cluster.client import Cluster
from ._cluster.rehearsal import Rehearsal
from ._cluster.transport import Transport
from ._errors import ClaimLost, InvalidInput, RecordChanged, Refused, RolloutError
from ._input import values
from ._model.documents import Json
from ._state.call import Call
from ._state.release import NotYet

_ATTEMPTS = 20


def raw(*names: str, **defaults: object) -> Json:
    """Options are parsed by our own code, because any of them may arrive as a string."""
    options: Json = {name: {"type": "raw"} for name in names}
    return options | {name: {"type": "raw", "default": default} for name, default in defaults.items()}


COMMON_OPTIONS: Json = {
    **raw(*credentials.OPTIONS, "namespace", "name", "id", "reason"),
    **{name: {"type": "raw", "aliases": [alias]} for name, alias in credentials.ALIASES.items()},
    **{name: {"type": "str", "no_log": True} for name in ("api_key", "password", "session")},
    "client_key": {"type": "raw", "aliases": ["key_file"], "no_log": False},  # a path
    "kind": {"type": "str", "default": "Deployment"},
    **raw(wait=True, wait_timeout="10m"),
}
SCOPE_OPTIONS = raw("strategy", "isolation", "services", "routes", "ignore", "settle", "tolerance")
VERSION_OPTIONS = raw("image", "patch", "src", "definition")


def missing_library() -> str | None:
    return next((name for name in ("kubernetes", "yaml") if importlib.util.find_spec(name) is None), None)


@dataclass(frozen=True)
class Module:
    operation: Callable[[Call], Json]
    options: Json
    on_error: Callable[[Json, RolloutError], Json] | None = None  # a result in place of a failure

    @property
    def argument_spec(self) -> Json:
        return {**COMMON_OPTIONS, **self.options}

    def main(self) -> None:
        module = AnsibleModule(self.argument_spec, supports_check_mode=True)
        if library := missing_library():
            module.fail_json(msg=missing_required_lib("PyYAML" if library == "yaml" else library))
        session, progress = json.loads(module.params["session"] or "{}"), list[str]()
        result = self.execute(module.params, session, module.check_mode, progress.append)
        module.exit_json(**result, progress=progress)

    def execute(self, options: Json, session: Json, check_mode: bool, say: Callable[[str], None]) -> Json:
        """`session` is what the action plugin knows about the run, and the options that may hold secrets."""
        options = {**options, **session.get("secret_options", {})}
        options.update(
            {
                name: spec["default"]
                for name, spec in self.argument_spec.items()
                if "default" in spec and values.unset(options.get(name))
            }
        )
        call = None
        try:
            call = _connect(options, session, check_mode, say)
            result = self._run(call)
        except Exception as error:
            result = self._failure(options, error)
        if call is None:
            return {"changed": False, "actions": [], **result}
        if isinstance(call.cluster, Rehearsal):
            result["overlay"] = call.cluster.overlay()
        return {
            "changed": bool(call.actions),
            "actions": call.actions,
            "diff": call.diffs,
            "cautions": call.warnings,
            **result,
        }

    def _run(self, call: Call) -> Json:
        for _attempt in range(_ATTEMPTS):
            with contextlib.suppress(RecordChanged):
                return self._run_once(call)
        return self._run_once(call)

    def _run_once(self, call: Call) -> Json:
        call.releases.clear()
        call.cluster.forget()
        try:
            result = self.operation(call)
        except NotYet as waiting:
            record = call.releases[-1].record
            result = {"id": record.id, "phase": record.phase, "pending": str(waiting)}
        except (Refused, ClaimLost, RecordChanged):
            raise
        except RolloutError:
            for release in call.releases:
                release.flush_after_failure()
            raise
        for release in call.releases:
            release.flush()
        return result

    def _failure(self, options: Json, error: Exception) -> Json:
        if not isinstance(error, RolloutError):
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}:{place.lineno}"
            error = RolloutError(f"Unexpected {type(error).__name__} at {where}: {error}. Please report it.")
        if self.on_error:
            return self.on_error(options, error)
        return {"failed": True, "msg": str(error), "reason": error.reason, "refused": isinstance(error, Refused)}


def _connect(options: Json, session: Json, check_mode: bool, say: Callable[[str], None]) -> Call:
    wait_timeout = values.duration(options["wait_timeout"], "wait_timeout")
    if wait_timeout == 0:
        raise InvalidInput("wait_timeout: 0 would fail every wait. Give a duration such as 10m.")
    wait = values.boolean(options["wait"], "wait")
    check_alive = _liveness(session.get("playbook_pid"))
    transport = Transport(options, wait_timeout, check_alive)
    cluster = Rehearsal(transport, session.get("overlay", {})) if check_mode else Cluster(transport)
    run = session.get("run") or uuid.uuid4().hex[:16]
    return Call(options, cluster, run, say, check_alive, wait, wait_timeout, session.get("job", ""))


def _liveness(playbook_pid: int | None) -> Callable[[], None]:
    """Ansible's workers outlive a SIGKILL of ansible-playbook, and must not go on writing."""
    parent = os.getppid()

    def check() -> None:
        # A worker's parent is the playbook itself. A shipped module's is a shell, which outlives it.
        if playbook_pid and (os.getppid() != parent or (parent != playbook_pid and not _running(playbook_pid))):
            raise ClaimLost("ansible-playbook has ended, so this task stops.")

    return check


def _running(pid: int) -> bool:
    if not Path("/proc/self").exists():
        return True  # not Linux: the change of parent has to do
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
