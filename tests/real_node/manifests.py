"""The usual test objects, changed so that a real kubelet can run them."""

from __future__ import annotations

from tests.real_node import application
from tests.real_node.settings import REGISTRY
from tests.support import manifests, workloads
from tests.support.app import BEHAVIOUR


def image(tag: str) -> str:
    return f"{REGISTRY}/shop:{tag}"


def workload(
    ns: str,
    tag: str = "v1",
    spelling: str = "deployment",
    replicas: int = 2,
    drain: int = 0,
    config: str | None = None,
    pod: dict | None = None,
    **container_fields: object,
) -> dict:
    """`drain` is a preStop sleep, in seconds. `config` names a ConfigMap to mount. `pod` goes into the pod spec."""
    item = workloads.manifest(ns, spelling, image=image(tag), replicas=replicas)
    spec = item["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    probe = {"path": application.READINESS_PATH, "port": application.PORT}
    container["readinessProbe"] = {"httpGet": probe, "periodSeconds": 1, "timeoutSeconds": 5}
    if drain:
        # The `sleep` action needs Kubernetes 1.30.
        container["lifecycle"] = {"preStop": {"exec": {"command": ["sleep", str(drain)]}}}
    annotation = {"path": application.BEHAVIOUR.name, "fieldRef": {"fieldPath": f"metadata.annotations['{BEHAVIOUR}']"}}
    volumes = {
        application.BEHAVIOUR.parent: {"downwardAPI": {"items": [annotation]}},
        application.SCRATCH: {"emptyDir": {}},
        **({application.CONFIG: {"configMap": {"name": config}}} if config else {}),
    }
    spec["volumes"] = [{"name": path.name, **source} for path, source in volumes.items()]
    container["volumeMounts"] = [{"name": path.name, "mountPath": str(path)} for path in volumes]
    container.update(container_fields)
    spec.update(pod or {})
    return item


def job(ns: str, tag: str = "v1-exit0", name: str = "task", **container_fields: object) -> dict:
    """A Job that is tried once."""
    pod = {"restartPolicy": "Never", "containers": [{"name": name, "image": image(tag), **container_fields}]}
    return manifests.resource("batch/v1", "Job", ns, name, spec={"backoffLimit": 0, "template": {"spec": pod}})
