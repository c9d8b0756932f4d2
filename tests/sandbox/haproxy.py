"""python -m tests.sandbox.haproxy: unpack Debian's HAProxy under .cache. Nothing is installed on the machine."""

from __future__ import annotations

import tempfile
from pathlib import Path

from tests.real_node.install import Debian
from tests.sandbox.processes import ROOT

FOLDER = ROOT / ".cache/haproxy"
PROGRAM = FOLDER / "usr/sbin/haproxy"
ENVIRONMENT = {"LD_LIBRARY_PATH": str(FOLDER / "usr/lib/x86_64-linux-gnu")}
PACKAGES = ["haproxy", "liblua5.3-0", "libopentracing-c-wrapper0", "libopentracing1"]

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as downloads:
        Debian(Path(downloads)).unpack(PACKAGES, FOLDER)
