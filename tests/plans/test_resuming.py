"""A stopped run is finished in the same file, and nothing is measured twice."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest
from doubles.scripted import by_batch

from benchtui.errors import InputError
from benchtui.measuring import events
from benchtui.measuring.control import Control
from benchtui.measuring.resuming import cases_to_run
from benchtui.measuring.runner import resume_session
from benchtui.results.session import store
from benchtui.spec.axes import axes_with
from benchtui.spec.config import Role

SCRIPTED = "def build(batch_size, **options): ...\n"
# Only running it shows that it takes no sequence_length.
OPAQUE = SCRIPTED + "build = build\n"
COMPARED = {"axis": "batch_size", "max_time": 0.01}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "s.json"


@pytest.fixture(autouse=True)
def script(scripted, path):
    """A case fails while a file named after its batch size is beside the session."""

    def script(config):
        found = by_batch(config)
        if path.with_name(f"broken{config.batch_size}").exists():
            found.ends = "failed", "AssertionError: broken"
        elif config.batch_size == 9:
            found.ends = "unsupported", "never"
        elif Path(config.model[:-6]).is_file() and Path(config.model[:-6]).read_text() == OPAQUE:
            found.resolved = dict.fromkeys(axes_with(Role.DROPPABLE))
        return found

    scripted.script = script


@pytest.fixture
def begin(run, write_builder, path):
    """Runs a sweep, and stops it when the case `until` starts."""

    def begin(until=None, source=SCRIPTED, **keys):
        control = Control()

        def on_event(event):
            if event == events.CaseStarted(until):
                control.stop()

        keys.setdefault("model", write_builder(source))
        return run(on_event, path, control, **keys)

    return begin


@pytest.fixture
def resume(path, machine):
    """Gives the session, the ids of the cases that ran, and the warnings."""

    def resume(**keys):
        seen = []
        session = resume_session(path, seen.append, machine=machine, **keys)
        assert store.to_table(store.load(path)) == store.to_table(session)
        assert not Path(f"{path}.journal").exists()
        ran = [event.case_id for event in seen if isinstance(event, events.CaseStarted)]
        return session, ran, [e.message for e in seen if isinstance(e, events.RunWarning)]

    return resume


def statuses(session):
    return [case.status for case in session.cases]


def compared(session):
    return [(c.baseline, c.candidate, round(c.ratio, 3)) for c in session.comparisons]


def edit(path, change):
    table = json.loads(path.read_text())
    change(table)
    path.write_text(json.dumps(table))


def test_cancelled_and_pending_cases_run_and_finished_ones_do_not(begin, resume):
    first = begin("2", batch_size=[1, 2, 3])
    assert statuses(first) == ["ok", "cancelled", "pending"]
    assert cases_to_run(first, retry=False) == ["2", "3"]
    session, ran, warnings = resume()
    assert (statuses(session), session.state) == (["ok"] * 3, "complete")
    assert (ran, warnings) == (["2", "3"], [])
    assert (session.cases[0], session.started_at) == (first.cases[0], first.started_at)


def test_the_events_of_a_resumed_run_rebuild_its_session(begin, path, machine):
    begin("2", batch_size=[1, 2])
    seen = []
    session = resume_session(path, seen.append, machine=machine)
    started, *rest = seen
    assert statuses(started.session) == ["ok", "pending"]
    for event in rest:
        events.apply(started.session, event)
    assert started.session == session


def test_only_retry_runs_a_failed_case_and_nothing_runs_an_unsupported_one(begin, resume, path):
    path.with_name("broken2").touch()
    assert statuses(begin(batch_size=[1, 2, 9])) == ["ok", "failed", "unsupported"]
    path.with_name("broken2").unlink()
    before = path.stat()
    assert resume()[1] == []
    assert os.path.samestat(path.stat(), before)
    session, ran, _ = resume(retry=True)
    assert (statuses(session), ran) == (["ok", "ok", "unsupported"], ["2"])


def test_a_baseline_runs_for_the_comparisons_left_and_keeps_its_number(begin, resume):
    first = begin("3", batch_size=[1, 2, 4], compare=COMPARED)
    assert statuses(first) == ["ok", "ok", "cancelled"]
    session, ran, _ = resume()
    assert ran == ["1", "3"]
    assert compared(session) == [("1", "2", 2), ("1", "3", 4)]
    assert session.cases[:2] == first.cases[:2]


def test_a_resumed_gate_shares_its_error_rate_among_all_its_comparisons(begin, resume):
    begin("3", batch_size=[1, 2, 4], compare={**COMPARED, "fail_on_slower": True}, processes=2)
    before, after = resume()[0].comparisons
    assert before.confidence == after.confidence > 0.95


def test_a_retried_baseline_is_compared_with_each_candidate(begin, resume, path):
    path.with_name("broken1").touch()
    first = begin(batch_size=[1, 2, 4], compare=COMPARED)
    assert resume(retry=True)[:2] == (store.load(path), ["1", "2"])
    assert statuses(store.load(path)) == ["failed", "ok", "ok"]
    path.with_name("broken1").unlink()
    session, _, _ = resume(retry=True)
    assert compared(session) == [("1", "2", 2), ("1", "3", 4)]
    assert session.cases[1:] == first.cases[1:]


def test_a_baseline_that_no_longer_runs_keeps_its_number(begin, resume, path):
    first = begin("3", batch_size=[1, 2, 4], compare=COMPARED)
    path.with_name("broken1").touch()
    session, _, warnings = resume()
    assert (statuses(session), session.cases[0]) == (["ok"] * 3, first.cases[0])
    assert warnings == [
        "#1 keeps its number, but did not run for a comparison: AssertionError: broken"
    ]


def test_a_kill_never_parts_two_cases_from_their_comparison(run, write_builder, path):
    on_disk = []

    def on_event(event):
        if isinstance(event, events.CaseFinished):
            on_disk.append((statuses(store.load(path)), compared(store.load(path))))

    run(on_event, path, model=write_builder(SCRIPTED), batch_size=[1, 2], compare=COMPARED)
    assert on_disk[0] == (["ok", "ok"], [("1", "2", 2)])


def test_merged_cases_stay_merged(begin, resume):
    first = begin("3", OPAQUE, batch_size=[1, 2], sequence_length=[8, 16])
    assert [case.id for case in first.cases] == ["1", "3", "4"]
    session, ran, _ = resume()
    assert ([case.id for case in session.cases], ran) == (["1", "3"], ["3"])


def test_a_failed_case_that_repeats_a_measured_one_is_merged_unmeasured(
    run, write_builder, resume, path
):
    path.with_name("broken1").touch()

    def mend(event):
        if event == events.CaseStarted("2"):
            path.with_name("broken1").unlink()

    run(mend, path, model=write_builder(OPAQUE), sequence_length=[8, 16])
    session, ran, _ = resume(retry=True)
    assert ([case.id for case in session.cases], ran) == (["2"], [])


def test_a_comparison_with_a_merged_baseline_goes_to_its_twin(begin, resume, write_builder):
    models = [write_builder(OPAQUE), write_builder(SCRIPTED.replace("**", "sequence_length, **"))]
    compare = {**COMPARED, "axis": "model"}
    first = begin("4", model=models, sequence_length=[8, 16], compare=compare)
    assert [case.id for case in first.cases] == ["1", "3", "4"]
    assert compared(resume()[0]) == [("1", "3", 1), ("1", "4", 1)]


def test_a_changed_environment_is_said_and_marks_the_new_numbers(begin, resume, path):
    begin("2", batch_size=[1, 2])
    edit(path, lambda table: table["environment"]["libraries"].update(torch="1.0"))
    os.utime(path.with_name("nets0.py"), (time.time() + 60,) * 2)
    session, _, (warning,) = resume()
    assert "torch was 1.0 and is 2." in warning and "nets0.py was edited" in warning
    marked = [any(w.code == "environment_changed" for w in c.warnings) for c in session.cases]
    assert marked == [False, True]


def test_a_secret_that_was_saved_in_clear_is_hidden_in_every_case(begin, resume, path):
    begin("2", batch_size=[1, 2], options={"db_pass": "hunter2"})
    path.write_text(path.read_text().replace("[secret 1]", "hunter2"))
    session, _, _ = resume()
    assert [case.config["options"] for case in session.cases] == [{"db_pass": "[secret 1]"}] * 2
    assert "hunter2" not in path.read_text()


def test_auto_threads_stay_what_they_were_on_the_first_machine(begin, resume, monkeypatch):
    with monkeypatch.context() as elsewhere:
        for module in ("preset.cases", "machine.environment"):
            elsewhere.setattr(f"benchtui.{module}.usable_cores", lambda: 61)
        begin("1", threads="auto", workers=[1, 2])
    session, _, (warning,) = resume()
    assert [(c.config["threads"], c.status) for c in session.cases] == [(61, "ok"), (30, "ok")]
    assert "cores was 61" in warning


def test_a_builder_that_now_makes_other_cases_is_refused(begin, resume, path):
    begin("2", batch_size=[1, 2], sequence_length=[8, 16])
    before = path.read_bytes()
    path.with_name("nets0.py").write_text(SCRIPTED.replace("**", "sequence_length, **"))
    with pytest.raises(InputError, match="no longer makes its case #2"):
        resume()
    assert path.read_bytes() == before


def test_unknown_fields_survive_a_resume_at_every_level(begin, resume, path):
    def records(table):
        done, left = table["cases"]
        preset = table["preset"]
        return [
            *(table, table["environment"], preset, preset["measure"]),
            *(done, done["latency"], done["warnings"][0], left, left["config"]),
        ]

    begin("2", batch_size=[1, 2])
    edit(path, lambda table: [r.update(later={"n": n}) for n, r in enumerate(records(table))])
    _, ran, (warning,) = resume()
    assert (ran, "later, measure.later" in warning) == (["2"], True)
    assert [r["later"]["n"] for r in records(json.loads(path.read_text()))] == [*range(9)]


def test_an_unknown_axis_is_refused_since_it_would_change_the_cases(begin, resume, path):
    begin("1")
    edit(path, lambda table: table["preset"]["matrix"].update(sparsity=[0.5]))
    with pytest.raises(InputError, match="sparsity"):
        resume()


def test_a_session_resumes_beside_its_builder_on_another_machine(begin, path, machine, tmp_path):
    begin("2", model="nets0.py:build", batch_size=[1, 2])
    edit(path, lambda table: table.update(preset_folder="/no/such/folder"))
    (tmp_path / "moved").mkdir()
    for name in ("s.json", "nets0.py"):
        shutil.move(tmp_path / name, tmp_path / "moved")
    assert statuses(resume_session(tmp_path / "moved/s.json", machine=machine)) == ["ok"] * 2
