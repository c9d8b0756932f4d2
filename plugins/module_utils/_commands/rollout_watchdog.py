"""The rollout_watchdog module: one look at open releases. It claims a release only to abort it."""

from __future__ import annotations

from .._model.documents import Json
from .._release import pins, results
from .._release.context import Context
from .._release.watchdog import must_end
from .._state.invocation import Invocation
from .rollout_info import for_each_release


def run(invocation: Invocation, _options: Json) -> Json:
    to_finish, left_alone = [], []

    def visit(context: Context) -> None:
        pins.repair(context)
        if not context.record.open:
            context.choose_strategy(None)
        context.workload.repair()
        if context.record.open and must_end(context):
            to_finish.append({"name": context.title, "id": context.record.id})
        elif context.record.open:
            left_alone.append(results.describe(context))

    _visited, problems = for_each_release(invocation, visit)
    return {"to_finish": to_finish, "releases": left_alone, "problems": problems}
