"""The scheduler and the kubelet. Pods behave as the sandbox's do, by the words of their image and annotation."""

from __future__ import annotations

import contextlib
import ipaddress
import math
from collections.abc import Generator

from tests.sandbox.node import status
from tests.sandbox.node.behaviour import Behaviour, image_of
from tests.sandbox.node.configuration import MissingConfiguration, _decoded_data, _references, mounted_part
from tests.support.memory.controllers.workload import has_finished
from tests.support.memory.patches import merge
from tests.support.memory.store import Store, is_terminating, labels_of

RETRY_SECONDS = 1
CONFIGURATION_KINDS = {"configmap": "ConfigMap", "secret": "Secret"}

Life = Generator[float, None, None]  # yields the seconds until it goes on


def _rest() -> Life:
    yield math.inf


def nodes_for(store: Store, pod: dict) -> list[str]:
    wanted = pod["spec"].get("nodeSelector", {}).items()
    return [node["metadata"]["name"] for node in store.list("Node") if wanted <= labels_of(node).items()]


def run_scheduler(store: Store) -> None:
    for pod in store.list("Pod"):
        if "nodeName" in pod["spec"]:
            continue
        if nodes := nodes_for(store, pod):
            store.put(merge(pod, {"spec": {"nodeName": nodes[store.version % len(nodes)]}}))
        else:
            message = "no node matched the Pod's node affinity/selector."
            condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
            store.put({**pod, "status": {"phase": "Pending", "conditions": [condition]}})


class Kubelet:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._addresses = ipaddress.ip_network("10.128.0.0/9").hosts()
        self._pods: dict[str, RunningPod] = {}

    @property
    def is_due(self) -> bool:
        return any(pod.due <= self._store.clock.monotonic() for pod in self._pods.values())

    def run(self, store: Store) -> None:
        bound = {pod["metadata"]["uid"]: pod for pod in store.list("Pod") if "nodeName" in pod["spec"]}
        self._pods = {uid: self._pods.get(uid) or RunningPod(store, str(next(self._addresses))) for uid in bound}
        for uid, manifest in bound.items():
            self._pods[uid].follow(manifest)

    def ask(self, manifest: dict) -> dict | None:
        """What the pod would answer to a request, if its container runs."""
        pod = self._pods.get(manifest["metadata"]["uid"])
        if pod is None or pod.configuration is None:
            return None
        return {"pod": manifest["metadata"]["name"], "image": image_of(manifest), "config": pod.configuration}


class RunningPod:
    def __init__(self, store: Store, address: str) -> None:
        self.due = math.inf
        self.configuration: dict[str, str] | None = None  # as the container read it, while that runs
        self._store = store
        self._status = status.PodStatus(address)
        self._manifest: dict = {}
        self._started_at: str | None = None
        self._goal: object = None
        self._life: Life = _rest()

    def follow(self, manifest: dict) -> None:
        """Start again whenever the manifest asks for another life than the one under way."""
        now = self._store.clock.monotonic()
        if manifest is not self._manifest:
            self._manifest, behaviour = manifest, Behaviour.of(manifest).without_answers()
            goal = "deletion" if is_terminating(manifest) else "rest" if has_finished(manifest) else behaviour
            if goal != self._goal:
                self._life.close()
                lives = {"deletion": self._terminate(), "rest": _rest()}
                self._goal, self._life, self.due = goal, lives.get(goal) or self._live(behaviour), now
        if self.due <= now:
            self.due = now + next(self._life, math.inf)

    def _live(self, behaviour: Behaviour) -> Life:
        if behaviour.nopull:
            yield from self._fail_to_pull()
            return
        if behaviour.crash and self.configuration is not None:
            yield from self._crash()
        while True:
            yield from self._start_container()
            yield behaviour.start
            if not (behaviour.crash or (behaviour.crashonce and not self._status.restarts)):
                self._report(status.running(self._started_at), ready=not behaviour.unready)
                if behaviour.evictafter is not None:
                    yield behaviour.evictafter
                    self._evict()
                    return
                if behaviour.crashafter is None:
                    yield from self._refresh_mounts(behaviour.sync)
                yield behaviour.crashafter
            yield from self._crash()

    def _refresh_mounts(self, period: float) -> Life:
        while True:
            yield period
            with contextlib.suppress(MissingConfiguration):  # the files stay as they are
                self.configuration |= self._read_configuration(mounted_part(self._manifest["spec"]))

    def _evict(self) -> None:
        self.configuration = None
        self._store.add(status.eviction_event(self._manifest))
        self._report(status.terminated(137, self._started_at), phase="Failed", **status.EVICTED)

    def _fail_to_pull(self) -> Life:
        image, self.configuration = image_of(self._manifest), None
        self._report(status.waiting("ErrImagePull", f'failed to pull and unpack image "{image}": not found'))
        yield RETRY_SECONDS
        self._report(status.waiting("ImagePullBackOff", f'Back-off pulling image "{image}"'))

    def _start_container(self) -> Life:
        while self.configuration is None:
            try:
                self.configuration, self._started_at = (
                    self._read_configuration(self._manifest["spec"]),
                    status.timestamp(),
                )
            except MissingConfiguration as missing:
                self._report(status.waiting("CreateContainerConfigError", str(missing)))
                yield RETRY_SECONDS
        self._report(status.running(self._started_at))

    def _crash(self) -> Life:
        self.configuration, ended = None, status.terminated(1, self._started_at)
        terminated, waiting = status.back_off(self._status.restarts)
        try:
            self._report(ended)
            yield terminated
            if waiting:
                self._status.last_state = ended
                self._report(status.crash_loop(self._manifest, terminated + waiting))
                yield waiting
        finally:  # a new behaviour cuts the back-off short
            self._status.last_state = ended
            self._status.restarts += 1

    def _terminate(self) -> Life:
        hook = self._manifest["spec"]["containers"][0].get("lifecycle", {}).get("preStop", {})
        drain = math.inf if Behaviour.of(self._manifest).deaf else hook.get("sleep", {}).get("seconds", 0)
        yield min(
            drain if self.configuration is not None else 0, self._manifest["spec"]["terminationGracePeriodSeconds"]
        )
        self._store.remove(self._manifest)

    def _read_configuration(self, spec: dict) -> dict[str, str]:
        configuration = {}
        for kind, reference in _references(spec):
            name = reference.get("name") or reference["secretName"]
            source = self._store.get(CONFIGURATION_KINDS[kind], self._manifest["metadata"]["namespace"], name)
            if source is None and not reference.get("optional"):
                raise MissingConfiguration(f'{kind} "{name}" not found')
            configuration |= _decoded_data(source) if source else {}
        return configuration

    def _report(self, state: dict, ready: bool = False, **more: str) -> None:
        phase = more.get("phase") or ("Running" if self._started_at else "Pending")
        report = self._status.build(self._manifest, phase, state, ready) | more
        report["conditions"] = [merge({}, condition) for condition in report["conditions"]]  # without the nulls
        self._manifest = self._store.put({**self._manifest, "status": report})
