"""The role's module calls, made from this process: the same writes as ansible-playbook, at a fraction of the cost.

test_release.py checks that the two write the same things in the same order.
"""

from __future__ import annotations

import dataclasses
import importlib
import secrets

PACKAGE = "ansible_collections.progressive.delivery.plugins"
COMMON = ("kubeconfig", "context", "namespace", "id", "reason", "wait_timeout")
TRAFFIC = ("weight", "match", "mirror", "sticky", "destinations")


class TaskFailed(Exception):
    def __init__(self, result: dict) -> None:
        super().__init__(result["msg"])
        self.result = result


@dataclasses.dataclass
class DirectRun:
    """Reads like a PlaybookRun."""

    rc: int
    output: str
    changed: int
    result: dict = dataclasses.field(repr=False)


class Modules:
    """Calls modules as the tasks of one playbook run would. `defaults` act as module_defaults."""

    def __init__(self, check_mode: bool = False, **defaults: object) -> None:
        self.defaults, self.check_mode = defaults, check_mode
        self.shared: dict = {}  # for the modules that have such an option
        self.lines: list[str] = []
        self.changed = 0
        self._session: dict = {"run": secrets.token_hex(8)}

    def __call__(self, module_name: str, /, **options: object) -> dict:
        module = importlib.import_module(f"{PACKAGE}.modules.{module_name}").MODULE
        shared = {name: value for name, value in self.shared.items() if name in module.argument_spec}
        options = {**self.defaults, **shared, **options}
        if unknown := options.keys() - module.argument_spec.keys():
            raise TypeError(f"{module_name} has no option {unknown}")
        result = module.execute(options, self._session, self.check_mode, self.lines.append)
        self._session["overlay"] = result.pop("overlay", {})
        self.lines += [f"[WARNING]: {warning}" for warning in result.get("cautions", [])]
        self.changed += result["changed"]
        if result.get("failed"):
            raise TaskFailed(result)
        return result


def run_direct(command: str, variables: dict, check_mode: bool = False) -> DirectRun:
    """Run `release`, `undo`, `promote_full` or `abort`, with `rollout_*` variables but no hooks."""
    options = {name.removeprefix("rollout_"): value for name, value in variables.items()}
    common = {name: options.pop(name) for name in COMMON if name in options}
    call = Modules(check_mode, name=options.pop("workload", None), **common)
    call.shared = {"settle": options.get("settle")}
    role = _Role(call, options)
    plan, errors = {}, []
    try:
        plan = call("rollout_begin", command=command, **options)
        call.defaults["id"] = plan["id"]
        try:
            for step in plan["steps"]:
                role.step(step)
            if plan["then"] == "promote":
                role.promote()
        except TaskFailed as failure:
            errors.append(failure.result)
            role.failure(failure.result, plan)
        if plan["then"] == "abort":
            role.abort()
    except TaskFailed as failure:
        errors.append(failure.result)
    end = call("rollout_conclude", command=command, plan={**plan, "errors": errors})
    return DirectRun(
        2 * end["unsuccessful"], "\n".join([*call.lines, end["summary"]]), call.changed, end["releases"][0]
    )


class _Role:
    """One method for each of the roles' task files."""

    def __init__(self, call: Modules, options: dict) -> None:
        self.call, self.options = call, options

    def step(self, step: dict) -> None:
        if not step["at_gate"]:
            self.shift(step)
        self.verify(step)
        if step["baseline"] and step["stop"] != "approval":
            self.call("traffic_weight", **{key: step[key] for key in TRAFFIC[:-1]})
            self.call("batch_partition", pods=step["pods"])
            self.call("canary_service")
        self.call("rollout_advance", event="passed", step=step)

    def shift(self, step: dict) -> None:
        batch = {key: step[key] for key in ("pods", "baseline", "nodes")}
        grown = self.call("batch_partition", shrink=False, await_pods=step["await_pods"], **batch)
        if grown["needs_services"]:
            self.call("canary_service")
        self.call("traffic_weight", **{key: step[key] for key in TRAFFIC})
        if grown["surplus"]:
            self.call("batch_partition", **batch)

    def verify(self, step: dict) -> None:
        self.call("rollout_check", pause=step["pause"], checks=step["checks"], providers=self.options.get("providers"))

    def promote(self) -> None:
        for step in self.call("rollout_advance", event="promote")["steps"]:
            self.shift(step)
        self.call("batch_partition", state="promoted")
        self.hand_back()

    def failure(self, error: dict, plan: dict) -> None:
        if not self.call("rollout_advance", event="failed", error=error)["aborting"]:
            return
        if plan["on_failure"] == "keep":
            self.call("rollout_advance", event="keep")
        else:
            self.abort()

    def abort(self) -> None:
        self.call("batch_partition", state="reverted")
        self.hand_back()

    def hand_back(self) -> None:
        self.call("finalise_routing")
        self.call("batch_partition", state="absent")
