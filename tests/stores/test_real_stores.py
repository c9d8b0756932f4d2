"""The providers against the real programs. It is run by hand: docs/sandbox.md says how."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import urllib3

from tests.sandbox.processes import Processes, answers, free_port
from tests.support.stores import rfc3339, sample
from tests.support.waiting import wait_for

DEBIAN = Path(os.environ.get("PD_DEBIAN", "/"))  # where its packages are installed or unpacked
PYTHON = "/usr/bin/python3"
SERVE_GRAPHITE = """
import sys, django
from wsgiref.simple_server import make_server
django.setup()
from django.core.wsgi import get_wsgi_application
make_server("127.0.0.1", int(sys.argv[1]), get_wsgi_application()).serve_forever()
"""


@pytest.fixture(name="start")
def programs(tmp_path):
    processes = Processes(tmp_path)

    def start(command: list, port: int, ready: str, env: dict | None = None) -> str:
        processes.start("store", command, env)
        processes.wait_until("store", lambda: answers(f"http://127.0.0.1:{port}{ready}"))
        return f"http://127.0.0.1:{port}"

    yield start
    processes.stop()


def post(url: str, body: object) -> None:
    text = body if isinstance(body, str) else json.dumps(body)
    reply = urllib3.request("POST", url, body=text, headers={"Content-Type": "application/json"}, timeout=60)
    assert reply.status < 300, reply.data


def told(provider: dict, query: object, **keys: object) -> tuple[str, float | None]:
    """For a step that began five minutes ago."""
    measurement = sample(provider, query, age=300, **keys)
    print(measurement)
    return measurement.verdict, measurement.value


def test_victoria_metrics(start, tmp_path):
    port, now = free_port(), time.time()
    command = [
        DEBIAN / "usr/bin/victoria-metrics",
        f"-httpListenAddr=127.0.0.1:{port}",
        f"-storageDataPath={tmp_path}/d",
    ]
    provider = {"url": start(command, port, "/health"), "delay": "30s"}
    values = {age: 90 if age > 330 else 7 if age == 150 else 1 for age in range(600, 0, -10)}
    lines = [f'errors{{pod="web-canary-1"}} {value} {(now - age) * 1000:.0f}' for age, value in values.items()]
    post(f"{provider['url']}/api/v1/import/prometheus", "\n".join(lines))
    wait_for(lambda: answers(f"{provider['url']}/internal/force_flush") and told(provider, "errors") == ("pass", 1))
    assert told(provider, 'max_over_time(errors{pod=~"${canary_pods}"}[${window}s])') == ("fail", 7)
    assert told(provider, {"query": "errors", "step": "10s"}) == ("fail", 7)
    assert told(provider, {"query": "errors", "step": "10s"}, window="60s") == ("pass", 1)
    assert told(provider, "absent_metric") == told(provider, "sum(") == ("no_data", None)


def test_alertmanager(start, tmp_path):
    port, now = free_port(), time.time()
    (tmp_path / "config").write_text(json.dumps({"route": {"receiver": "none"}, "receivers": [{"name": "none"}]}))
    command = [DEBIAN / "usr/bin/prometheus-alertmanager", f"--web.listen-address=127.0.0.1:{port}"]
    command += [f"--config.file={tmp_path}/config", f"--storage.path={tmp_path}", "--cluster.listen-address="]
    provider = {"type": "alertmanager", "url": start(command, port, "/-/ready")}
    query = 'namespace="${namespace}", severity=~"page|a, b"'
    assert told(provider, query) == ("pass", 0)
    silence = {
        "matchers": [{"name": "alertname", "value": "Known", "isRegex": False}],
        "createdBy": "a",
        "comment": "a",
    }
    post(f"{provider['url']}/api/v2/silences", {**silence, "startsAt": rfc3339(now), "endsAt": rfc3339(now + 600)})
    for name, namespace, age in (("New", "shop", 9), ("Old", "shop", 900), ("Known", "shop", 9), ("New", "other", 9)):
        labels = {"alertname": name, "namespace": namespace, "severity": "page"}
        post(f"{provider['url']}/api/v2/alerts", [{"labels": labels, "startsAt": rfc3339(now - age)}])
    assert told(provider, query, max=0) == ("fail", 1)
    assert told(provider, {"query": query, "older": True}) == ("pass", 2)
    assert told(provider, 'a=~"("') == ("fail", None)


def test_graphite(start, tmp_path):
    port, now = free_port(), int(time.time())
    env = {
        "PYTHONPATH": f"{tmp_path}:{DEBIAN}/usr/lib/python3/dist-packages",
        "DJANGO_SETTINGS_MODULE": "graphite.settings",
    }
    env["GRAPHITE_SETTINGS_MODULE"] = "own_settings"
    folders = dict.fromkeys(("STORAGE_DIR", "WHISPER_DIR", "LOG_DIR", "CONF_DIR", "STATIC_ROOT"), str(tmp_path))
    settings = {**folders, "SECRET_KEY": "test", "CARBONLINK_HOSTS": [], "TAGDB": None, "TIME_ZONE": "Asia/Tokyo"}
    (tmp_path / "own_settings.py").write_text("\n".join(f"{name} = {value!r}" for name, value in settings.items()))
    for name, points in {"a": {600: 90, 200: 2, 100: 4}, "b": {100: 7}, "gaps": {600: 1}}.items():
        updates = [f"{now - age}:{value}" for age, value in points.items()]
        for tool, arguments in (("whisper-create", ["10s:1d"]), ("whisper-update", updates)):
            subprocess.run(
                [PYTHON, DEBIAN / "usr/bin" / tool, tmp_path / f"{name}.wsp", *arguments], env=env, check=True
            )
    provider = {
        "type": "graphite",
        "url": start([PYTHON, "-c", SERVE_GRAPHITE, str(port)], port, "/render?format=json", env),
    }
    assert told(provider, "a") == ("pass", 4)
    assert told(provider, {"query": "target=scale(a, 1)", "aggregator": "sum"}) == ("fail", 6)
    assert told(provider, "target=sumSeries(\n  a,\n  scale(a, 0)\n)\n") == ("pass", 4)
    assert told(provider, "{a,b}") == ("fail", 7)
    assert told(provider, "gaps") == told(provider, "absent") == told(provider, "{a,gaps}") == ("no_data", None)


@pytest.fixture(name="folder")
def folder_for_any_user():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.chmod(name, 0o777)
        yield Path(name)


def test_opensearch(folder, start):
    port, now, home = free_port(), time.time(), Path(os.environ["PD_OPENSEARCH"])
    for file in (home / "libexec/opensearch/config").glob("*.*"):
        if file.suffix != ".keystore":  # the JVM's own logs would go into the installation
            (folder / file.name).write_text(re.sub(r"(?m)^.*logs/.*$", "", file.read_text()))
    (home / "libexec/opensearch/plugins").mkdir(exist_ok=True)  # the package lacks it, and its user may not make it
    settings = {"http.port": port, "transport.port": free_port(), "network.host": "127.0.0.1", "node.name": "test"}
    settings |= {"discovery.type": "single-node", "path.data": folder / "data", "path.logs": folder / "log"}
    settings["cluster.routing.allocation.disk.threshold_enabled"] = "false"
    command = [home / "bin/opensearch", *(f"-E{name}={value}" for name, value in settings.items())]
    env = {
        "PATH": os.defpath,
        "OPENSEARCH_JAVA_HOME": str(home / "lib/jvm"),
        "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m",
    }
    env["OPENSEARCH_PATH_CONF"] = str(folder)
    if os.getuid() == 0:  # it must not run as root
        command = ["/usr/bin/setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep", *command]
    provider = {"type": "opensearch", "index": "logs-*", "url": start(command, port, "/_cluster/health", env)}
    for age, level, pod, took in ((600, "error", 1, 90), (99, "error", 1, 2), (98, "error", 2, 8), (97, "info", 1, 4)):
        line = {"@timestamp": rfc3339(now - age), "level": level, "pod": f"web-canary-{pod}", "ms": took}
        post(f"{provider['url']}/logs-1/_doc?refresh=true", line)
    mean = {"avg": {"field": "ms"}}
    assert told(provider, "level:error AND pod.keyword:/${canary_pods}/", max=0) == ("fail", 1)
    assert told(provider, "level:fatal") == ("pass", 0)
    assert told(provider, {"query": {"term": {"level": "error"}}, "aggregation": mean}) == ("pass", 5)
    assert told(provider, {"aggregation": {"percentiles": {"field": "ms", "percents": [50, 100]}}}) == ("fail", 8)
    assert told(provider, {"query": "level:fatal", "aggregation": {"sum": {"field": "ms"}}}) == ("no_data", None)
    assert told(provider, {"aggregation": {"sum": {"field": "ms"}}}) == ("fail", 14)
    assert told(provider, {"aggregation": {"sum": {"field": "misspelt"}}}) == ("no_data", None)
    assert told(provider, {"time_field": "misspelt"}) == ("no_data", None)
    assert told(provider, {"index": "lgos-*"}) == told(provider, "level:(") == ("fail", None)
