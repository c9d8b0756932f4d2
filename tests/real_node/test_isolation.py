"""A node leaves the machine as it was, even when its run is killed. Unlike tests/node, this runs outside of one."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.real_node import cgroups
from tests.real_node.install import install
from tests.real_node.isolation import COVERED_FOLDERS, KUBELET_SYSCTLS
from tests.real_node.manifests import image
from tests.real_node.settings import RUNTIME
from tests.sandbox.processes import ROOT, die_with_parent
from tests.support.waiting import wait_for

SYSCTLS = [*KUBELET_SYSCTLS, "net/ipv4/ip_forward", "net/netfilter/nf_conntrack_max"]
WRITTEN_BY_A_NODE = ("kubelet", "containerd", "cni", "netns", "pods", "containers")
RUN_A_POD = f"""
kubectl --namespace sandbox run web --image {image("v1")} >&2 &&
kubectl --namespace sandbox wait pod/web --for condition=Ready --timeout 120s >&2 &&
echo "$PD_SANDBOX" && sleep 300
"""


def machine() -> dict:
    paths = [Path(folder, name) for folder in COVERED_FOLDERS for name in WRITTEN_BY_A_NODE]
    return {
        "host name": socket.gethostname(),
        "mounts": Path("/proc/self/mountinfo").read_text("utf-8"),
        "sysctls": {name: Path("/proc/sys", name).read_text("ascii") for name in SYSCTLS},
        "links": socket.if_nameindex(),
        "routes": Path("/proc/net/route").read_text("ascii"),
        "rules": subprocess.check_output([RUNTIME / "bin/nft", "--stateless", "list", "ruleset"]),
        "files": [path for path in paths if path.exists()],
        "kubelet's cgroups": [each for each in cgroups.hierarchies() if (each.mount_point / "kubepods").exists()],
    }


def programs(pids: list[str]) -> set[str]:
    """The names of those that still run."""
    names = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            names.add(Path(os.readlink(f"/proc/{pid}/exe")).name)
    return names


def test_nothing_changes_while_a_pod_runs_and_nothing_is_left_after_sigkill():
    install()
    before = machine()
    command = [sys.executable, "-m", "tests.real_node", "run", "--", "sh", "-c", RUN_A_POD]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, preexec_fn=die_with_parent) as run:
        try:
            state_file = run.stdout.readline()
            assert state_file, "no pod became ready"
            directory = Path(state_file).parent
            groups = [Path(group) for group in json.loads((directory / "cgroups.json").read_bytes())]
            pids = [pid for file in groups[0].rglob("cgroup.procs") for pid in file.read_text("ascii").split()]
            assert programs(pids) >= {"kubelet", "containerd", "kube-proxy", "busybox", "python3.11"}
            assert machine() == before
        finally:
            run.kill()
    wait_for(lambda: not directory.exists(), what="the node's folder to be removed")
    assert (programs(pids), [group for group in groups if group.exists()]) == (set(), [])
    assert machine() == before
