"""Measure the collection in the sandbox, and print the tables of docs/performance.md."""

from __future__ import annotations

import argparse
import os
import sys

from tests.benchmark import failover, fleet, group, pauses, rollback, scale, search, speed
from tests.sandbox import Sandbox

PARTS = {
    "speed": speed.measure,
    "reaction": pauses.measure_reaction,
    "failover": failover.measure,
    "rollback": rollback.measure,
    "pause": pauses.measure_calls,
    "fleet": fleet.measure,
    "cpu": fleet.measure_cpu,
    "group": group.measure,
    "scale": scale.measure,  # these come last, because the cluster is slower afterwards
    "search": search.measure,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)} (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="repeats behind each median (default: 3)")
    arguments = parser.parse_args()
    if arguments.runs < 1 or set(arguments.parts) - PARTS.keys():
        parser.error(f"give at least one run, and parts from: {', '.join(PARTS)}")

    sandbox = Sandbox.attach()
    print(f"{len(os.sched_getaffinity(0))} cores; load average {os.getloadavg()[0]:.1f} at the start")
    missed = []
    for name in arguments.parts or PARTS:
        table = PARTS[name](sandbox, arguments.runs)
        print(f"\n## {name}\n\n{table}", flush=True)
        missed += [goal for goal, met in table.goals.items() if not met]
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
