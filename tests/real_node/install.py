"""Put the node's programs and its one image under .cache. Debian's packages are unpacked, never installed."""

from __future__ import annotations

import fcntl
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.real_node.settings import CACHE, KUBERNETES, LAYER, RUNTIME, VERSION
from tests.sandbox.processes import ROOT, SandboxError

CONDA_PACKAGES = [f"kubernetes-server {VERSION}.*", f"kubernetes-client {VERSION}.*", "coredns"]
RUNTIME_PACKAGES = [
    *("containerd", "containernetworking-plugins", "runc"),
    *("nftables", "libedit2", "libjansson4", "libnftables1", "libnftnl11"),
]
IMAGE_PACKAGES = [
    *("python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib"),
    *("busybox-static", "libc6", "libexpat1", "zlib1g"),
]
# With lists of its own and no hooks, apt leaves the machine's state alone.
APT_SETTINGS = """
Dir::State::Lists "{folder}/lists";
Dir::Cache "{folder}";
APT::Sandbox::User "root";
#clear APT::Update;
APT::Update::Error-Mode "any";
"""


def install() -> None:
    """Do whatever is not yet done."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "install.lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as downloads:
        fcntl.flock(lock, fcntl.LOCK_EX)
        debian = Debian(Path(downloads))
        _provide(KUBERNETES.parent, CONDA_PACKAGES, _install_kubernetes)
        _provide(RUNTIME, RUNTIME_PACKAGES, lambda: _install_runtime(debian))
        _provide(LAYER.parent, IMAGE_PACKAGES, lambda: _build_layer(debian))


class Debian:
    """Debian's packages, from the machine's own sources."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings = folder / "apt.conf"

    def unpack(self, packages: list[str], target: Path) -> None:
        apt = ["apt-get", f"--config-file={self._settings}"]
        if not self._settings.exists():
            self._settings.write_text(APT_SETTINGS.format(folder=self._folder), encoding="utf-8")
            (self._folder / "lists").mkdir()
            _run(*apt, "update")
        _run(*apt, "download", *packages, cwd=self._folder)
        for archive in self._folder.glob("*.deb"):
            _run("dpkg-deb", "--extract", archive, target)
            archive.unlink()


def _provide(folder: Path, packages: list[str], fill: Callable[[], None]) -> None:
    receipt, wanted = folder / ".installed", "\n".join(packages)
    if receipt.exists() and receipt.read_text(encoding="utf-8") == wanted:
        return
    sys.stderr.write(f"real node: installing {folder.relative_to(ROOT)}\n")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    fill()
    receipt.write_text(wanted, encoding="utf-8")


def _install_kubernetes() -> None:
    installer = (ROOT / ".cache/installer/bin/python", ROOT / "tests/sandbox/install.py")
    _run(*installer, KUBERNETES.parent, given="\n".join(CONDA_PACKAGES))


def _install_runtime(debian: Debian) -> None:
    debian.unpack(RUNTIME_PACKAGES, RUNTIME)
    libraries, program = (shlex.quote(str(RUNTIME / path)) for path in ("usr/lib/x86_64-linux-gnu", "usr/sbin/nft"))
    wrapper = RUNTIME / "bin/nft"
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {program} "$@"\n', encoding="utf-8")
    wrapper.chmod(0o755)


def _build_layer(debian: Debian) -> None:
    """Python and busybox. The registry adds the application."""
    files = LAYER.parent / "files"
    debian.unpack(IMAGE_PACKAGES, files)
    for unused in ("usr/share", "usr/lib/x86_64-linux-gnu/gconv"):
        shutil.rmtree(files / unused)
    (files / "tmp").mkdir()
    _run("chroot", files, "/bin/busybox", "--install", "-s", "/bin")
    # Compile now what the application imports, or every pod would.
    _run("chroot", files, "/usr/bin/python3.11", "-I", "-c", "import json, pathlib, signal, socketserver")
    with tarfile.open(LAYER, "w") as layer:
        layer.add(files, ".")
    shutil.rmtree(files)


def _run(*command: str | Path, cwd: Path = ROOT, given: str = "") -> None:
    done = subprocess.run(
        command, cwd=cwd, input=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode != 0:
        output = "\n".join(done.stdout.splitlines()[-10:])
        raise SandboxError(f"`{' '.join(map(str, command))}` failed:\n{output}")
