"""The node's asynchronous client of the API server."""

from __future__ import annotations

import asyncio
import json
import logging
import ssl
from collections.abc import Callable, Coroutine

import aiohttp

Observer = Callable[[dict, bool], None]  # the object, and whether it is gone
RETRY_SECONDS = 0.5
LONGEST_WATCH_EVENT = 4 * 1024 * 1024

_background_tasks: set[asyncio.Task] = set()


def in_background(work: Coroutine) -> asyncio.Task:
    """asyncio holds its tasks only weakly, so this keeps each until it is done."""
    task = asyncio.ensure_future(work)
    _background_tasks.add(task)
    task.add_done_callback(_background_tasks.discard)
    return task


def pod_path(pod: dict) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


class Client:
    def __init__(self, server: str, token: str, ca_cert: str) -> None:
        self._http = aiohttp.ClientSession(
            server,
            headers={"Authorization": f"Bearer {token}", "User-Agent": "kubelet", "Accept-Encoding": "identity"},
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=ca_cert), limit=24),
            timeout=aiohttp.ClientTimeout(total=None),
            read_bufsize=LONGEST_WATCH_EVENT,
        )

    async def call(self, method: str, path: str, body: dict | None = None) -> dict | None:
        """Return the answer, or None for a refusal, which mostly means that the object has gone meanwhile."""
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        while True:
            try:
                async with self._http.request(method, path, json=body, headers={"Content-Type": content_type}) as reply:
                    text = await reply.text()
                if reply.ok:
                    return json.loads(text)
                if reply.status != 404:
                    logging.warning("%s %s: %s", method, path, text)
                if reply.status < 500 and reply.status != 429:
                    return None
            except aiohttp.ClientError as error:
                logging.warning("%s %s: %r", method, path, error)
            await asyncio.sleep(RETRY_SECONDS)

    async def patch_pod_status(self, pod: dict, status: dict) -> None:
        # The UID protects a StatefulSet's next pod, which has the same name.
        patch = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        await self.call("PATCH", f"{pod_path(pod)}/status", patch)

    async def follow(self, path: str, observer: Observer) -> None:
        """Report every object under `path`, then every change, for ever."""
        known: dict[str, dict] = {}

        def report(item: dict, gone: bool) -> None:
            item["metadata"].pop("managedFields", None)
            if gone:
                known.pop(item["metadata"]["uid"], None)
            else:
                known[item["metadata"]["uid"]] = item
            observer(item, gone)

        while True:
            listing = await self.call("GET", path)
            for uid in known.keys() - {item["metadata"]["uid"] for item in listing["items"]}:
                report(known[uid], True)
            for item in listing["items"]:
                report(item, False)
            await self._watch(path, listing["metadata"]["resourceVersion"], report)

    async def _watch(self, path: str, version: str, observer: Observer) -> None:
        try:
            async with self._http.get(path, params={"watch": "true", "resourceVersion": version}) as reply:
                reply.raise_for_status()
                async for line in reply.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        return
                    observer(event["object"], event["type"] == "DELETED")
        except aiohttp.ClientError as error:
            logging.warning("watch of %s: %r", path, error)
