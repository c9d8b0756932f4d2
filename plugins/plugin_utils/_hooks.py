"""Loading a hook's file ahead of time. Ansible cannot rescue an include that fails to load: the play just ends."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError
from ansible.playbook.task import Task

_SECTIONS = ("block", "rescue", "always")


def problem_with(path: str, beside: Task) -> str | None:
    """`beside` is a task of the role that will include the file."""
    try:
        _load(beside.get_loader().load_from_file(path), beside)
    except AnsibleError as error:
        return " ".join(str(error.message).partition("\n\n")[0].split())
    return None


def _load(tasks: Any, beside: Task) -> None:
    if not isinstance(tasks, list) or not all(isinstance(task, dict) for task in tasks):
        raise AnsibleError("It must be a list of tasks.")
    for task in tasks:
        if sections := [task[name] for name in _SECTIONS if task.get(name)]:
            for section in sections:
                _load(section, beside)
        else:
            Task.load(
                task.copy(), beside._parent, variable_manager=beside.get_variable_manager(), loader=beside.get_loader()
            )
