"""Fixtures for tests that run inside the sandbox."""

from __future__ import annotations

import secrets
from collections.abc import Iterator

import pytest

from tests.sandbox import Sandbox
from tests.support import manifests
from tests.support.api import Api
from tests.support.app import App

KINDS_THAT_TRAEFIK_READS = ("HTTPRoute", "GRPCRoute", "Ingress", "IngressRoute", "TraefikService")


@pytest.fixture(name="sandbox", scope="session")
def attached_sandbox() -> Sandbox:
    return Sandbox.attach()


@pytest.fixture(name="api", scope="session")
def administrator_api(sandbox: Sandbox) -> Api:
    return sandbox.api


@pytest.fixture(name="namespace")
def fresh_namespace(api: Api) -> Iterator[str]:
    name = f"test-{secrets.token_hex(4)}"
    api.create(manifests.namespace(name))
    yield name
    # A namespace takes seconds to go. Its routes go now, so that Traefik stays quick for the other tests.
    for kind in KINDS_THAT_TRAEFIK_READS:
        for route in api.list(kind, name):
            api.delete(kind, name, route["metadata"]["name"])
    api.delete("Namespace", None, name)


@pytest.fixture(name="app")
def empty_app(sandbox: Sandbox, namespace: str) -> App:
    return App(sandbox, namespace)
