"""Fixtures for tests that run inside the sandbox."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from tests.sandbox import Sandbox
from tests.support.api import Api
from tests.support.app import App, temporary_namespace


@pytest.fixture(name="sandbox", scope="session")
def attached_sandbox() -> Sandbox:
    return Sandbox.attach()


@pytest.fixture(name="api", scope="session")
def administrator_api(sandbox: Sandbox) -> Api:
    return sandbox.api


@pytest.fixture(name="namespace")
def fresh_namespace(api: Api) -> Iterator[str]:
    with temporary_namespace(api) as name:
        yield name


@pytest.fixture(name="app")
def empty_app(sandbox: Sandbox, namespace: str) -> App:
    return App(sandbox, namespace)
