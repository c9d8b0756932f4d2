"""What the API server fills in, and leaves out, when it stores a built-in kind."""

from __future__ import annotations

import base64
import zlib

from tests.support.memory.store import clone, kind_of

POD = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "securityContext": {},
    "terminationGracePeriodSeconds": 30,
}
CONTAINER = {"resources": {}, "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}
PROBE = {"failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1}
SERVICE = {
    "internalTrafficPolicy": "Cluster",
    "ipFamilies": ["IPv4"],
    "ipFamilyPolicy": "SingleStack",
    "sessionAffinity": "None",
    "type": "ClusterIP",
}


def with_defaults(item: dict) -> dict:
    item = clone(item)
    _drop_empty(item["metadata"], "annotations", "labels", "managedFields")
    if fill_in := BY_KIND.get(kind_of(item)):
        fill_in(item)
    return item


def _fill(node: dict, **defaults: object) -> dict:
    node.update({key: value for key, value in defaults.items() if node.get(key) is None})
    return node


def _drop_empty(node: dict, *keys: str) -> None:
    for key in keys:
        if not node.get(key):
            node.pop(key, None)


def _pod(pod: dict) -> None:
    _drop_empty(pod["metadata"], "annotations", "labels")
    spec = _fill(pod["spec"], **POD)
    _drop_empty(spec, "initContainers", "nodeSelector", "volumes")
    for container in spec["containers"] + spec.get("initContainers", []):
        tag = container["image"].rpartition("/")[2].partition(":")[2]
        _fill(container, **CONTAINER, imagePullPolicy="Always" if tag in ("", "latest") else "IfNotPresent")
        _drop_empty(container, "env", "envFrom", "ports", "volumeMounts")
        for port in container.get("ports", []):
            _fill(port, protocol="TCP")
        for probe in filter(None, map(container.get, ("livenessProbe", "readinessProbe", "startupProbe"))):
            _fill(_fill(probe, **PROBE).get("httpGet", {}), path="/", scheme="HTTP")
    for volume in spec.get("volumes", []):
        for source in filter(None, map(volume.get, ("configMap", "projected", "secret"))):
            _fill(source, defaultMode=0o644)


def _pod_object(item: dict) -> None:
    _pod(_fill(item, status={"phase": "Pending"}))


def _workload(item: dict, **defaults: object) -> dict:
    _pod(item["spec"]["template"])
    _drop_empty(item["spec"], "minReadySeconds", "paused")
    _fill(item, status={})
    return _fill(item["spec"], revisionHistoryLimit=10, **defaults)


def _rolling(strategy: dict, **limits: object) -> None:
    if _fill(strategy, type="RollingUpdate")["type"] == "RollingUpdate":
        _fill(strategy.setdefault("rollingUpdate", {}), **limits)


def _deployment(item: dict) -> None:
    spec = _workload(item, replicas=1, progressDeadlineSeconds=600, strategy={})
    _rolling(spec["strategy"], maxSurge="25%", maxUnavailable="25%")


def _stateful_set(item: dict) -> None:
    claims = {"whenDeleted": "Retain", "whenScaled": "Retain"}
    spec = _workload(item, replicas=1, podManagementPolicy="OrderedReady", persistentVolumeClaimRetentionPolicy=claims)
    _rolling(spec.setdefault("updateStrategy", {}), partition=0)


def _daemon_set(item: dict) -> None:
    _rolling(_workload(item, updateStrategy={})["updateStrategy"], maxSurge=0, maxUnavailable=1)


def _service(item: dict) -> None:
    number = zlib.crc32(item["metadata"]["name"].encode())
    spec = _fill(item["spec"], **SERVICE, clusterIP=f"10.96.{number % 256}.{number // 256 % 256}")
    _fill(spec, clusterIPs=[spec["clusterIP"]])
    _fill(item, status={"loadBalancer": {}})
    for index, port in enumerate(spec.get("ports", [])):
        _fill(port, protocol="TCP", targetPort=port["port"])
        if spec["type"] in ("NodePort", "LoadBalancer"):
            _fill(port, nodePort=30000 + (number + index) % 2768)


def _config_map(item: dict) -> None:
    _drop_empty(item, "binaryData", "data")


def _secret(item: dict) -> None:
    for key, text in item.pop("stringData", {}).items():
        item.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
    _drop_empty(_fill(item, type="Opaque"), "data")


BY_KIND = {
    "ConfigMap": _config_map,
    "Pod": _pod_object,
    "Secret": _secret,
    "Service": _service,
    "apps/DaemonSet": _daemon_set,
    "apps/Deployment": _deployment,
    "apps/ReplicaSet": lambda item: _pod(item["spec"]["template"]),
    "apps/StatefulSet": _stateful_set,
}
