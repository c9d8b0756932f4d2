"""What the new pods cannot start without. Their ConfigMaps and Secrets are judged with the configuration."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .._cluster.access import Forbidden, unless_forbidden
from .._model import ports
from .._model.documents import Json, dig
from .._model.findings import Finding, unchecked
from .._model.kinds import SERVICE_ACCOUNT, Ref
from .._workloads.claims import claims_of
from .context import Context


def findings(context: Context) -> Iterator[Finding]:
    """What admission asks for, such as a PriorityClass, is found by the dry run of a pod."""
    record, namespace = context.record, context.ref.namespace
    if record.canary is None or not record.scope.replicas:
        return
    known = _named_by(record.stable, namespace)
    for ref in (ref for ref in _named_by(record.canary, namespace) if ref not in (*known, *record.provisions)):
        item = unless_forbidden(partial(context.cluster.get, ref))
        if isinstance(item, Forbidden):
            yield unchecked(f"whether {ref} exists", "get", ref.kind)
        elif item is None or "deletionTimestamp" in item["metadata"]:
            state = "is being deleted" if item else "does not exist"
            yield Finding(f"The new pods need {ref}, which {state}. Create it first.", word="prerequisite")
    yield from _probes(record.canary)


def _named_by(template: Json, namespace: str) -> list[Ref]:
    account = dig(template, "spec", "serviceAccountName") or "default"
    accounts = [] if account == "default" else [Ref(SERVICE_ACCOUNT, namespace, account)]
    return [*accounts, *claims_of(template, namespace)]


def _probes(template: Json) -> Iterator[Finding]:
    """The kubelet looks for a probe's port only in the probe's own container."""
    for container in ports.serving_containers(template):
        names = {port.get("name") for port in container.get("ports") or []}
        for name in sorted(port for port in ports.probed(container) - names if isinstance(port, str)):
            yield Finding(
                f"A probe of container {container['name']} uses the port {name}, which that container does not "
                "declare. Correct the name, or give the number."
            )
