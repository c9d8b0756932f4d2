"""An application that is released by pin, and what its Services select."""

from __future__ import annotations

from tests.support import workloads
from tests.support.waiting import wait_for
from tests.support.workloads import install

OWN_SELECTOR = {"app": "web"}


def install_pinned(app, kind: str, *others, **keywords):
    app.variables["isolation"] = "pin"
    return install(app, kind, *others, routed=True, **{"replicas": 2, **keywords})


def selector(app, name: str = "web") -> dict:
    return app.get("Service", name)["spec"]["selector"]


def selected(app, name: str = "web") -> set[str]:
    """The images of the pods that a Service selects."""
    pods = [pod for pod in app.pods() if selector(app, name).items() <= pod["metadata"]["labels"].items()]
    return {pod["spec"]["containers"][0]["image"] for pod in pods}


def restart_and_empty_the_pin(app) -> None:
    workloads.restart(app)
    wait_for(lambda: not selected(app))
    app.await_rolled_out()
