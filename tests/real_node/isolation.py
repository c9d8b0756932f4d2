"""Furnish the node's namespaces, so that its programs can neither change the machine nor reach beyond it."""

from __future__ import annotations

import os
import socket
import subprocess
from pathlib import Path

from tests.real_node import cgroups
from tests.real_node.settings import BRIDGE, NODE_ADDRESS, NODE_NAME, SERVICE_RANGE
from tests.sandbox.processes import SandboxError

UNSHARE = [
    *("unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"),
    *("--fork", "--kill-child", "--mount-proc", "--propagation=private"),
]
# The kubelet, containerd and the network plugins write to fixed paths in these.
COVERED_FOLDERS = ("/run", "/var/lib", "/var/log")
# The kubelet sets these for the whole machine, and exits if it cannot. It is shown files that hold them already.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def isolate(directory: Path) -> None:
    if os.getpid() != 1:
        raise SandboxError("only process 1 of new namespaces may do this: use `python -m tests.real_node`")
    socket.sethostname(NODE_NAME)
    _cover_folders(directory)
    _protect_sysctls(directory)
    _mount_own_sysfs()
    _cover_file(directory, "/etc/hosts", f"127.0.0.1 localhost {NODE_NAME}")
    _cover_file(directory, "/etc/resolv.conf", "nameserver 127.0.0.1")
    _mount("--bind", "/dev/null", "/dev/kmsg")
    # Volumes need this. The mounts were made private first, so they are shared only with the node's containers.
    _mount("--make-rshared", "/")
    _create_bridge()


def _cover_folders(directory: Path) -> None:
    for folder in COVERED_FOLDERS:
        cover = directory / Path(folder).name
        cover.mkdir()
        _mount("--bind", cover, folder)


def _cover_file(directory: Path, path: str, text: str) -> None:
    cover = directory / Path(path).name
    cover.write_text(f"{text}\n", encoding="ascii")
    _mount("--bind", cover, path)


def _protect_sysctls(directory: Path) -> None:
    _mount("--bind", "--read-only", "/proc/sys", "/proc/sys")
    # These belong to the network namespace.
    _mount("--bind", "/proc/sys/net", "/proc/sys/net")
    _mount("--options=remount,bind,rw", "/proc/sys/net")
    for name, value in KUBELET_SYSCTLS.items():
        _cover_file(directory, f"/proc/sys/{name}", str(value))


def _mount_own_sysfs() -> None:
    """It shows the node's own links, and the node's cgroups as the roots."""
    _run("umount", "--no-mtab", "--lazy", "/sys")
    _mount("--types=sysfs", "--read-only", "sysfs", "/sys")
    _mount("--types=tmpfs", "tmpfs", cgroups.MOUNT_POINT)
    for hierarchy in cgroups.hierarchies():
        hierarchy.mount_point.mkdir()
        options = hierarchy.controllers.replace("name=", "none,name=")
        _mount("--types=cgroup", f"--options={options}", "cgroup", hierarchy.mount_point)


def _create_bridge() -> None:
    """It joins the node to its pods. There is no other link, and no default route."""
    _run("ip", "link", "set", "lo", "up")
    # Left to itself, a bridge changes its MAC address as pods come and go.
    _run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:01", "up", "type", "bridge")
    _run("ip", "address", "add", f"{NODE_ADDRESS}/24", "dev", BRIDGE)
    _run("ip", "route", "add", SERVICE_RANGE, "dev", BRIDGE)
    for name in ("ipv4/ip_forward", "bridge/bridge-nf-call-iptables"):
        Path("/proc/sys/net", name).write_text("1", encoding="ascii")


def _mount(*arguments: str | Path) -> None:
    _run("mount", "--no-mtab", *arguments)


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SandboxError(f"`{' '.join(map(str, command))}` failed: {done.stderr.strip()}")
