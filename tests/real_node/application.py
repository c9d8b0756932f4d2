"""The program in every container. The words of its image tag and of an annotation say how it behaves.

The image holds only this file and a bare Python. http.server is not used, as importing it would slow every start.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import signal
import socketserver
import time
from pathlib import Path

PORT = 8080
READINESS_PATH = "/ready"
CONFIG = Path("/config")  # a ConfigMap or Secret
SCRATCH = Path("/scratch")  # an emptyDir, which outlasts a restart
BEHAVIOUR = Path("/pod/behaviour")  # the annotation, through the downward API
TICK_SECONDS = 0.1


def parse_words(text: str) -> dict[str, float]:
    """`v2-crash-slow20` gives {"v": 2, "crash": 0, "slow": 20}."""
    return {name: float(number or 0) for name, number in re.findall(r"([a-z]+)(\d+(?:\.\d+)?)?", text)}


def read_words() -> dict[str, float]:
    annotation = BEHAVIOUR.read_text("utf-8") if BEHAVIOUR.exists() else ""
    return parse_words(f"{os.environ['TAG']} {annotation}")


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128
    timeout = TICK_SECONDS

    def __init__(self) -> None:
        super().__init__(("", PORT), Connection)
        self.words = read_words()
        self.connections: set[Connection] = set()
        self.terminated = False
        self.ready_since = float("inf")
        self._hits = itertools.count()
        self._started = time.monotonic()

    def answer(self, path: str) -> tuple[str, dict]:
        if path == READINESS_PATH:
            if "unready" in self.words or time.monotonic() < self._started + self.words.get("start", 0):
                return "503 Service Unavailable", {}
            self.ready_since = min(self.ready_since, time.monotonic())
            return "200 OK", {}
        time.sleep(self.words.get("slow", 0) / 1000)
        errors = self.words.get("errors", 0)
        failing = next(self._hits) * errors % 100 + errors >= 100
        if "trace" in self.words:
            print(f'Traceback (most recent call last):\n  File "shop.py", line 7\nKeyError: {path!r}', flush=True)
        identity = {
            "pod": os.environ["HOSTNAME"],
            "version": os.environ["TAG"].partition("-")[0],
            "config": {file.name: file.read_text("utf-8") for file in CONFIG.glob("[!.]*")},
        }
        return "500 Internal Server Error" if failing else "200 OK", identity

    def drain(self, seconds: float) -> None:
        """Take no more connections, and let each open one have its last request."""
        self.server_close()
        deadline = time.monotonic() + seconds
        while self.connections and time.monotonic() < deadline:
            time.sleep(TICK_SECONDS)


class Connection(socketserver.StreamRequestHandler):
    """HTTP/1.1 with keep-alive, for requests with no body."""

    server: Server

    def handle(self) -> None:
        self.server.connections.add(self)
        try:
            while self._answer_one():
                pass
        except ConnectionError:
            pass
        finally:
            self.server.connections.discard(self)

    def _answer_one(self) -> bool:
        """Return whether the connection stays open."""
        head = list(itertools.takewhile(bytes.strip, self.rfile))
        if not head:
            return False
        status, content = self.server.answer(head[0].split()[1].decode())
        last = self.server.terminated or b"connection: close\r\n" in map(bytes.lower, head)
        body = json.dumps(content)
        headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        headers += f"Connection: {'close' if last else 'keep-alive'}\r\n"
        self.wfile.write(f"HTTP/1.1 {status}\r\n{headers}\r\n{body}".encode())
        return not last


def end(code: int, last_words: str) -> None:
    print(last_words, flush=True)
    os._exit(code)  # sys.exit can segfault while a thread still serves a connection


def end_if_told(words: dict[str, float], ready_for: float) -> None:
    if "exit" in words:
        end(int(words["exit"]), f"exiting with {words['exit']:.0f}, as told")
    if "crashonce" in words and not (SCRATCH / "crashed").exists():
        (SCRATCH / "crashed").touch()
        end(1, "crashing once, as told")
    if "crash" in words or ready_for >= words.get("crashafter", float("inf")):
        end(1, "crashing, as told")


def fill_if_told(words: dict[str, float]) -> None:
    ballast = Path("/tmp/ballast")
    if "fill" in words and not ballast.exists():
        ballast.write_bytes(b"x" * int(words["fill"] * 2**20))


def main() -> None:
    end_if_told(read_words(), ready_for=-1)
    server = Server()
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "terminated", "deaf" not in server.words))
    while not server.terminated:
        server.handle_request()
        server.words = read_words()
        end_if_told(server.words, time.monotonic() - server.ready_since)
        fill_if_told(server.words)
    server.drain(server.words.get("drain", 0))


if __name__ == "__main__":
    main()
