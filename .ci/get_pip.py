"""Does the job of the get-pip.py that ansible-test would download, so that a package index is all it needs."""

from __future__ import annotations

import ensurepip
import subprocess
import sys
import sysconfig
from pathlib import Path

# Debian and Fedora keep the wheel outside the standard library.
folders = [Path(ensurepip.__file__).parent / "_bundled", Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or ".")]
wheel = next(wheel for folder in folders for wheel in folder.glob("pip-*.whl"))
pins = [argument for argument in sys.argv[1:] if "==" in argument]
sys.exit(subprocess.call([sys.executable, str(wheel / "pip"), "install", "--quiet", "--no-compile", *pins]))
