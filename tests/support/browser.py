"""Open a page in the headless Firefox that `make setup` installs, and drive it by its own protocol, Marionette."""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import json
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.sandbox.processes import ROOT, die_with_parent, terminate_tree
from tests.support.waiting import wait_for

PREFIX = ROOT / ".cache/browser"
TIMEOUT = 120
PREFERENCES = {
    "marionette.port": 0,  # any free one, which it writes into the profile
    "devtools.console.stdout.content": True,
    "devtools.console.stdout.chrome": False,
    "network.dns.disabled": True,  # so none of Firefox's own services is reached
    "network.trr.mode": 5,
    "dom.ipc.processPrelaunch.enabled": False,
}
# What the browser itself says of a page: script errors, blocked content, and markup or styles that it cannot read.
COMPLAINTS = """
    return Services.console.getMessageArray()
        .filter(entry => entry instanceof Ci.nsIScriptError && entry.sourceName.startsWith(arguments[0]))
        .map(entry => entry.errorMessage);
"""


@dataclasses.dataclass
class Page:
    dom: str
    console: list[str]


def open_page(path: Path, screenshot: Path, width: int = 1080) -> Page:
    """The screenshot is of the whole page."""
    with tempfile.TemporaryDirectory(prefix="pd-firefox-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        with _firefox(Path(folder), log) as port, socket.create_connection(("127.0.0.1", port), TIMEOUT) as link:
            browser = _Marionette(link)
            browser.call("WebDriver:NewSession")
            browser.call("WebDriver:SetWindowRect", width=width, height=720)
            browser.call("WebDriver:Navigate", url=path.as_uri())
            dom = browser.call("WebDriver:GetPageSource")["value"]
            screenshot.write_bytes(base64.b64decode(browser.call("WebDriver:TakeScreenshot")["value"]))
            browser.call("Marionette:SetContext", value="chrome")
            complaints = browser.call("WebDriver:ExecuteScript", script=COMPLAINTS, args=[path.as_uri()])["value"]
        printed = [line for line in log.read_text("utf-8").splitlines() if line.startswith("console.")]
    return Page(dom, printed + complaints)


@contextlib.contextmanager
def _firefox(profile: Path, log: Path) -> Iterator[int]:
    """Yield Marionette's port."""
    program = PREFIX / "bin/FirefoxApp/firefox"
    if not program.exists():
        raise FileNotFoundError(f"{program} is missing: run `make setup`")
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines), encoding="utf-8")
    environment = {
        "HOME": str(profile),
        "LD_LIBRARY_PATH": str(PREFIX / "lib"),
        "FONTCONFIG_PATH": str(PREFIX / "etc/fonts"),
        "MOZ_CRASHREPORTER_DISABLE": "1",
        "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1",  # it ends itself rather than leave loopback
    }
    command = [program, "--headless", "--marionette", "--remote-allow-system-access", "--profile", profile]
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, preexec_fn=die_with_parent
        )
    port_file = profile / "MarionetteActivePort"

    def port() -> str | None:
        if process.poll() is not None:
            raise RuntimeError(f"Firefox ended with {process.returncode}:\n{log.read_text('utf-8')}")
        return port_file.read_text("ascii") if port_file.exists() else None

    try:
        yield int(wait_for(port, TIMEOUT, "Firefox to start"))
    finally:
        terminate_tree(process)


class _Marionette:
    """Each message is its length, a colon, and JSON."""

    def __init__(self, link: socket.socket) -> None:
        self._link, self._replies = link, link.makefile("rb")
        self._receive()  # its greeting

    def call(self, command: str, **parameters: object) -> Any:
        message = json.dumps([0, 0, command, parameters]).encode()
        self._link.sendall(b"%d:%b" % (len(message), message))
        _type, _number, error, result = self._receive()
        if error:
            raise RuntimeError(f"{command}: {error['message']}")
        return result

    def _receive(self) -> Any:
        length = b""
        while (byte := self._replies.read(1)).isdigit():
            length += byte
        if not length:
            raise ConnectionError("Firefox closed the connection")
        return json.loads(self._replies.read(int(length)))
