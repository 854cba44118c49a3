"""The self-test on the CPU. tests/gpu has it on a card, sound and faulty."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from doubles.sessions import timed_case

import benchtui
from benchtui.cli.main import invoke
from benchtui.machine.doctor import Finding, FrameworkReport
from benchtui.measuring.selftest.checks import CHECKS
from benchtui.results.selftest import Reading, SelfTest
from benchtui.results.session.environment import Environment
from benchtui.view.terminal.selftest import selftest_report


@pytest.mark.parametrize(
    ("found", "outcome"),
    [(1.04, "ok"), (0.9, "unclear"), (1.2, "missed"), (0.1, "missed"), (None, "missed")],
)
def test_a_reading_misses_by_more_than_noise_explains(found, outcome):
    assert Reading(what="", known=1, found=found, tolerance=0.05, doubt=0.1).outcome == outcome


def test_a_test_that_was_stopped_or_could_not_run_has_not_passed():
    failed = Reading(what="Clocks", note="[red]\x1b[2J")
    test = SelfTest(framework="torch", environment=Environment())
    assert not test.passed
    test.is_complete, test.readings = True, [failed]
    assert not test.passed
    assert "[red]\\x1b[2J" in selftest_report(test)


@pytest.mark.slow
@pytest.mark.parametrize(
    "framework", ["torch", pytest.param("tensorflow", marks=pytest.mark.tensorflow)]
)
def test_each_check_gets_its_readings(framework, monkeypatch):
    monkeypatch.setattr("benchtui.measuring.selftest.checks._PAIRED_S", 1)
    test = benchtui.selftest(devices="cpu", framework=framework)
    assert test.is_complete
    assert [one.note for one in test.readings if one.found is None] == []
    assert [one.unit for one in test.readings] == [
        *["seconds"] * 2,
        "bytes",
        "ratio",
        "ratio",
        "seconds",
    ]
    assert test.readings[2].outcome == "ok"


def test_bad_input_is_named_before_anything_is_measured(tmp_path, capsys):
    (report := tmp_path / "report.md").write_text("mine")
    assert invoke(["selftest", "-o", str(report)]) == 2
    assert "already exists" in capsys.readouterr().err and report.read_text() == "mine"
    with pytest.raises(benchtui.BenchtuiError, match="no check 'clock'"):
        benchtui.selftest(checks="clock")
    assert invoke(["selftest", "--device=banana", "-o", str(tmp_path / "other.md")]) == 2
    assert "no device 'banana'" in capsys.readouterr().err


class ScriptedBench:
    """Gives the session that it is told to, whatever is asked for."""

    framework, device = "torch", "cuda:0"

    def __init__(self, **session):
        self.run = lambda *_, **__: SimpleNamespace(**session)

    def outcomes(self, check):
        return [replace(one, device=self.device).outcome for one in CHECKS[check](self)]


@pytest.mark.parametrize(
    ("ratio", "outcomes"),
    [(1.0, ["ok", "missed"]), (1.05, ["missed", "ok"]), (1.025, ["unclear", "unclear"])],
)
def test_pairs_that_read_wrong_are_missed_however_wide_their_interval(ratio, outcomes):
    found = SimpleNamespace(ratio=ratio, ci_low=0.5, ci_high=2)
    assert ScriptedBench(comparisons=[found]).outcomes("pairs") == outcomes


@pytest.mark.parametrize(
    ("parts_s", "outcome"), [(0.0101, "ok"), (0.005, "missed"), (None, "missed")]
)
def test_a_profile_that_is_wrong_or_absent_is_missed(parts_s, outcome):
    breakdown = parts_s and SimpleNamespace(forward_s=parts_s)
    case = SimpleNamespace(latency=timed_case().latency, breakdown=breakdown, warnings=[])
    assert ScriptedBench(cases=[case]).outcomes("profile") == [outcome]


def test_a_stop_while_the_devices_are_looked_for_blames_no_framework(monkeypatch):
    control = benchtui.Control()

    def interrupted(name, _):
        control.stop()
        return FrameworkReport(name, problem=Finding("torch fails: KeyboardInterrupt"))

    monkeypatch.setattr("benchtui.measuring.selftest.runner.probe_framework", interrupted)
    test = benchtui.selftest(control=control)
    assert (test.is_complete, test.readings) == (False, [])
