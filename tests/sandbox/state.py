"""What a test needs to know to reach a running cluster or sandbox."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path

from tests.sandbox import certificates
from tests.sandbox.processes import SandboxError
from tests.support.api import Api

STATE_VARIABLE = "PD_SANDBOX"


@dataclasses.dataclass
class ClusterAccess:
    """An API server's address and its administrator's credentials. Certificates and keys are paths."""

    server: str
    token: str = dataclasses.field(repr=False)
    kubeconfig: str
    ca_cert: str
    client_ca: str
    client_ca_key: str
    log_dir: str

    @functools.cached_property
    def api(self) -> Api:
        return Api(self.server, self.token, self.ca_cert)

    def client_certificate(self, directory: Path, user: str, groups: Sequence[str] = ()) -> tuple[str, str]:
        """Write a certificate and key that the API server accepts as `user`, and return their paths."""
        return certificates.issue(self.client_ca, self.client_ca_key, directory, user, groups)

    def access_fields(self) -> dict[str, str]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(ClusterAccess)}


@dataclasses.dataclass
class Sandbox(ClusterAccess):
    """A cluster with Traefik and Prometheus beside it."""

    traefik_url: str
    traefik_api_url: str
    traefik_tls_port: int
    socks_port: int  # the node's, which leads to the pods
    prometheus_url: str
    upstream_crds: bool

    @classmethod
    def attach(cls) -> Sandbox:
        """The sandbox that this process was started in."""
        path = Path(os.environ.get(STATE_VARIABLE, ""))
        if not path.is_file():
            raise SandboxError(
                f"no sandbox is running ({STATE_VARIABLE} names no file): "
                "use `make test` or `.venv/bin/python -m tests.sandbox run -- COMMAND`"
            )
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(dataclasses.asdict(self), indent=2), encoding="utf-8")
