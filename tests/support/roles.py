"""The module calls that the roles make for a group, whose members must wait for each other between two tasks."""

from __future__ import annotations

import importlib

from ansible_collections.progressive.delivery.plugins.module_utils._errors import RolloutError
from ansible_collections.progressive.delivery.plugins.plugin_utils._role_options import target_of

PACKAGE = "ansible_collections.progressive.delivery.plugins"
_TRAFFIC = ("weight", "match", "mirror", "sticky")


def follow_as_the_roles_do(modules, plan: dict) -> list[RolloutError]:
    roles, errors = _Roles(modules), []
    try:
        try:
            for step in plan["steps"]:
                roles.take(step)
            if plan["then"] == "promote":
                roles.promote()
            if plan["soaks"] and roles.task("rollout_check", soaking=True)["rolls_back"]:
                roles.promote()
        except RolloutError as error:
            errors.append(error)
            if roles.task("rollout_advance", event="failed", error=error.result)["aborting"]:
                roles.task("rollout_advance", event="keep") if plan["on_failure"] == "keep" else roles.abort()
        if plan["then"] == "abort":
            roles.abort()
    except RolloutError as error:
        errors.append(error)
    return errors


class _Roles:
    def __init__(self, modules) -> None:
        self._modules = modules

    def task(self, name: str, of: dict | None = None, keys: tuple[str, ...] = (), **options: object) -> dict:
        options |= {key: of[key] for key in keys}
        options |= target_of({**options, "target": {}}, {"rollout_step": of})
        module = importlib.import_module(f"{PACKAGE}.modules.{name}").MODULE
        return self._modules.execute(module, {**self._modules.defaults, **options})

    def take(self, step: dict) -> None:
        if not step["at_gate"]:
            self.shift(step)
        self.task("rollout_check", step, ("pause", "checks"))
        if step["baseline"] and step["stop"] != "approval":
            self.task("traffic_weight", step, _TRAFFIC)
            self.task("batch_partition", step, ("pods",))
            self.task("canary_service", step)
        self.task("rollout_advance", step, event="passed", step=step)

    def shift(self, step: dict) -> None:
        batch = ("pods", "baseline", "nodes")
        to_do = self.task("batch_partition", step, (*batch, "await_pods"), shrink=False)
        if to_do["needs_services"]:
            self.task("canary_service", step)
        self.task("traffic_weight", step, (*_TRAFFIC, "destinations"))
        if to_do["surplus"]:
            self.task("batch_partition", step, batch)

    def promote(self) -> None:
        for step in self.task("rollout_advance", event="promote")["steps"]:
            self.shift(step)
        self.task("batch_partition", state="promoted")
        self.finalise()

    def abort(self) -> None:
        self.task("batch_partition", state="reverted")
        self.finalise()

    def finalise(self) -> None:
        self.task("finalise_routing")
        self.task("batch_partition", state="absent")
