"""The action of the playbook `convert`, which needs no cluster."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._errors import InvalidInput, Refused
from ..module_utils._input import values
from ..module_utils._input.yaml_text import plain
from ..module_utils._model.documents import Json
from . import _files, _resource, _role_options, _variables
from ._import import output
from ._import.translate import translate

_OPTIONS = ("namespace", "workload", "resource_defaults", "output")


class ConvertAction(ActionBase):  # type: ignore[misc]
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        try:
            return self._convert(task_vars or {})
        except Refused as error:
            return {"failed": True, "changed": False, "msg": str(error)}

    def _convert(self, variables: Json) -> Json:
        def find(name: Any, what: str) -> str:
            return _files.find(values.text(name, what), what, variables.get("ansible_search_path") or [])

        _variables.check_names(variables)
        given = plain(_role_options.from_variables(_OPTIONS, variables, self._templar.template), "the variables")
        if not _resource.is_given(variables) or values.unset(given.get("output")):
            raise InvalidInput("convert needs rollout_resource, the file to read, and rollout_output, a folder.")
        result = translate(
            _resource.source_of(variables, self._templar.template, find)[0],
            given.get("resource_defaults"),
            values.optional(values.object_name, given, "namespace"),
            str(given.get("workload") or ""),
        )
        folder, files = Path(values.text(given["output"], "rollout_output")).expanduser(), output.files(result)
        if private := output.with_credentials(result):
            result.ledger.note(
                f"{output.VARIABLES} may hold the file's credentials for {', '.join(private)}, so only you can read "
                "it. Move them to `from_secret` or a vault before you commit it."
            )
        try:
            diff = _write(folder, files, bool(private), self._task.check_mode)
        except OSError as error:
            raise InvalidInput(f"rollout_output: cannot write in {folder}: {error.strerror}.") from None
        for note in result.ledger.notes:
            self._display.warning(note)
        paths = [str(folder / name) for name in files]
        self._display.display(
            f"{result.title} {'would be' if self._task.check_mode else 'is'} in {' and '.join(paths)}"
        )
        return {"changed": bool(diff), "files": paths, "notes": result.ledger.notes}


def _write(folder: Path, files: dict[str, str], private: bool, check_mode: bool) -> list[str]:
    """Returns the names that changed. Only a file that an earlier conversion wrote is replaced or removed."""
    paths = {name: folder / name for name in (output.VARIABLES, output.MANIFESTS)}
    present = {name: path.read_text("utf-8", errors="replace") for name, path in paths.items() if path.exists()}
    ours = {name for name, text in present.items() if output.HEADING in text[:100]}
    if foreign := sorted(files.keys() & present.keys() - ours):
        raise InvalidInput(
            f"rollout_output: convert did not write {paths[foreign[0]]}. Move it, or name another folder."
        )
    changed = [name for name in (*files, *(ours - files.keys())) if files.get(name) != present.get(name)]
    for name in () if check_mode else changed:
        folder.mkdir(parents=True, exist_ok=True)
        if name == output.VARIABLES and private:
            paths[name].touch(mode=0o600)
            paths[name].chmod(0o600)  # it may be there already
        if name in files:
            paths[name].write_text(files[name], "utf-8")
        else:
            paths[name].unlink()
    return changed
