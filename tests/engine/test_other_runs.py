"""Two runs on one device notice each other."""

import os
from pathlib import Path

import pytest

from benchtui.machine.other_runs import OtherRuns, units_of
from benchtui.measuring import events

IDLE = "def build(batch_size): return int, ()"


def is_marked(case):
    return any(warning.code == "other_run" for warning in case.warnings)


def test_only_the_cases_that_shared_the_device_are_marked(run, write_builder):
    other, said, seen_by_other = OtherRuns(), [], []

    def on_event(event):
        if event == events.CaseStarted("2"):
            other.__enter__().announce(units_of("cpu", None))
            seen_by_other.extend(other.on(units_of("cpu", None)))
        elif event == events.CaseStarted("4"):
            other.__exit__()
        elif isinstance(event, events.RunWarning):
            said.append(event.message)

    session = run(on_event, model=write_builder(IDLE), batch_size=[1, 2, 3, 4])
    assert [*map(is_marked, session.cases)] == [False, True, True, False]
    assert said == [f"Another benchtui run, process {os.getpid()}, is also on cpu."]
    assert seen_by_other == [str(os.getpid())]


@pytest.mark.parametrize(
    ("ours", "theirs", "noticed"),
    [
        (units_of("cuda:0", "GPU-a"), units_of("cuda:1", "GPU-a"), True),
        (units_of("cuda:0", "GPU-a"), units_of("cuda:0", "GPU-b"), False),
        (units_of("cpu", None), units_of("cuda:0", "GPU-a"), False),
        (frozenset(["cpu0", "cpu1"]), frozenset(["cpu2", "cpu3"]), False),
    ],
)
def test_a_device_is_a_card_or_a_set_of_cpus(ours, theirs, noticed):
    with OtherRuns() as first, OtherRuns() as second:
        second.announce(theirs)
        assert bool(first.on(ours)) == noticed


def test_the_file_of_a_killed_run_is_cleared_away():
    with OtherRuns() as runs:
        stale = Path(os.environ["XDG_RUNTIME_DIR"], "benchtui/runs/1-dead")
        stale.write_text("mps")
        assert (runs.on(units_of("mps", None)), stale.exists()) == ([], False)
    assert list(stale.parent.iterdir()) == []
