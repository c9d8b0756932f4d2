"""A stand-in for OpenShift's router: the real HAProxy, configured from one Route by that router's published rules.

A Service's weight is divided among its endpoints, the largest is scaled to 256, and none is rounded down to 0. A cookie
names a pod, and leads there while the pod is listed, even at weight 0. It never retries.
"""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import signal
import subprocess
import threading
from pathlib import Path

from tests.sandbox import haproxy
from tests.sandbox.processes import SandboxError, die_with_parent, free_port, terminate_tree
from tests.support.app import App
from tests.support.relay import Relay

RELOAD_SECONDS = 0.5
CONFIGURATION = """
global
  nbthread 1
  maxconn 200
defaults
  mode http
  retries 0
  option httpclose
  timeout connect 5s
  timeout client 10s
  timeout server 10s
listen route
  bind 127.0.0.1:{port}
  balance roundrobin
"""


class OpenShiftRouter:
    def __init__(self, app: App, folder: Path) -> None:
        self._app, self._file, self._port = app, folder / "haproxy.cfg", free_port()
        self._relays: dict[str, Relay] = {}
        self._stack, self._stopping = contextlib.ExitStack(), threading.Event()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self._port, timeout=10)

    def __enter__(self) -> OpenShiftRouter:
        if not haproxy.PROGRAM.exists():
            raise SandboxError(f"{haproxy.PROGRAM} is missing: run `make setup`")
        self._file.write_text(self._configuration())
        command = [haproxy.PROGRAM, "-W", "-q", "-f", self._file]
        process = subprocess.Popen(command, env=haproxy.ENVIRONMENT, preexec_fn=die_with_parent)
        self._stack.callback(terminate_tree, process)
        self._thread = threading.Thread(target=self._follow, args=(process,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._stack.close()

    def _follow(self, process: subprocess.Popen) -> None:
        while not self._stopping.wait(RELOAD_SECONDS):
            if (text := self._configuration()) != self._file.read_text():
                self._file.write_text(text)
                process.send_signal(signal.SIGUSR2)

    def _configuration(self) -> str:
        route, lines = self._app.get("Route"), [CONFIGURATION.format(port=self._port)]
        if route["metadata"].get("annotations", {}).get("haproxy.router.openshift.io/disable_cookies") != "true":
            lines.append("  cookie route insert indirect nocache httponly")
        weights = {}
        for backend in (route["spec"]["to"], *route["spec"].get("alternateBackends", [])):
            addresses = self._ready_addresses(backend["name"])
            weights |= {(backend["name"], each): backend.get("weight", 100) / len(addresses) for each in addresses}
        for (service, address), weight in sorted(weights.items()):
            name = hashlib.sha256(f"{service} {address}".encode()).hexdigest()[:16]
            scaled = weight and max(int(256 * weight / max(weights.values())), 1)
            lines.append(f"  server {name} 127.0.0.1:{self._relay_port(address)} cookie {name} weight {int(scaled)}")
        return "\n".join([*lines, ""])

    def _ready_addresses(self, service: str) -> list[str]:
        slices = self._app.api.list("EndpointSlice", self._app.namespace, {"kubernetes.io/service-name": service})
        endpoints = [endpoint for item in slices for endpoint in item.get("endpoints") or []]
        return [endpoint["addresses"][0] for endpoint in endpoints if endpoint["conditions"].get("ready")]

    def _relay_port(self, address: str) -> int:
        if address not in self._relays:
            self._relays[address] = self._stack.enter_context(Relay(self._app.sandbox, ("127.0.0.1", 0), address))
        return self._relays[address].server_address[1]
