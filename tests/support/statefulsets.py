"""A StatefulSet as the application `web`."""

from __future__ import annotations

from tests.support import workloads

PARALLEL = {"podManagementPolicy": "Parallel"}


def install(app, *others, **keywords):
    return workloads.install(app, "statefulset", *others, **{"spec": PARALLEL, **keywords})


def partition(app) -> int:
    return app.get("StatefulSet")["spec"]["updateStrategy"]["rollingUpdate"]["partition"]
