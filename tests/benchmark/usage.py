"""usage.py FILE COMMAND...: run the command, and save its wall time, CPU time and largest process as JSON.

This is a process of its own because Linux counts a parent's memory into its child's peak.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import resource
import subprocess
import sys
import time

PR_SET_CHILD_SUBREAPER = 36

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)  # so that a process which outlives its parent is counted too
    started = time.monotonic()
    code = subprocess.call(sys.argv[2:])
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    seconds = time.monotonic() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump({"seconds": seconds, "cpu": used.ru_utime + used.ru_stime, "megabytes": used.ru_maxrss / 1000}, file)
    sys.exit(code)
