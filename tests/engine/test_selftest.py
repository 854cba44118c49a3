"""The self-test on the CPU. tests/gpu has it on a card, sound and faulty."""

import pytest

import benchtui
from benchtui.cli.main import invoke
from benchtui.results.selftest import Reading, SelfTest
from benchtui.results.session.environment import Environment
from benchtui.view.terminal.selftest import selftest_report


@pytest.mark.parametrize(
    ("found", "outcome"),
    [(1.04, "ok"), (0.9, "unclear"), (1.2, "missed"), (0.1, "missed"), (None, "not read")],
)
def test_a_reading_misses_by_more_than_noise_explains(found, outcome):
    assert Reading(what="", known=1, found=found, tolerance=0.05, doubt=0.1).outcome == outcome


def test_a_test_that_was_stopped_or_could_not_run_has_not_passed():
    failed = Reading(what="Clocks", failed=True, note="[red]\x1b[2J")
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
