"""What the node needs of the machine."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess

from tests.real_node import cgroups
from tests.real_node.isolation import COVERED_FOLDERS, UNSHARE
from tests.sandbox.processes import ROOT

TOOLS = ("apt-get", "chroot", "dpkg-deb", "ip", "mount", "nsenter", "unshare")


def obstacle() -> str | None:
    """Why this machine cannot run the node, if it cannot."""
    if os.geteuid() != 0:
        return "it needs root"
    if not cgroups.has_version_1():
        return "it needs cgroup v1, and this machine has cgroup v2"
    if not all(os.access(hierarchy.own_group, os.W_OK) for hierarchy in cgroups.hierarchies()):
        return "it needs to make cgroups, and /sys/fs/cgroup is not writable"
    if (platform.freedesktop_os_release().get("VERSION_CODENAME"), platform.machine()) != ("bookworm", "x86_64"):
        return "it needs Debian 12 on x86-64, whose packages it unpacks"
    if any(ROOT.is_relative_to(folder) for folder in COVERED_FOLDERS):
        return f"it hides {', '.join(COVERED_FOLDERS)}, so the checkout must be elsewhere"
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        return f"it needs {', '.join(missing)} on PATH"
    if subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode != 0:
        return "it needs to make namespaces, which is not permitted here"
    return None
