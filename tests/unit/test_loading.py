"""How Ansible loads the collection's code."""

from __future__ import annotations

import os
import subprocess
import sys

from tests.sandbox.processes import ROOT

PROBE = """
import importlib
from ansible.plugins.loader import init_plugin_loader

init_plugin_loader()
for name in ("module_utils._model.marks", "plugin_utils._run", "module_utils._model"):
    module = importlib.import_module(f"ansible_collections.progressive.delivery.plugins.{name}")
    print(type(module.__loader__).__name__)
"""


def test_private_files_get_the_loader_that_keeps_bytecode_and_packages_stay_with_ansible():
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".cache"), "PYTHONPATH": ""}
    probe = subprocess.run([sys.executable, "-c", PROBE], env=environment, capture_output=True, text=True, check=True)
    assert probe.stdout.split() == ["SourceFileLoader", "SourceFileLoader", "_AnsibleCollectionLoader"]
