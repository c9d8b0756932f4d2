"""The command that goes on from where a run stopped."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Sequence

from .._cluster.credentials import is_path
from .._input import values
from .._model.documents import Json


def next_command(playbook: str, release: Json, options: Json, carried: Sequence[str], approve: object = None) -> str:
    """`carried` are the arguments of this run that the next one needs too. The release's own come after, and win."""
    variables = {key: release[key] for key in ("namespace", "workload", "id")}
    variables.update({key: options[key] for key in ("context", "kubeconfig") if is_path(options.get(key))})
    variables["approve"] = approve
    own = [word for name, value in variables.items() if not values.unset(value) for word in extra_var(name, value)]
    return shlex.join(["ansible-playbook", f"progressive.delivery.{playbook}", *carried, *own])


def upgrade_command(helm: Json, namespace: str, options: Json) -> str:
    """Values that came from no file were not recorded, so a word in capitals stands for them."""
    flags = {"namespace": namespace, "version": helm["version"]}
    names = {"context": "kube-context", "kubeconfig": "kubeconfig"}
    flags.update({flag: options[name] for name, flag in names.items() if is_path(options.get(name))})
    words = [f"--{flag}={value}" for flag, value in flags.items() if value]
    words += [f"--values={path or 'FILE_WITH_THE_VALUES_THAT_THE_RELEASE_BEGAN_WITH'}" for path in helm["values"]]
    words.append("--reuse-values" if helm["reuse"] else "--reset-values")
    return shlex.join(["helm", "upgrade", helm["release"], helm["chart"], *words])


def extra_var(name: str, value: object) -> list[str]:
    """`key=value` would end at a space, and loses quotes and backslashes."""
    if isinstance(value, (str, int)) and not re.search(r"""[\s'"\\{]""", str(value)):
        return ["-e", f"rollout_{name}={value}"]
    return ["-e", json.dumps({f"rollout_{name}": value})]
