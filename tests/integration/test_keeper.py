"""The process that keeps a run's connections from task to task."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import stat
import threading
from pathlib import Path

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._state import presence
from tests.support import fleet
from tests.support.accounts import limited_account
from tests.support.app import ended
from tests.support.fault_proxy import Answer, Call, FaultProxy
from tests.support.waiting import wait_for

RELEASE = {"image": "shop:v2", "steps": [50]}


@pytest.fixture(name="folder")
def ansibles_own_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("a")  # short, as a socket's path must be


def the_keeper(folder: Path) -> tuple[Path, int]:
    """Its socket, and the process that listens there."""
    (address,) = (path for path in folder.glob("*/*") if path.is_socket())
    lines = Path("/proc/net/unix").read_text("utf-8").splitlines()
    ends = {f"socket:[{line.split()[6]}]" for line in lines if line.endswith(str(address))}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"ansible-playbook" in (process / "cmdline").read_bytes() and ends & {
                *map(os.readlink, (process / "fd").iterdir())
            }:
                return address, int(process.name)
    raise AssertionError(f"no process listens at {address}")


def is_the_first_shift(call: Call) -> bool:
    return call.is_write and "/httproutes/" in call.path


def test_it_is_private_and_ends_with_a_killed_playbook_before_another_write(app, folder):
    app.install_web(replicas=2)
    reached, killed = threading.Event(), threading.Event()
    with FaultProxy(app.sandbox) as proxy:
        proxy.after = lambda call: is_the_first_shift(call) and (reached.set() or killed.wait(60))
        running = app.start("release", env={"ANSIBLE_LOCAL_TEMP": str(folder)}, kubeconfig=proxy.kubeconfig, **RELEASE)
        assert reached.wait(120), running.output
        address, pid = the_keeper(folder)
        assert [stat.S_IMODE(path.stat().st_mode) for path in (address, address.parent)] == [0o600, 0o700]
        calls = len(proxy.calls)
        running.kill()
        wait_for(lambda: not presence.name_of(pid), 10, "the keeper to end")
        killed.set()
        running.wait()
        wait_for(app.quiet(), what="the worker to end")
    assert [call for call in proxy.calls[calls:] if call.is_write] == []


def test_a_release_goes_on_when_it_is_killed_under_a_write(app, folder):
    app.install_web(replicas=2)
    killed = []

    def kill_it_once(call: Call) -> None:
        if is_the_first_shift(call) and not killed:
            killed.append(the_keeper(folder)[1])
            os.kill(killed[0], signal.SIGKILL)

    with FaultProxy(app.sandbox) as proxy:
        proxy.after = kill_it_once
        run = app.play("release", env={"ANSIBLE_LOCAL_TEMP": str(folder)}, kubeconfig=proxy.kubeconfig, **RELEASE)
    ended(run, "promoted")
    assert killed
    app.assert_clean("shop:v2")


def test_hosts_with_other_credentials_share_no_connection(app, tmp_path):
    app.install(*fleet.workloads(app.namespace, ["one", "two"]))
    tokens = {"one": app.sandbox.token, "two": limited_account(app.api, app.namespace)}
    with FaultProxy(app.sandbox) as proxy:
        hosts = {}
        for name, token in tokens.items():
            kubeconfig = json.loads(Path(proxy.kubeconfig).read_text("utf-8"))
            kubeconfig["users"][0]["user"]["token"] = token
            hosts[name] = {"rollout_workload": name, "rollout_kubeconfig": kubeconfig}
        run = app.play("release", fleet.write_inventory(tmp_path, hosts), hosts="shop", workload=None, **RELEASE)
    assert [release["phase"] for release in run.releases] == ["promoted"] * 2, run.output
    for name, token in tokens.items():
        used = {call.headers["Authorization"] for call in proxy.calls if f"/{name}" in call.path}
        assert used == {f"Bearer {token}"}


def test_tasks_share_connections_and_an_event_that_fails_in_the_background_is_written_again(app):
    app.install_web(replicas=2)
    seen, connections = set(), set()

    def fail_each_event_once(call: Call) -> Answer | None:
        if not call.is_watch:
            connections.add(threading.current_thread())  # the proxy has one for each
        if call.is_write and call.path.endswith("/events") and call.body not in seen:
            seen.add(call.body)
            return Answer(503)
        return None

    with FaultProxy(app.sandbox) as proxy:
        proxy.before = fail_each_event_once
        result = ended(app.play("release", kubeconfig=proxy.kubeconfig, **RELEASE), "promoted")
    events = [event for event in app.api.list("Event", app.namespace) if event["reason"].startswith("Rollout")]
    assert len(events) == len(result["history"])
    assert len(connections) < 45  # the widest burst of reads. Its 12 tasks would open over 100 by themselves.
