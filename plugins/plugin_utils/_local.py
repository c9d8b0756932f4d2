"""Running a module's code in the controller."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator

from ..module_utils._cluster.clock import Clock
from ..module_utils._commands.module import Module
from ..module_utils._model.documents import Json
from ..module_utils._state.events import Event
from ._memory import RunCredentials
from ._run import Run


@contextlib.contextmanager
def within(environment: Json) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(environment)
    try:
        yield
    finally:  # the items of a loop share this process
        for key in environment.keys() - before.keys():
            del os.environ[key]
        os.environ.update(before)


def run_here(
    module: Module, options: Json, session: Json, environment: Json, check_mode: bool, on_event: Callable[[Event], None]
) -> Json:
    with within(environment):
        return module.execute(
            options, {**session, "credential_cache": RunCredentials(Run())}, check_mode, on_event, Clock()
        )
