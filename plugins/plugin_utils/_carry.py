"""The arguments of this run that its next command needs: what the record cannot keep."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ansible import context

from ..module_utils._commands.next_command import extra_var
from ..module_utils._model.documents import Json

# From a file that is named again, these would stop the next run at the same place, or send it elsewhere.
_FOR_ONE_RUN = ("until_step", "approve", "to", "supersede")
# And these would be refused, where this run had other values for them.
_RECORDED = ("image", "patch", "src", "definition", "steps", "pause", "checks", "strategy", "deadline", "load", "soak")


@dataclass(frozen=True)
class Carried:
    arguments: list[str]
    missing: list[str]  # variables that must not be printed, and came from no file


def carried(variables: Mapping[str, Any], settings: Json, unprintable: list[str], loader: Any) -> Carried:
    """`settings` are printed. `unprintable` names the variables that may hold credentials."""
    host, missing = str(variables["inventory_hostname"]), {f"rollout_{name}" for name in unprintable}
    arguments: list[str] = []
    if not variables.get("awx_job_id"):  # a job's files go with it
        files = dict(_files(loader))
        content = {name: value for each in files.values() for name, value in each.items()}
        if missing & content.keys():  # all of them, since a value in one may be made from a secret in another
            missing -= content.keys()
            arguments += [*(word for path in files for word in ("-e", f"@{path}")), *_unset(content, variables)]
        if variables.get("inventory_file"):
            arguments += [
                word for source in variables.get("ansible_inventory_sources") or () for word in ("-i", source)
            ]
            missing -= _from_inventory(variables, missing)
        arguments += _vault() if arguments else []
    arguments += extra_var("hosts", host) if host != "localhost" else []
    arguments += [word for name, value in settings.items() if value for word in extra_var(name, value)]
    return Carried([str(word) for word in arguments], sorted(missing))


def _files(loader: Any) -> Iterator[tuple[str, Json]]:
    """Those of `-e @FILE`. A pipe cannot be read again."""
    for argument in context.CLIARGS.get("extra_vars") or ():
        if (
            argument.startswith("@")
            and os.path.isfile(path := os.path.abspath(argument[1:]))
            and not path.startswith("/dev/")
        ):
            content = loader.load_from_file(path)
            yield path, content if isinstance(content, dict) else {}


def _unset(content: Json, variables: Mapping[str, Any]) -> list[str]:
    overridden = [name for name in _RECORDED if content.get(f"rollout_{name}") != variables.get(f"rollout_{name}")]
    return [
        word for name in (*_FOR_ONE_RUN, *overridden) if f"rollout_{name}" in content for word in extra_var(name, "")
    ]


def _from_inventory(variables: Mapping[str, Any], names: set[str]) -> set[str]:
    inline = " ".join(context.CLIARGS.get("extra_vars") or ())
    return {
        name for name in names if name in variables["hostvars"][variables["inventory_hostname"]] and name not in inline
    }


def _vault() -> list[str]:
    given = context.CLIARGS
    words = [word for path in given.get("vault_password_files") or () for word in ("--vault-password-file", path)]
    words += [word for identity in given.get("vault_ids") or () for word in ("--vault-id", identity)]
    return [*words, *["--ask-vault-pass"] * bool(given.get("ask_vault_pass"))]
