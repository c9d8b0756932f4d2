"""Fixtures for tests that run on the real node: `python -m tests.real_node run -- pytest tests/node`."""

from __future__ import annotations

import socket
from collections.abc import Iterator

import pytest

from tests.real_node.settings import NODE_NAME
from tests.sandbox import Sandbox
from tests.sandbox.processes import SandboxError
from tests.support.api import Api
from tests.support.app import SAFE_SETTLE, App, temporary_namespace
from tests.support.waiting import wait_for


@pytest.fixture(name="sandbox", scope="session")
def attached_node() -> Sandbox:
    if socket.gethostname() != NODE_NAME:
        raise SandboxError("this is not the real node: use `make test-node`")
    return Sandbox.attach()


@pytest.fixture(name="api", scope="session")
def administrator_api(sandbox: Sandbox) -> Api:
    return sandbox.api


@pytest.fixture(name="namespace")
def fresh_namespace(api: Api) -> Iterator[str]:
    with temporary_namespace(api) as name:
        wait_for(lambda: api.get("ServiceAccount", name, "default"), what="the ServiceAccount that pods need")
        yield name
    for kind in ("Job", "Pod"):
        api.delete_all(kind, name)


@pytest.fixture(name="app")
def empty_app(sandbox: Sandbox, namespace: str) -> App:
    app = App(sandbox, namespace)
    app.variables.update(settle=SAFE_SETTLE, wait_timeout=120)
    return app
