"""A kubeconfig's `exec` credential plugin, run as kubectl runs it when there is no terminal."""

from __future__ import annotations

import base64
import contextlib
import datetime
import json
import math
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from .._errors import Refused
from .._model.documents import Json
from .credential_cache import Credential, CredentialCache
from .kubeconfig import Entry, unusable

_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
_CLUSTER_INFO = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
# These differ for each task that comes over SSH or through sudo, and do not say who logs in.
_PER_TASK_VARIABLES = ("SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AUTH_SOCK", "SUDO_COMMAND", "XDG_SESSION_")
_LONGEST_QUOTE = 1000


def credential(
    user: Entry, cluster: Json, cache: CredentialCache, rejected: Credential | None, timeout: float
) -> Credential:
    plugin = user.fields["exec"]
    _check(plugin, user.file)
    spec = {"interactive": False, **({"cluster": _cluster_info(cluster)} if "provideClusterInfo" in plugin else {})}
    environment = {
        **os.environ,
        **{variable["name"]: variable.get("value", "") for variable in plugin.get("env", [])},
        "KUBERNETES_EXEC_INFO": json.dumps(
            {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
        ),
    }
    # A plugin may choose its account by any variable, as by AWS_PROFILE.
    variables = sorted(item for item in environment.items() if not item[0].startswith(_PER_TASK_VARIABLES))
    source = [plugin, cluster["server"], variables, os.getcwd()]
    deadline = time.monotonic() + timeout  # waiting for another task's run of the plugin counts too

    def issue(_replaced: Credential) -> Credential:
        return _parse(plugin, _run(plugin, environment, max(deadline - time.monotonic(), 1)))

    return cache.obtain(source, issue, rejected)


def _check(plugin: Json, file: str) -> None:
    if "command" not in plugin or not all("name" in variable for variable in plugin.get("env", [])):
        raise unusable(file, "`exec` lacks its `command`, or a `name` in its `env`", "Add it")
    if plugin.get("apiVersion") not in _VERSIONS:
        raise unusable(
            file, "the `apiVersion` of `exec` is not one that kubectl takes", f"Use {' or '.join(_VERSIONS)}"
        )
    if plugin.get("interactiveMode", "Never") not in ("Never", "IfAvailable"):
        raise unusable(file, "a task has no terminal for `exec`", "Set `interactiveMode` to IfAvailable or Never")


def _cluster_info(cluster: Json) -> Json:
    info = {name: cluster[name] for name in _CLUSTER_INFO if cluster.get(name)}
    path = cluster.get("certificate-authority")
    if authority := Path(path).read_bytes() if path else cluster.get("certificate-authority-data"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = {item.get("name"): item.get("extension") for item in cluster.get("extensions", [])}
    return {**info, "config": extensions.get(_CLUSTER_EXTENSION)}


def _run(plugin: Json, environment: dict[str, str], timeout: float) -> bytes:
    command, pipe = [plugin["command"], *plugin.get("args", [])], subprocess.PIPE
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        )
    except OSError as error:
        hint = plugin.get("installHint", "Install it there, or correct `command`.")
        raise _failed(plugin, f"cannot be started on {os.uname().nodename} ({error.strerror}). {hint}") from None
    with process:
        try:
            output, complaint = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as late:
            advice = "If it waits for a login, log in with kubectl first."
            raise _failed(plugin, f"did not end within {timeout:.0f} s. {advice}", late.stderr) from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # with whatever it has started
    if process.returncode:
        raise _failed(plugin, f"exited with {process.returncode}.", complaint)
    return output


def _parse(plugin: Json, output: bytes) -> Credential:
    """The output is never quoted, because it may hold the credential."""
    try:
        answer = json.loads(output)
        status = answer["status"]
        token, certificate, key = (
            status.get(name) or "" for name in ("token", "clientCertificateData", "clientKeyData")
        )
        issued = Credential(token.strip(), certificate.strip(), key.strip(), expires=_expiry(status))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _failed(plugin, "did not print an ExecCredential in JSON. Try it with kubectl.") from None
    if (answer.get("apiVersion"), answer.get("kind")) != (plugin["apiVersion"], "ExecCredential"):
        raise _failed(plugin, f"did not print an ExecCredential of {plugin['apiVersion']}. Correct `apiVersion`.")
    if not (issued.token or issued.certificate) or bool(issued.certificate) != bool(issued.key):
        raise _failed(plugin, "printed neither a token nor a certificate with its key. Try it with kubectl.")
    return issued


def _expiry(status: Json) -> float:
    if not (stamp := status.get("expirationTimestamp")):
        return math.inf
    return datetime.datetime.strptime(re.sub(r"\.\d+", "", stamp), "%Y-%m-%dT%H:%M:%S%z").timestamp()


def _failed(plugin: Json, problem: str, complaint: bytes | None = None) -> Refused:
    said = (complaint or b"").decode(errors="replace").strip()[-_LONGEST_QUOTE:]
    message = f"The kubeconfig's credential plugin failed: {plugin['command']} {problem.strip()}"
    return Refused(f"{message} It said: {said}" if said else message)
