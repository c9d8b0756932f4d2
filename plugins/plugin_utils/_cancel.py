"""What a run does when it is cancelled: it prints its next command and, if asked to, takes the traffic off.

The signal is caught in ansible-playbook itself, since it may come between two tasks or during a hook.
"""

from __future__ import annotations

import os
import signal
import threading
from types import FrameType

from ansible.utils.display import Display

from ..module_utils._commands import rollout_advance
from ..module_utils._commands.module import Module
from ..module_utils._model.documents import Json
from ._local import run_here
from ._memory import HostNotes
from ._run import Run

TOPIC = "cancel"  # `commands` by playbook, and for `rollout_on_cancel: abort` the `call` that does it
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PATIENCE = 30  # seconds for each wait: whoever sent the signal will soon send SIGKILL
_CLEAN_UP = 10  # seconds that Ansible then has to end by itself


def catch_signals() -> None:
    """Ansible's own handlers run after ours. A signal that is ignored, as under nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        return
    playbook, before = os.getpid(), {number: signal.getsignal(number) for number in _SIGNALS}
    caught = [number for number in _SIGNALS if before[number] not in (signal.SIG_IGN, None)]

    def handle(number: int, _frame: FrameType | None) -> None:
        for each in caught:  # a second signal ends the run at once
            signal.signal(each, before[each])
        try:
            if os.getpid() == playbook:
                _cancel_every_host(signal.Signals(number))
        finally:
            signal.raise_signal(number)

    for number in caught:
        signal.signal(number, handle)


def cancel(notes: HostNotes, cause: str) -> str | None:
    """Returns what to tell the user, if this host had a run under way."""
    if not (asked := notes.take(TOPIC)):
        return None
    state, playbook = "The release stays as it is, and nothing is watching it.", "release"
    if call := asked.get("call"):
        outcome = _abort(call, notes.run.token, cause)
        if outcome.get("failed"):
            state, playbook = f"The traffic could not be taken off. {outcome['msg']}", "abort"
        elif outcome["aborting"]:
            state, playbook = "The release is aborted, and its traffic goes back to stable.", "abort"
    command = asked.get("commands", {}).get(playbook)
    return f"{cause} {state}\nNext: {command}" if command else f"{cause} See progressive.delivery.status."


def _cancel_every_host(caught: signal.Signals) -> None:
    """One after another, since each may need its own environment. A terminal that has gone must not stop the aborts."""
    hosts, cause = HostNotes.of_every_host(Run()), f"The run was cancelled by {caught.name}."
    cancelled = {notes.host: text for notes in hosts if (text := cancel(notes, cause))}
    if cancelled:
        _exit_soon(128 + caught)
    for host, text in cancelled.items():
        Display().display(f"\n[{host}] {text}" if len(hosts) > 1 else f"\n{text}")


def _exit_soon(status: int) -> None:
    """Ansible's clean-up waits for ever if the signal ends a worker that holds the lock of the result queue."""
    timer = threading.Timer(_CLEAN_UP, os._exit, [status])
    timer.daemon = True
    timer.start()


def _abort(call: Json, run: str, cause: str) -> Json:
    options = {**call["options"], "event": "cancelled", "error": {"run": run, "msg": cause}, "wait_timeout": _PATIENCE}
    return run_here(
        Module(rollout_advance.run, {}), options, call["session"], call["environment"], False, lambda _: None
    )
