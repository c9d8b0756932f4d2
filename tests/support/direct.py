"""Releases with no Ansible: the modules and the product's own sequence, called from this process.

test_sequence.py checks that the role makes the same writes.
"""

from __future__ import annotations

import dataclasses
import importlib
import secrets

from ansible_collections.progressive.delivery.plugins.module_utils._cluster.carrier import Carrier
from ansible_collections.progressive.delivery.plugins.module_utils._cluster.clock import Clock
from ansible_collections.progressive.delivery.plugins.module_utils._commands import rollout_begin
from ansible_collections.progressive.delivery.plugins.module_utils._commands.drivers import open_context
from ansible_collections.progressive.delivery.plugins.module_utils._commands.module import Module
from ansible_collections.progressive.delivery.plugins.module_utils._errors import RolloutError
from ansible_collections.progressive.delivery.plugins.module_utils._release import sequence, soak
from ansible_collections.progressive.delivery.plugins.plugin_utils._role_options import CONNECTION
from tests.support.roles import follow_as_the_roles_do

PACKAGE = "ansible_collections.progressive.delivery.plugins"


class TaskFailed(RolloutError):
    def __init__(self, result: dict) -> None:
        super().__init__(result["msg"], result.get("reason"))
        self.result = result


@dataclasses.dataclass
class DirectRun:
    """Reads like a PlaybookRun."""

    rc: int
    output: str
    changed: int
    result: dict = dataclasses.field(repr=False)
    results: list = dataclasses.field(repr=False, default_factory=list)


def module_named(name: str) -> Module:
    return importlib.import_module(f"{PACKAGE}.modules.{name}").MODULE


class Modules:
    """Calls modules as the tasks of one playbook run would. `defaults` act as module_defaults."""

    def __init__(self, check_mode: bool = False, clock: Clock | None = None, on_event=None, **defaults: object) -> None:
        self.defaults, self.check_mode, self.clock = defaults, check_mode, clock or Clock()
        self._on_event = on_event or (lambda _event: None)
        self.lines: list[str] = []
        self.changed = 0
        self._session: dict = {"run": secrets.token_hex(8), "carrier": Carrier()}

    def __call__(self, module_name: str, /, **options: object) -> dict:
        module, options = module_named(module_name), {**self.defaults, **options}
        if unknown := options.keys() - module.argument_spec.keys():
            raise TypeError(f"{module_name} has no option {unknown}")
        return self.execute(module, options)

    def task(self, move, /, *arguments: object, **keywords: object):
        """Make one of the product's moves as a task of its own."""

        def command(invocation, _options):
            return {"returned": move(open_context(invocation), *arguments, **keywords)}

        return self.execute(Module(command, {}), self.defaults)["returned"]

    def execute(self, module: Module, options: dict) -> dict:
        result = module.execute(options, self._session, self.check_mode, self._report, self.clock)
        self._session["overlay"] = result.pop("overlay", {})
        self.lines += [f"[WARNING]: {warning}" for warning in result.get("warning_messages", [])]
        self.lines += filter(None, [result.get("traceback")])
        self.changed += result["changed"]
        if result.get("failed"):
            raise TaskFailed(result)
        return result

    def _report(self, event) -> None:
        if event.name != "tick":
            self._on_event(event)
            self.lines.append(str(event))


def run_direct(
    command: str, variables: dict, check_mode: bool = False, clock: Clock | None = None, on_event=None
) -> DirectRun:
    """Run any playbook but `status`, `history` and `watchdog`, with `rollout_*` variables but no hooks."""
    options = {name.removeprefix("rollout_"): value for name, value in variables.items()}
    options.update(command=command, name=options.pop("workload", None))
    if command == "adopt":
        return _adopt(Modules(check_mode, clock, on_event), options)
    if unknown := options.keys() - module_named("rollout_begin").argument_spec.keys():
        raise TypeError(f"there is no variable {unknown}")

    def first_move(invocation, given):
        return {"returned": rollout_begin.plan_run(invocation, given)}

    modules = Modules(check_mode, clock, on_event, **options)
    later = {name: options.get(name) for name in (*CONNECTION, "name", "providers")}
    try:
        begun, plan = modules.execute(Module(first_move, {}), options)["returned"]
    except TaskFailed as refusal:
        plan, errors = {}, [refusal]
    else:
        plan["changed"], modules.defaults = bool(modules.changed), later | plan["target"]
        soaking = soak.soak if plan["soaks"] else None
        later, (remaining, *_others) = modules.defaults, begun.remaining.values()
        if "peers" in plan["target"]:
            errors = follow_as_the_roles_do(modules, plan)
        else:
            errors = sequence.follow(modules.task, remaining, plan["on_failure"], soaking) if plan["id"] else []
    plan["errors"] = [error.result for error in errors]
    end = modules.execute(module_named("rollout_conclude"), {**later, "command": command, "plan": plan})
    output = "\n".join([*modules.lines, end["summary"]])
    return DirectRun(2 * end["unsuccessful"], output, modules.changed, end["result"], end["releases"])


def _adopt(modules: Modules, options: dict) -> DirectRun:
    known = {name: value for name, value in options.items() if name in module_named("rollout_adopt").argument_spec}
    try:
        plan = modules("rollout_adopt", **known)
    except TaskFailed as refusal:
        plan = {"errors": [refusal.result]}
    end = modules.execute(module_named("rollout_conclude"), {**known, "command": "adopt", "plan": plan})
    return DirectRun(
        2 * end["unsuccessful"], "\n".join([*modules.lines, end["summary"]]), modules.changed, end["releases"][0]
    )
