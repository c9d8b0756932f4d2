"""What happens within a pause: the reaction to a failing sample, and the calls when nothing happens."""

from __future__ import annotations

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import median

from tests.benchmark.line import FAR, Line
from tests.benchmark.rig import Table, await_rest, fresh_app
from tests.sandbox import Sandbox
from tests.support.app import App, ended
from tests.support.fault_proxy import FaultProxy
from tests.support.operations import await_pause
from tests.support.waiting import wait_for

GOOD_SAMPLES = 2
PAUSE = 30
EDGE = 2  # the seconds in which a pause lists and begins to watch, or records its step


class FailingProbe(BaseHTTPRequestHandler):
    """Answers well at first, then with 500. Its server keeps the time of each answer."""

    def do_GET(self) -> None:
        self.server.answered.append(time.time())
        if len(self.server.answered) > GOOD_SAMPLES:
            self.server.failing.set()
        self.send_response_only(500 if self.server.failing.is_set() else 200)
        self.end_headers()


def await_reaction(app: App, probe: HTTPServer) -> float:
    """Until the API server shows the route with no share for the canary, which errs against the product."""

    def canary_has_a_share() -> bool:
        backends = app.get("HTTPRoute")["spec"]["rules"][0]["backendRefs"]
        return any(backend["name"] == "web-canary" and backend["weight"] for backend in backends)

    wait_for(lambda: len(probe.answered) >= GOOD_SAMPLES, what="the good samples")
    if not (canary_has_a_share() and probe.failing.wait(PAUSE)):
        raise SystemExit("The canary had no share to lose, or its check took no failing sample.")
    while canary_has_a_share() and time.time() < probe.answered[GOOD_SAMPLES] + PAUSE:
        time.sleep(0.005)
    return time.time() - probe.answered[GOOD_SAMPLES]


def reaction(app: App, kubeconfig: str) -> float:
    with HTTPServer(("127.0.0.1", 0), FailingProbe) as probe:
        probe.answered, probe.failing = [], threading.Event()
        threading.Thread(target=probe.serve_forever, daemon=True).start()
        check = {"name": "probe", "http": {"url": f"http://127.0.0.1:{probe.server_port}/"}, "interval": 1}
        running = app.start("release", image="shop:v2", steps=[50], pause=PAUSE, checks=[check], kubeconfig=kubeconfig)
        seconds, run = await_reaction(app, probe), running.wait()
        probe.shutdown()
    if ended(run, "aborted")["reason"] != "check_failed":
        raise SystemExit(f"The release ended for another reason than its check:\n{run.output}")
    await_rest(app, "shop:v1", 10)
    return seconds


def measure_reaction(sandbox: Sandbox, runs: int) -> Table:
    with fresh_app(sandbox) as app, Line(sandbox, FAR) as line:
        app.install_web()
        ways = {"0 ms": sandbox.kubeconfig, "50 ms": line.kubeconfig}
        found = {place: [reaction(app, kubeconfig) for _run in range(runs)] for place, kubeconfig in ways.items()}
    rows = [(place, f"{median(seconds):.3f}", f"{max(seconds):.3f}") for place, seconds in found.items()]
    goals = {f"under 0.25 s at {place}": max(seconds) < 0.25 for place, seconds in found.items()}
    return Table(("Round trip", "Median, s", "Worst, s"), rows, goals)


def measure_calls(sandbox: Sandbox, _runs: int) -> Table:
    """Through the playbook, since a module that is called alone writes no heartbeat."""
    with fresh_app(sandbox) as app, FaultProxy(sandbox) as proxy:
        steps = [{"weight": 50, "pause": PAUSE}]
        running = app.install_web().start(
            "release", image="shop:v2", steps=steps, until_step=1, kubeconfig=proxy.kubeconfig
        )
        await_pause(app)
        began = time.time()
        ended(running.wait(), "waiting")
    calls = sum(EDGE < call.time - began < PAUSE - EDGE for call in proxy.calls)
    goals = {"no more than one call in 5 s once it is watching": calls <= (PAUSE - 2 * EDGE) / 5}
    return Table(("Pause, s", f"Calls, but for its first and last {EDGE} s"), [(PAUSE, calls)], goals)
