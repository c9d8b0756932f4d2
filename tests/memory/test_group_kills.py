"""A group's run is killed at each of its writes, and whatever runs next ends all the members alike."""

from __future__ import annotations

import itertools
import random

import pytest

from tests.support import groups
from tests.support.groups import images, records, tags
from tests.support.memory.app import MemoryApp
from tests.support.memory.cluster import MemoryCluster
from tests.support.sweep import MOMENTS, Guillotine, Point

MEMBERS = ("web", "db")
# With about how many writes each makes. The last two come after a release that waits, and one that is promoted.
RUNS = {"release": 95, "abort": 30, "rollback": 70}
RECOVERIES = [("release", None), ("abort", None), ("release", "sts/db"), ("abort", "sts/db"), ("promote_full", "web")]


def survives(command: str, moment: str, write: int, recovery: tuple[str, str | None]) -> bool:
    """False if the run makes fewer writes."""
    with MemoryCluster().connected() as cluster:
        app = groups.install(MemoryApp(cluster), *MEMBERS)
        app.variables.update(image=images(*MEMBERS), steps=[50])
        if command != "release":
            app.run("release", until_step=1 if command == "abort" else None)
        with app.intercept() as calls:
            guillotine = Guillotine(calls, Point(command, moment, "", write))
            app.run(command)
        if not guillotine.fallen:
            return False
        before = records(app)
        then, name = ("rollback", None) if command == "rollback" else recovery
        named = {"workload": name, "workloads": None, "image": None, "routes": None} if name else {}
        run = app.run(then, **named)
        story = f"{command} killed {moment} write {write}, then {then} {name}\n{run.output}"
        if any(record["stage"] != "closed" for record in records(app).values()):
            assert then == "promote_full" or "db" not in before, story  # it refuses an abort, or db knew nothing yet
            app.run("abort")
        (tag,) = {tags(app)[member] for member in MEMBERS}
        assert {record["phase"] for record in records(app).values()} in ({"promoted"}, {"aborted"}, set()), story
        if command == "rollback" or any(record["stage"] == "aborting" for record in before.values()):
            assert tag == "v1", story
        elif any(record["stage"] == "handing_back" for record in before.values()):
            assert tag == "v2", story
        groups.assert_all_run(app, tag)
        return True


def sample() -> list[tuple]:
    chance = random.Random(19)
    runs = ["release"] * 6 + ["abort", "rollback"]
    return [(run, chance.choice(MOMENTS), chance.randint(1, RUNS[run]), chance.choice(RECOVERIES)) for run in runs]


@pytest.mark.parametrize(("command", "moment", "write", "recovery"), sample(), ids=str)
def test_sample(command, moment, write, recovery):
    while not survives(command, moment, write, recovery):
        assert write > 1
        write //= 2


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("command", "recovery"), [*itertools.product(("release", "abort"), RECOVERIES), ("rollback", None)], ids=str
)
def test_every_point(command, recovery):
    """In memory, the moment before a write is the one after the last."""
    reached = sum(1 for _write in itertools.takewhile(lambda n: survives(command, "after", n, recovery), range(1, 500)))
    print(command, recovery, reached)
    assert reached > RUNS[command] // 2
