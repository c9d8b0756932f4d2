"""Helm, called with the run's own connection, which it would not take from K8S_AUTH_*."""

from __future__ import annotations

import base64
import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from ...module_utils._cluster import credentials
from ...module_utils._cluster.connection import connect
from ...module_utils._errors import InvalidInput
from ...module_utils._input.yaml_text import load_documents
from ...module_utils._model.documents import Json
from .. import _programs
from .._memory import RunCredentials
from .._run import Run

_SHORTEST_SECRET = 6


@dataclass(frozen=True, repr=False)
class Upgrade:
    release: str
    chart: str
    version: str
    values: list[str]  # each file's text
    reuse_values: bool


class Helm:
    def __init__(self, options: Json, patience: float) -> None:
        """`options` are a task's, and so is the environment at this moment."""
        self._environment = {name: text for name, text in os.environ.items() if not name.startswith("HELM_KUBE")}
        self._program = _programs.find(("helm",), self._environment, "rollout_helm")
        settings = credentials.with_environment(options)
        target = credentials.find_target(settings)
        self.namespace = str(options.get("namespace") or target.namespace or "").strip()
        if not self.namespace:
            raise InvalidInput(
                "No namespace was given, and these credentials have no default one. Set rollout_namespace."
            )
        self._kubeconfig, self._patience = _kubeconfig(target, settings, patience), patience

    def render(self, upgrade: Upgrade) -> Json:
        """The release as the upgrade would record it. The chart's `lookup` sees the cluster."""
        return self._upgrade(upgrade, "--dry-run=server", self._patience)

    def upgrade(self, upgrade: Upgrade) -> Json:
        """Helm keeps the time itself: killed half way, it would refuse every later upgrade."""
        return self._upgrade(upgrade, f"--timeout={self._patience:.0f}s", None)

    def deployed(self, release: str) -> Json:
        status, metadata = (
            self._call(words, [release], [], self._patience) for words in (["status"], ["get", "metadata"])
        )
        return {**status, **metadata}

    def _upgrade(self, upgrade: Upgrade, flag: str, seconds: float | None) -> Json:
        # With no values at all, Helm would reuse the earlier ones unasked.
        words = ["upgrade", flag, "--reuse-values" if upgrade.reuse_values else "--reset-values"]
        words += [f"--version={upgrade.version}"] * bool(upgrade.version)
        return self._call(words, [upgrade.release, upgrade.chart], upgrade.values, seconds)

    def _call(self, words: list[str], names: list[str], values: list[str], seconds: float | None) -> Json:
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(_programs.nameless_file(text)) for text in (self._kubeconfig, *values)]
            flags = [f"--kubeconfig=/dev/fd/{files[0]}", *(f"--values=/dev/fd/{file}" for file in files[1:])]
            arguments = [self._program, *words, *flags, f"--namespace={self.namespace}", "--output=json", "--", *names]
            try:
                printed = _programs.run(arguments, self._environment, seconds, files)
                return dict(json.loads(printed[printed.rfind("\n{") + 1 :]))  # a pull reports itself first
            except _programs.ProgramFailed as failure:
                raise _programs.ProgramFailed(_without_values(str(failure), values)) from None
            except ValueError:
                raise _programs.ProgramFailed("it printed no JSON. Use Helm 3.13 or later") from None


def _kubeconfig(target: credentials.Target, settings: Json, patience: float) -> str:
    cluster, user = dict(target.cluster.fields), dict(target.user.fields)
    if cluster.get("insecure-skip-tls-verify"):
        cluster = {key: value for key, value in cluster.items() if not key.startswith("certificate-authority")}
    direct = proxy_bypass_environment(urlsplit(cluster["server"]).netloc, {"no": str(settings.get("no_proxy", ""))})
    if "proxy" in settings and not direct:
        cluster["proxy-url"] = settings["proxy"]
    if user.pop("auth-provider", None):  # Helm would renew the login, and lose the new refresh token with the file
        user["token"] = connect(target, settings, RunCredentials(Run()), patience).issued.token or user.get("token")
    document = {
        **{"apiVersion": "v1", "kind": "Config", "current-context": "run"},
        "clusters": [{"name": "run", "cluster": cluster}],
        "users": [{"name": "run", "user": user}],
        "contexts": [{"name": "run", "context": {"cluster": "run", "user": "run"}}],
    }
    return json.dumps(document, default=lambda data: base64.b64encode(data).decode())


def _without_values(text: str, files: list[str]) -> str:
    """A template or a schema may quote what it was given."""
    leaves = {leaf for file in files for leaf in _leaves(load_documents(file, "helm: values"))}
    for leaf in sorted((leaf for leaf in leaves if len(leaf) >= _SHORTEST_SECRET), key=len, reverse=True):
        text = text.replace(leaf, "(hidden)").replace(base64.b64encode(leaf.encode()).decode(), "(hidden)")
    return text


def _leaves(node: Any) -> Iterator[str]:
    if isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _leaves(child)
    else:
        yield str(node)
