"""Load from every sort of client that a real node makes possible."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator

from tests.sandbox import Sandbox
from tests.support.app import App
from tests.support.load import Load, Reply, wait_until_routed
from tests.support.waiting import wait_for

RATE = 15  # requests a second, from each sort of client
CONNECTION_HEADERS = {"kept alive": "keep-alive", "new connections": "close"}


@dataclasses.dataclass
class Traffic:
    loads: dict[str, Load]

    @property
    def failed(self) -> dict[str, list[Reply]]:
        return {client: load.failed for client, load in self.loads.items() if load.failed}

    @property
    def answers(self) -> list[Reply]:
        return [reply for load in self.loads.values() for reply in load.answers]

    @property
    def versions(self) -> set[str]:
        return {reply.version for reply in self.answers if reply.version}

    def await_only(self, version: str) -> None:
        """Wait until every client has had a second's worth of new answers, all from this version."""
        earlier = {client: load.total for client, load in self.loads.items()}

        def reached() -> bool:
            latest = [load.answers[earlier[client] :][-RATE:] for client, load in self.loads.items()]
            return all([reply.version for reply in replies] == [version] * RATE for replies in latest)

        wait_for(reached, 60, f"every client to be answered by {version} alone")


@contextlib.contextmanager
def traffic(app: App, cluster_ip: bool = False) -> Iterator[Traffic]:
    """Send through Traefik and, if asked, to the Service's ClusterIP, on new connections and on ones kept alive."""
    doors = {"Traefik": app.sandbox, **({"ClusterIP": through_cluster_ip(app)} if cluster_ip else {})}
    for door in doors.values():
        wait_until_routed(door, app.host)
    with contextlib.ExitStack() as stack:
        loads = {
            f"{name}, {manner}": stack.enter_context(Load(door, app.host, RATE, {"Connection": header}))
            for name, door in doors.items()
            for manner, header in CONNECTION_HEADERS.items()
        }
        yield Traffic(loads)


def through_cluster_ip(app: App) -> Sandbox:
    """For `Load` and `sample`, which send to the sandbox's router."""
    return dataclasses.replace(app.sandbox, traefik_url=f"http://{app.get('Service')['spec']['clusterIP']}")
