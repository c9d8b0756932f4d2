# Copyright: Contributors to the progressive.delivery project
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: timeline
type: stdout
short_description: A release as one timed line for each step
version_added: 0.2.0
author:
  - The progressive.delivery contributors (!UNKNOWN)
description:
  - Shows a heading, one line for each step, and the outcome with the next command, in place of the collection's tasks.
  - On a terminal it adds a live bar for each pause and wait.
  - Your own tasks, hooks among them, look as they do by default. With C(-vv) so do the collection's.
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
requirements:
  - Set as C(stdout_callback) in ansible.cfg, or in E(ANSIBLE_STDOUT_CALLBACK).
"""

import functools
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from ansible.plugins.callback.default import CallbackModule as Default

# It loads the private code, with its bytecode.
from .. import action  # noqa: F401  # pylint: disable=unused-import
from ..plugin_utils._console import STYLE

_ROOT = Path(__file__).resolve().parents[2]


class CallbackModule(Default):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "progressive.delivery.timeline"

    def __init__(self) -> None:
        super().__init__()
        STYLE.timeline = True
        # AWX gives the run a terminal, and keeps what is printed as a log.
        STYLE.terminal = (
            sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and "AWX_ISOLATED_DATA_DIR" not in os.environ
        )
        STYLE.columns = shutil.get_terminal_size().columns
        self._needs_recap = False

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._play = play
        if not self._hides(play):
            self._needs_recap = True
            super().v2_playbook_on_play_start(play)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        if not self._hides(task):
            self._clear_bar()
            super().v2_playbook_on_task_start(task, is_conditional)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        if not self._hides(included_file._task):
            super().v2_playbook_on_include(included_file)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._pass_on("v2_runner_on_ok", result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._pass_on("v2_runner_on_skipped", result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._pass_on("v2_runner_item_on_ok", result)

    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self._pass_on("v2_runner_item_on_skipped", result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        task, outcome = _parts(result)
        self._clear_bar()
        if not self._hides(task):
            self._last_task_name = task.get_name().strip()
            super().v2_runner_on_failed(result, ignore_errors)
            return
        self._handle_warnings(outcome)
        if not (task.vars.get("__rollout_told") or "key" in outcome):  # the last line of the timeline has those
            self._display.error(f"[{self.host_label(result)}] {outcome.get('msg')}", wrap_text=False)

    def v2_on_file_diff(self, result: Any) -> None:
        self._pass_on("v2_on_file_diff", result)

    def v2_playbook_on_no_hosts_remaining(self) -> None:
        """The failures have said so."""

    def v2_playbook_on_stats(self, stats: Any) -> None:
        if self._needs_recap or len(stats.processed) > 1:
            super().v2_playbook_on_stats(stats)

    def _pass_on(self, method: str, result: Any) -> None:
        task, outcome = _parts(result)
        if self._hides(task):
            self._handle_warnings(outcome)
        else:
            self._clear_bar()
            getattr(super(), method)(result)

    def _hides(self, play_or_task: Any) -> bool:
        return self._display.verbosity < 2 and _is_ours(play_or_task.get_path().rpartition(":")[0])

    def _clear_bar(self) -> None:
        if STYLE.terminal:
            self._display.display("\r\033[K", screen_only=True, newline=False)


def _parts(result: Any) -> tuple[Any, Any]:
    """ansible-core 2.19 made these public."""
    return (result.task, result.result) if hasattr(result, "task") else (result._task, result._result)


@functools.cache
def _is_ours(path: str) -> bool:
    return any(Path(path).resolve().is_relative_to(_ROOT / folder) for folder in ("roles", "playbooks"))
