"""The life of one pod, from pulling its image to finishing its deletion."""

from __future__ import annotations

import asyncio
import contextlib
import re

from tests.sandbox.node import status
from tests.sandbox.node.application import Application
from tests.sandbox.node.behaviour import Behaviour, image_of
from tests.sandbox.node.client import Client, in_background, pod_path
from tests.sandbox.node.configuration import MissingConfiguration, mounted_part, read_configuration

RETRY_SECONDS = 1


class SimulatedPod:
    def __init__(self, client: Client, manifest: dict, address: str) -> None:
        self.manifest = manifest
        self.address = address
        self.application: Application | None = None  # None while the container is not running
        self._client = client
        self._status = status.PodStatus(address)
        self._status_lock = asyncio.Lock()
        self._started_at: str | None = None
        self._finished = False
        self._goal: object = None
        self._task: asyncio.Task | None = None

    def reconcile(self) -> None:
        """Follow `manifest`: start again whenever it asks for another life than the one under way."""
        if self.application:
            self.application.follow(self.manifest)
        behaviour = Behaviour.of(self.manifest)
        deleted = "deletionTimestamp" in self.manifest["metadata"]
        goal = "deletion" if deleted else (image_of(self.manifest), behaviour.without_answers())
        if goal != self._goal and (deleted or not self._finished):
            self.freeze()
            self._goal = goal
            self._task = in_background(self._terminate() if deleted else self._live(behaviour))

    def freeze(self) -> None:
        """Write nothing more until the next `reconcile`."""
        self._goal = None
        if self._task:
            self._task.cancel()

    def stop_application(self) -> None:
        if self.application:
            self.application.stop()
            self.application = None

    async def _live(self, behaviour: Behaviour) -> None:
        if self.application and self.application.image != image_of(self.manifest):  # an update in place
            self.stop_application()
            self._status.last_state = status.terminated(0, self._started_at)
            self._status.restarts += 1
        if behaviour.nopull:
            await self._fail_to_pull()
        elif self.manifest["spec"]["restartPolicy"] == "Always":
            await self._serve(behaviour)
        else:
            await self._run_to_completion(behaviour)

    async def _fail_to_pull(self) -> None:
        self.stop_application()
        image = image_of(self.manifest)
        cause = f'failed to pull and unpack image "{image}": failed to resolve reference "{image}": not found'
        await self._report(status.waiting("ErrImagePull", f"rpc error: code = NotFound desc = {cause}"))
        await asyncio.sleep(RETRY_SECONDS)
        await self._report(status.waiting("ImagePullBackOff", f'Back-off pulling image "{image}": {cause}'))

    async def _serve(self, behaviour: Behaviour) -> None:
        if behaviour.crash and self.application:
            await self._crash()
        while True:
            await self._start_container(behaviour)
            if not (behaviour.crash or (behaviour.crashonce and not self._status.restarts)):
                if not behaviour.unready:
                    await self._report(status.running(self._started_at), ready=True)
                if behaviour.evictafter is not None:
                    await asyncio.sleep(behaviour.evictafter)
                    await self._evict()
                    return
                if behaviour.crashafter is None:
                    await self._refresh_mounts(behaviour.sync)
                    return
                await asyncio.sleep(behaviour.crashafter)
            await self._crash()

    async def _refresh_mounts(self, period: float) -> None:
        mounted = {**self.manifest, "spec": mounted_part(self.manifest["spec"])}
        while True:
            await asyncio.sleep(period)
            with contextlib.suppress(MissingConfiguration):  # the files stay as they are
                self.application.configuration.update(await read_configuration(self._client, mounted))

    async def _evict(self) -> None:
        event = status.eviction_event(self.manifest)
        await self._client.call("POST", f"/api/v1/namespaces/{event['metadata']['namespace']}/events", event)
        await self._finish(exit_code=137, **status.EVICTED)

    async def _run_to_completion(self, behaviour: Behaviour) -> None:
        await self._start_container(behaviour)
        while behaviour.crash and self.manifest["spec"]["restartPolicy"] == "OnFailure":
            await self._crash()
            await self._start_container(behaviour)
        if not behaviour.unready:
            await self._finish(exit_code=1 if behaviour.crash else int(behaviour.exit))

    async def _start_container(self, behaviour: Behaviour) -> None:
        while not self.application:
            try:
                self.application = Application(self.manifest, await read_configuration(self._client, self.manifest))
                self._started_at = status.timestamp()
            except MissingConfiguration as missing:
                await self._report(status.waiting("CreateContainerConfigError", str(missing)))
                await asyncio.sleep(RETRY_SECONDS)
        await asyncio.gather(self._report(status.running(self._started_at)), asyncio.sleep(behaviour.start))

    async def _crash(self) -> None:
        self.stop_application()
        ended, (terminated, waiting) = status.terminated(1, self._started_at), status.back_off(self._status.restarts)
        try:
            await self._report(ended)
            await asyncio.sleep(terminated)
            if waiting:
                self._status.last_state = ended
                await self._report(status.crash_loop(self.manifest, terminated + waiting))
                await asyncio.sleep(waiting)
        finally:  # a new behaviour cuts the back-off short
            self._status.last_state = ended
            self._status.restarts += 1

    async def _finish(self, exit_code: int, **why: str) -> None:
        self.stop_application()
        self._finished = True
        state = status.terminated(exit_code, self._started_at or status.timestamp())
        await self._report(state, phase="Failed" if exit_code else "Succeeded", **why)

    async def _terminate(self) -> None:
        if self.application and (seconds := _drain_seconds(self.manifest)):
            await asyncio.sleep(seconds)
        self.stop_application()
        # A Job keeps its finalizer on a pod until the pod has a final phase.
        if self.manifest["metadata"].get("finalizers") and not self._finished:
            await self._finish(exit_code=143)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.manifest["metadata"]["uid"]}}
        # Shielded, because its own effect cancels this task, and a cancelled call loses its connection.
        await asyncio.shield(in_background(self._client.call("DELETE", pod_path(self.manifest), options)))

    async def _report(self, state: dict, ready: bool = False, phase: str | None = None, **why: str) -> None:
        phase = phase or ("Running" if self._started_at else "Pending")
        report = self._status.build(self.manifest, phase, state, ready) | why
        # Shielded and locked, so that a cancelled life's last report cannot overtake the next life's first.
        await asyncio.shield(in_background(self._write_in_order(report)))

    async def _write_in_order(self, report: dict) -> None:
        async with self._status_lock:
            await self._client.patch_pod_status(self.manifest, report)


def _drain_seconds(pod: dict) -> float:
    """How long the first container's preStop hook sleeps, in either of its spellings, or it ignores SIGTERM."""
    if Behaviour.of(pod).deaf:
        return pod["metadata"].get("deletionGracePeriodSeconds", 0)
    hook = pod["spec"]["containers"][0].get("lifecycle", {}).get("preStop", {})
    command = re.search(r"sleep (\d+(\.\d+)?)", " ".join(hook.get("exec", {}).get("command", [])))
    seconds = float(command[1]) if command else hook.get("sleep", {}).get("seconds", 0)
    return min(seconds, pod["metadata"].get("deletionGracePeriodSeconds", 0))
