"""install.py FOLDER [PACKAGE...]: install these packages from conda-forge, or else the sandbox's programs."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

PACKAGES = [
    "etcd 3.4.*",
    "kubernetes-client 1.34.*",
    "kubernetes-helm 4.2.*",
    "kubernetes-server 1.34.*",
    "prometheus 2.34.*",
    "traefik 3.7.*",
]


async def install_programs(prefix: Path, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install_programs(Path(sys.argv[1]).resolve(), sys.argv[2:] or PACKAGES))
