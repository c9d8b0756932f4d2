"""A read-only OCI registry that makes an image of the test application for any name and tag."""

from __future__ import annotations

import hashlib
import io
import json
import tarfile
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.real_node import application
from tests.real_node.settings import LAYER, REGISTRY

MEDIA_TYPE = "application/vnd.oci.image.{}"


class Registry(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self) -> None:
        host, port = REGISTRY.split(":")
        super().__init__((host, int(port)), Handler)
        self.blobs: dict[str, tuple[str, bytes]] = {}
        self._first_pulls: dict[tuple[str, str], float] = {}
        self._layers = [self._store("layer.v1.tar", data) for data in (LAYER.read_bytes(), _application_layer())]

    def resolve(self, name: str, tag: str) -> str | None:
        """The digest of the image's manifest, unless its tag says that it cannot be pulled."""
        words = application.parse_words(tag)
        waited = time.monotonic() - self._first_pulls.setdefault((name, tag), time.monotonic())
        if "nopull" in words or waited < words.get("pullafter", 0):
            return None
        command = ["sleep", "infinity"] if name == "pause" else ["python3.11", "-I", "-S", "/application.py"]
        configuration = {
            "architecture": "amd64",
            "os": "linux",
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in self._layers]},
            "config": {"Env": ["PATH=/bin:/usr/bin", f"TAG={tag}"], "Cmd": command},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MEDIA_TYPE.format("manifest.v1+json"),
            "config": self._store("config.v1+json", json.dumps(configuration).encode()),
            "layers": self._layers,
        }
        return self._store("manifest.v1+json", json.dumps(manifest).encode())["digest"]

    def _store(self, kind: str, data: bytes) -> dict:
        digest, media_type = f"sha256:{hashlib.sha256(data).hexdigest()}", MEDIA_TYPE.format(kind)
        self.blobs[digest] = media_type, data
        return {"mediaType": media_type, "digest": digest, "size": len(data)}


class Handler(BaseHTTPRequestHandler):
    """Serves /v2/NAME/manifests/TAG, /v2/NAME/manifests/DIGEST and /v2/NAME/blobs/DIGEST."""

    server: Registry

    def do_HEAD(self) -> None:
        self._send_head()

    def do_GET(self) -> None:
        self.wfile.write(self._send_head())

    def _send_head(self) -> bytes:
        name, _kind, reference = self.path.partition("?")[0].split("/")[-3:]
        digest = reference if ":" in reference else self.server.resolve(name, reference)
        if digest not in self.server.blobs:
            self.send_error(HTTPStatus.NOT_FOUND)
            return b""
        media_type, data = self.server.blobs[digest]
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Docker-Content-Digest", digest)
        self.end_headers()
        return data


def _application_layer() -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as layer:
        layer.add(Path(application.__file__), "application.py")
    return content.getvalue()


if __name__ == "__main__":
    Registry().serve_forever()
