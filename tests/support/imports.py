"""Other tools' resources, run with no Ansible as `rollout_resource` would run them."""

from __future__ import annotations

from contextlib import AbstractContextManager
from unittest import mock

import yaml

from ansible_collections.progressive.delivery.plugins.plugin_utils._import.flagger import canary
from ansible_collections.progressive.delivery.plugins.plugin_utils._import.run import options_for_run
from ansible_collections.progressive.delivery.plugins.plugin_utils._import.translate import translate
from tests.support.app import App
from tests.support.direct import DirectRun


def resource(api_version: str, kind: str, spec: dict, name: str = "web", **metadata: object) -> dict:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def argo(strategy: dict, image: str = "shop:v2", **spec: object) -> dict:
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": image}]}}
    workload = {"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    return resource("argoproj.io/v1alpha1", "Rollout", {**workload, "strategy": strategy, **spec})


def analysis_template(*metrics: dict, name: str = "health", **spec: object) -> dict:
    return resource("argoproj.io/v1alpha1", "AnalysisTemplate", {"metrics": list(metrics), **spec}, name)


def flagger(analysis: dict, provider: str | None = "gatewayapi:v1", **spec: object) -> dict:
    service = {"port": 80, "gatewayRefs": [{"name": "gateway", "namespace": "sandbox"}]}
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    given = {"provider": provider, "targetRef": target, "service": service, "analysis": analysis, **spec}
    return resource("flagger.app/v1beta1", "Canary", given)


def metric_template(query: str, name: str = "health", **provider: object) -> dict:
    return resource("flagger.app/v1beta1", "MetricTemplate", {"provider": provider, "query": query}, name)


def kruise(strategy: dict, version: str = "v1beta1", kind: str = "Deployment", **metadata: object) -> dict:
    target = {"workloadRef": {"apiVersion": "apps/v1", "kind": kind, "name": "web"}}
    spec = {**(target if version == "v1beta1" else {"objectRef": target}), "strategy": strategy}
    return resource(f"rollouts.kruise.io/{version}", "Rollout", spec, **metadata)


def quick_ticks() -> AbstractContextManager:
    """Flagger's are at least 10 s long."""
    return mock.patch.object(canary, "_SHORTEST_TICK", 0)


def saved(*documents: dict) -> str:
    return yaml.safe_dump_all(documents, sort_keys=False)


def generated(app: App, source: object, defaults: dict | None = None) -> list[dict]:
    """What `convert` would put in manifests.yml."""
    return translate(source, defaults, app.namespace).manifests


def run_resource(app: App, command: str, source: object, defaults: dict | None = None, **own: object) -> DirectRun:
    """The resource decides what `app.variables` usually do, but for the test's own timings."""
    check_mode = bool(own.pop("check_mode", False))
    given = {"namespace": app.namespace, **own}

    def read(wanted: dict) -> dict:
        return app.modules()("rollout_object", object=wanted)

    options, warnings = options_for_run(source, defaults, given, command, read)
    options["workload"] = options.pop("name")
    timings = {name: app.variables[name] for name in ("settle", "wait_timeout")}
    run = app.run(command, check_mode, **{"pause": None, **options, **timings, **given})
    run.output = "\n".join([*warnings, run.output])
    return run
