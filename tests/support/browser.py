"""Open a page in headless Chromium. Inside the sandbox there is no network for it to reach."""

from __future__ import annotations

import dataclasses
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)


@dataclasses.dataclass
class Page:
    dom: str
    console: list[str]


def open_page(path: Path, screenshot: Path, size: tuple[int, int] = (1080, 1300)) -> Page:
    program = os.environ.get("PD_CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        raise FileNotFoundError("Chromium is not on PATH: install it, or set PD_CHROMIUM to its path")
    with tempfile.TemporaryDirectory(prefix="pd-chromium-", ignore_cleanup_errors=True) as profile:
        command = [program, *QUIET, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        command += ["--enable-logging=stderr", "--hide-scrollbars", f"--window-size={size[0]},{size[1]}"]
        command += [f"--screenshot={screenshot}", "--dump-dom", path.as_uri()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode:
        raise RuntimeError(f"Chromium ended with {done.returncode}:\n{done.stderr}")
    return Page(done.stdout, [line for line in done.stderr.splitlines() if ":CONSOLE" in line])
