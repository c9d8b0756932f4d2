"""What happens within a pause: the reaction to a failing sample, and the calls when nothing happens."""

from __future__ import annotations

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from statistics import median

from tests.benchmark.rig import Table, await_rest, fresh_app
from tests.sandbox import Sandbox
from tests.support.app import App, ended
from tests.support.fault_proxy import FaultProxy
from tests.support.operations import await_pause

GOOD_SAMPLES = 2
PAUSE = 60
EDGE = 2  # the seconds in which a pause lists and begins to watch, or records its step


class FailingProbe(BaseHTTPRequestHandler):
    """Answers well at first, then with 500. Its server keeps the time of each answer."""

    def do_GET(self) -> None:
        self.server.answered.append(time.time())
        self.send_response_only(200 if len(self.server.answered) <= GOOD_SAMPLES else 500)
        self.end_headers()


def reaction(app: App) -> float:
    with HTTPServer(("127.0.0.1", 0), FailingProbe) as probe, FaultProxy(app.sandbox) as proxy:
        probe.answered = []
        threading.Thread(target=probe.serve_forever, daemon=True).start()
        check = {"name": "probe", "http": {"url": f"http://127.0.0.1:{probe.server_port}/"}, "interval": 1}
        run = app.play("release", image="shop:v2", steps=[50], pause=60, checks=[check], kubeconfig=proxy.kubeconfig)
        probe.shutdown()
    if ended(run, "aborted")["reason"] != "check_failed":
        raise SystemExit(f"The release ended for another reason than its check:\n{run.output}")
    await_rest(app, "shop:v1", 10)
    failed = probe.answered[GOOD_SAMPLES]
    accepted = [call.time for call in proxy.writes if "/httproutes/" in call.path and call.status == 200]
    return min(moment for moment in accepted if moment > failed) - failed


def measure_reaction(sandbox: Sandbox, runs: int) -> Table:
    with fresh_app(sandbox) as app:
        app.install_web()
        seconds = [reaction(app) for _run in range(runs)]
    rows = [("failing sample to the route's patch", f"{median(seconds):.3f}", f"{max(seconds):.3f}")]
    return Table(("", "Median, s", "Worst, s"), rows, {"under 0.25 s": max(seconds) < 0.25})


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
