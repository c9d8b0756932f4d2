"""What holds a wave, what fails a fleet, and what a host's result says after its rollback."""

from __future__ import annotations

import pytest

from ansible_collections.progressive.delivery.plugins.module_utils._errors import InvalidInput
from ansible_collections.progressive.delivery.plugins.module_utils._input.waves import Waves, parse_waves
from ansible_collections.progressive.delivery.plugins.module_utils._release.summary import blank
from ansible_collections.progressive.delivery.plugins.plugin_utils._waves import decisions


def result(phase, reason="", **more):
    return {**blank("shop", "deployment/web"), "phase": phase, "reason": reason, **more}


def turn(phase, reason="", failed=False, ended=0):
    return decisions.Turn("failed" * failed, results=[result(phase, reason)], ended=ended)


@pytest.mark.parametrize(
    "given",
    [{"wait": True, "pause": 90, "on_failure": "rollback"}, "{Wait: 'yes', pause: 1.5m, on-failure: Rollback}"],
)
def test_it_may_be_data_or_text(given):
    assert parse_waves(given) == Waves(wait=True, pause=90, rolls_back=True)


@pytest.mark.parametrize("given", ["rollback", {"paus": 1}, {"pause": "soon"}, {"on_failure": "abort"}, [1, 2]])
def test_nonsense_is_refused(given):
    with pytest.raises(InvalidInput, match="rollout_waves"):
        parse_waves(given)


@pytest.mark.parametrize(
    ("earlier", "wait", "held", "fails_the_fleet"),
    [
        (turn("promoted"), True, None, False),
        (turn("waiting"), False, None, False),
        (turn("waiting"), True, "waits on a", False),
        (turn("waiting", failed=True), False, "waits on a", False),
        (turn("refused", "aborted", failed=True), False, "failed on a", False),
        (turn("refused", "preflight", failed=True), False, "failed on a", True),
        (turn("aborted", failed=True), True, "failed on a", True),
        (turn("promoted", failed=True), False, "failed on a", True),
        (decisions.Turn("failed"), False, "failed on a", True),
    ],
)
def test_what_an_earlier_host_means_for_the_others(earlier, wait, held, fails_the_fleet):
    answer = decisions.held_back(Waves(wait=wait), {"a": earlier}, fails_on_wait=False)
    assert held in answer[0] if held else answer is None
    assert decisions.culprits({"a": earlier}) == ["a"] * fails_the_fleet


def test_the_pause_runs_from_the_last_host_that_changed():
    earlier = {"a": turn("promoted", ended=10), "b": turn("promoted", ended=20), "c": turn("unchanged", ended=30)}
    assert decisions.next_start(Waves(pause=60), earlier) == 80


@pytest.mark.parametrize(
    ("rollback", "reported"),
    [("promoted", "aborted"), ("refused", "promoted"), ("aborted", "failed"), ("failed", "failed")],
)
def test_the_phase_tells_which_version_runs(rollback, reported):
    assert decisions.after_rollback(result("promoted"), result(rollback), "It failed on b.")["phase"] == reported
