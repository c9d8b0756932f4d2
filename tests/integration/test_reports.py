"""The reports and the status table of real releases."""

from __future__ import annotations

import html
import re

from tests.support import manifests
from tests.support.app import ended
from tests.support.browser import open_page
from tests.support.mock_server import MockServer, in_turn, vector


def test_the_page_opens_with_no_request_and_no_console_error_and_markup_stays_text(app, tmp_path):
    app.install_web(replicas=2)
    report = tmp_path / "report.html"
    with MockServer(lambda seen: vector(0.002)) as server, MockServer() as bait:
        name = f'</title></svg><img src="{bait.url}/name">'
        reason = f'<script>console.error("ran")</script><iframe src="{bait.url}/reason"></iframe>'
        variables = {"providers": {"main": {"url": server.url}}, "reason": reason}
        checks = [{"name": name, "prometheus": "up", "max": 0.01, "interval": 0.1}]
        steps = [{"weight": 10, "pause": "approve"}, {"weight": 50, "pause": 60}]
        ended(app.run("release", image="shop:v2", steps=steps, checks=checks, **variables), "waiting")
        server.answer = in_turn(*[vector(0.002)] * 6, vector(0.04))
        failed = app.play("release", approve=1, report=report, **variables)
        page = open_page(report, tmp_path / "report.png")
        assert (page.console, bait.seen) == ([], [])

        # The same markup, let loose, is noticed.
        (tmp_path / "raw.html").write_text(name + reason)
        assert 'console.error: "ran"' in open_page(tmp_path / "raw.html", tmp_path / "raw.png").console
        assert bait.seen
    assert failed.rc == 2
    assert not re.search("<(script|iframe|img)", re.sub(r'aria-label="[^"]*"', "", page.dom))
    text = html.unescape(re.sub("<[^>]*>", " ", page.dom))
    for words in (name, reason, "approved step 1", "0.04 is above the maximum of 0.01", "Traffic to the new version"):
        assert words in text
    assert page.dom.count('<circle class="fail"') == 1
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")


def test_status_prints_a_table_and_writes_markdown(app, tmp_path):
    app.install_web(manifests.deployment(app.namespace, "api", replicas=1), replicas=2)
    ended(app.run("release", workload="api", image="shop:v2", steps=[100]), "promoted")
    waiting = ended(app.run("release", image="shop:v2", steps=[50, 75], pause="approve"), "waiting")
    run = app.play("status", workload=None, report=tmp_path / "summary.md")
    rows = [re.split(r"\s{2,}", line) for line in run.output.splitlines() if re.match("WORKLOAD|deployment/", line)]
    assert rows[0] == ["WORKLOAD", "PHASE", "STEP", "WEIGHT", "STABLE", "NEW", "CHECKS", "SINCE", "ID"]
    assert rows[1][:6] == ["deployment/web", "waiting", "1/2", "50%", "2/2 shop:v1", "1/1 shop:v2"]
    assert rows[1][-1] == waiting["id"]
    assert rows[2][:2] == ["deployment/api", "promoted"]
    assert rows[3] == ["deployment/web: Step 1 awaits approval."]
    headings = re.findall("^## (.*)", (tmp_path / "summary.md").read_text(), re.MULTILINE)
    assert headings == ["deployment/api: promoted", "deployment/web: waiting"]
