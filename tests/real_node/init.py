"""Process 1 of the node. When it ends, the kernel ends every process, mount, link and rule in its namespaces."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from pathlib import Path

from tests.real_node.cluster import RealCluster
from tests.real_node.isolation import isolate
from tests.sandbox import Sandbox
from tests.sandbox.processes import SandboxError
from tests.sandbox.traefik import start_traefik


def serve(directory: Path) -> None:
    isolate(directory)
    tempfile.tempdir = str(directory)
    with RealCluster() as cluster:
        traefik_url, traefik_api_url, traefik_tls_port = start_traefik(cluster)
        cluster.wait_until_ready()
        sandbox = Sandbox(
            **cluster.access_fields(),
            traefik_url=traefik_url,
            traefik_api_url=traefik_api_url,
            traefik_tls_port=traefik_tls_port,
            socks_port=0,  # real pods are reached at their own addresses
            prometheus_url="",
            upstream_crds=bool(os.environ.get("PD_CRDS")),
        )
        sandbox.save(directory / "sandbox.json")
        # Orphans become our children. This has the kernel reap them.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        print("ready", flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        serve(Path(sys.argv[1]))
    except SandboxError as error:
        sys.exit(f"real node: {error}")
