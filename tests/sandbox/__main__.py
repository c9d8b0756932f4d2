"""python -m tests.sandbox run -- COMMAND...: run a command beside a fresh sandbox."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.sandbox.cluster import Cluster
from tests.sandbox.isolation import enter_network_namespace
from tests.sandbox.processes import PROGRAMS, ROOT, SandboxError, die_with_parent, terminate_tree
from tests.sandbox.prometheus import start_prometheus
from tests.sandbox.state import STATE_VARIABLE, Sandbox
from tests.sandbox.traefik import start_traefik


def isolate() -> None:
    if enter_network_namespace():
        return
    if os.environ.get("CI", "").lower() == "true":
        raise SandboxError("network namespaces are unavailable, and CI=true requires one")
    sys.stderr.write("sandbox: network namespaces are unavailable; using the host's loopback\n")


def start_services(cluster: Cluster) -> Sandbox:
    traefik_url, traefik_api_url, traefik_tls_port = start_traefik(cluster)
    return Sandbox(
        **cluster.access_fields(),
        traefik_url=traefik_url,
        traefik_api_url=traefik_api_url,
        traefik_tls_port=traefik_tls_port,
        socks_port=cluster.socks_port,
        prometheus_url=start_prometheus(cluster, traefik_api_url),
        upstream_crds=bool(os.environ.get("PD_CRDS")),
    )


def command_environment(cluster: Cluster, state_file: Path) -> dict[str, str]:
    # These variables would outrank KUBECONFIG, and so point the tests at somebody's real cluster.
    overriding = ("K8S_AUTH_", "KUBERNETES_", "HELM_KUBE")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(overriding)}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or else every process would compile Ansible again
    return {
        **inherited,
        STATE_VARIABLE: str(state_file),
        "KUBECONFIG": cluster.kubeconfig,
        "KUBECACHEDIR": str(cluster.directory / "kubectl-cache"),
        "ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".cache"),
        "PATH": os.pathsep.join([str(ROOT / ".venv/bin"), str(PROGRAMS), os.environ.get("PATH", os.defpath)]),
    }


def run(command: list[str]) -> int:
    isolate()
    with Cluster() as cluster:
        state_file = cluster.directory / "sandbox.json"
        start_services(cluster).save(state_file)
        try:
            process = subprocess.Popen(
                command, env=command_environment(cluster, state_file), preexec_fn=die_with_parent
            )
        except OSError as error:
            raise SandboxError(f"cannot run {command[0]}: {error.strerror}") from error
        try:
            code = process.wait()
        finally:
            terminate_tree(process)
    return code if code >= 0 else 128 - code


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.sandbox", description=__doc__)
    parser.add_argument("action", choices=["run"])
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    # Leave through the `with` and `finally` blocks, which do the cleaning up.
    for fatal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(fatal, lambda number, frame: sys.exit(128 + number))
    try:
        return run(arguments.command)
    except SandboxError as error:
        sys.stderr.write(f"sandbox: {error}\n")
        return 1


if __name__ == "__main__":
    sys.exit(main())
