"""Let Python keep bytecode for the private code. Ansible's own loader compiles all of it again in every run."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec

_PRIVATE = (f"{__name__}.module_utils.", f"{__name__}.plugin_utils.")


class _OrdinaryFinder:
    @staticmethod
    def find_spec(fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """None leaves a name to Ansible: packages, and all that is not ours."""
        if not (path and fullname.startswith(_PRIVATE)):
            return None
        source = os.path.join(next(iter(path)), fullname.rpartition(".")[2] + ".py")
        return importlib.util.spec_from_file_location(fullname, source) if os.path.isfile(source) else None


sys.meta_path.insert(0, _OrdinaryFinder)
