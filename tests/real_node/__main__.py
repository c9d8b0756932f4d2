"""Run commands in a one-node cluster with a real kubelet. See docs/sandbox.md."""

from __future__ import annotations

import argparse
import re
import signal
import sys

from tests.real_node import host
from tests.real_node.install import install
from tests.real_node.node import Node
from tests.real_node.settings import VERSION, VERSION_VARIABLE
from tests.sandbox.processes import SandboxError

UNSUPPORTED = 77  # what test harnesses take for "skipped"
KEPT = "up"


def check() -> int:
    print("The real node can run here.")
    return 0


def run(command: list[str]) -> int:
    install()
    with Node.start() as node:
        return node.run(command)


def up() -> int:
    if Node.find(KEPT):
        raise SandboxError("a node of this checkout is up already: use `enter`, or end its `up` first")
    install()
    with Node.start(KEPT):
        print("The node is up until this process ends. Use `python -m tests.real_node enter -- COMMAND`.", flush=True)
        signal.pause()
    return 0


def enter(command: list[str]) -> int:
    if not (node := Node.find(KEPT)):
        raise SandboxError("no node of this checkout is up: start one with `python -m tests.real_node up`")
    return node.run(command)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.real_node", description=__doc__)
    actions = parser.add_subparsers(required=True)
    actions.add_parser("check", help="say whether this machine can run a node").set_defaults(action=check)
    actions.add_parser("up", help="keep a node up until this process ends").set_defaults(action=up)
    for action, description in ((run, "run a command in a new node"), (enter, "run a command in the node that is up")):
        subparser = actions.add_parser(action.__name__, help=description)
        subparser.add_argument("command", nargs="+")
        subparser.set_defaults(action=action)
    return parser.parse_args()


def main() -> int:
    arguments = vars(parse_arguments())
    if not re.fullmatch(r"1\.\d+", VERSION):
        sys.exit(f"real node: {VERSION_VARIABLE} is {VERSION!r}, and must be a minor version such as 1.34")
    if obstacle := host.obstacle():
        sys.stderr.write(f"The real node cannot run here: {obstacle}.\n")
        return UNSUPPORTED
    # Leave through the `with` and `finally` blocks, which wait for the cleaning up.
    for fatal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(fatal, lambda number, frame: sys.exit(128 + number))
    try:
        return arguments.pop("action")(**arguments)
    except SandboxError as error:
        sys.stderr.write(f"real node: {error}\n")
        return 1


if __name__ == "__main__":
    sys.exit(main())
