"""install.py FOLDER: install from conda-forge the packages on standard input, one a line. `#` starts a comment."""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_packages(prefix: Path, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    lines = (line.partition("#")[0].strip() for line in sys.stdin)
    asyncio.run(install_packages(Path(sys.argv[1]).resolve(), list(filter(None, lines))))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
