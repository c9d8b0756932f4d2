"""The node's version, addresses and folders."""

from __future__ import annotations

import os

from tests.sandbox.processes import ROOT

VERSION_VARIABLE = "PD_KUBERNETES"
VERSION = os.environ.get(VERSION_VARIABLE) or "1.34"

# These exist only in the node's own network namespace.
NODE_NAME = "node-0"
NODE_ADDRESS = "10.244.0.1"
POD_RANGE = "10.244.0.0/24"
SERVICE_RANGE = "10.96.0.0/16"
BRIDGE = "pods"
REGISTRY = "127.0.0.1:5000"

CACHE = ROOT / ".cache/real-node"
KUBERNETES = CACHE / f"kubernetes-{VERSION}/bin"
RUNTIME = CACHE / "runtime"
LAYER = CACHE / "image/layer.tar"
NODES = CACHE / "nodes"  # a folder for each node that runs
SEARCH_PATH = [str(folder) for folder in (KUBERNETES, RUNTIME / "bin", RUNTIME / "usr/bin", RUNTIME / "usr/sbin")]
