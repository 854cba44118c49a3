"""What the engine makes of the hashes that workers report of the user's files."""

import os

import pytest
from doubles.scripted import ScriptedWorker
from doubles.sessions import session_of, timed_case
from msgspec.structs import replace

import benchtui
from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.measuring.runner import resume_session
from benchtui.measuring.scenarios.steps.one_program import mixed_code
from benchtui.spec import protocol
from benchtui.spec.code_hashes import hash_of
from benchtui.worker.ranks.merging import merge

MODEL = "nets.py:build"


@pytest.fixture(autouse=True)
def layers(tmp_path, monkeypatch):
    """A neighbour of the builder. Each scripted worker reports both files as it finds them."""
    (tmp_path / "nets.py").write_text("def build(batch_size): ...")
    (tmp_path / "layers.py").write_text("WIDTH = 1")
    ask = ScriptedWorker.ask

    def loading(worker, order):
        report = ask(worker, order)
        if isinstance(report, protocol.Built):
            for name in ("nets.py", "layers.py"):
                report.findings.code_hashes[name] = hash_of((tmp_path / name).read_bytes())
        return report

    monkeypatch.setattr(ScriptedWorker, "ask", loading)
    return tmp_path / "layers.py"


@pytest.fixture
def edit_before(scripted, layers):
    """Edits the neighbour just before this process, counted from 1, of this batch size starts."""

    def edit_before(batch_size, process):
        script, started = scripted.script, []

        def editing(config):
            started.append(config.batch_size)
            if started.count(batch_size) == process:
                layers.write_text("WIDTH = 2")
            return script(config)

        scripted.script = editing

    return edit_before


@pytest.fixture
def stopped(run, tmp_path):
    """A session whose first case is measured, and whose second is not."""
    control = Control()

    def stop(event):
        if isinstance(event, events.CaseFinished):
            control.stop()

    run(stop, tmp_path / "s.json", control, model=MODEL, batch_size=[1, 2], order="sequential")
    return tmp_path / "s.json"


def said(case):
    return [w.message for w in case.warnings if w.code in ("code_changed", "environment_changed")]


def test_a_case_that_ran_two_programs_fails_and_can_be_retried(run, edit_before, machine, tmp_path):
    edit_before(1, 2)
    (case,) = run(output=tmp_path / "s.json", model=MODEL, processes=2).cases
    assert (case.status, case.latency) == ("failed", None)
    assert case.reason.startswith("layers.py changed") and "--retry" in case.hint
    (case,) = resume_session(tmp_path / "s.json", retry=True, machine=machine).cases
    assert (case.code_hashes["layers.py"], said(case)) == (hash_of(b"WIDTH = 2"), [])


def test_a_table_with_two_programs_carries_a_warning(run, edit_before):
    edit_before(3, 1)
    session = run(model=MODEL, batch_size=[1, 2, 3])
    first, second, (third,) = map(said, session.cases)
    assert (first, second) == ([], [])
    assert "#1 ran another version of layers.py," in third
    assert "code_hashes" not in session.records()[0]


def test_no_verdict_rests_on_two_programs(run, edit_before):
    edit_before(2, 2)
    compare = {"axis": "batch_size", "max_time": 0.01}
    session = run(model=MODEL, batch_size=[1, 2], processes=3, compare=compare)
    assert ({case.status for case in session.cases}, session.comparisons) == ({"failed"}, [])


def test_a_baseline_that_is_edited_after_one_comparison_keeps_its_number(run, edit_before):
    edit_before(3, 1)
    compare = {"axis": "batch_size", "max_time": 0.01}
    session = run(model=MODEL, batch_size=[1, 2, 3], processes=2, compare=compare)
    assert [len(case.latency.samples_s) for case in session.cases] == [2, 2, 2]
    assert [found.candidate for found in session.comparisons] == ["2"]
    assert "another version of layers.py" in said(session.cases[2])[0]


def test_ranks_that_loaded_different_code_fail_their_case():
    ranks = [protocol.Finished(protocol.Findings(code_hashes={"a.py": h})) for h in "12"]
    assert mixed_code([merge(ranks, [None, None]).findings]).status == "failed"


def test_a_resume_notices_a_file_that_was_replaced_by_an_older_one(stopped, layers, machine):
    layers.write_text("WIDTH = 0")
    os.utime(layers, (0, 0))
    seen = []
    before, after = resume_session(stopped, seen.append, machine=machine).cases
    (warning,) = (event.message for event in seen if isinstance(event, events.RunWarning))
    assert "layers.py was edited" in warning
    assert (said(before), said(after)) == ([], [warning])


def test_a_resume_ignores_a_builder_that_was_only_touched(stopped, machine):
    os.utime(stopped.with_name("nets.py"), (2**32, 2**32))
    cases = resume_session(stopped, machine=machine).cases
    assert [(case.status, said(case)) for case in cases] == [("ok", [])] * 2


def test_compare_lists_changed_files_and_says_nothing_where_a_side_has_no_hashes():
    def session(**hashes):
        return session_of(replace(timed_case(), code_hashes=hashes))

    def listed(*sessions):
        return [(d.name, d.baseline) for d in benchtui.compare(*sessions).differences]

    assert listed(session(a="1", b="1"), session(a="2", b="1", c="1")) == [("a", "1")]
    assert listed(session(), session(a="1")) == []
    *_, (rest, _) = many = listed(*(session(**dict.fromkeys("abcdefgh", h)) for h in "12"))
    assert (len(many), "5 more" in rest) == (4, True)
