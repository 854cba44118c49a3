"""A new runtime is one folder and an entry, a new axis is an entry, and old files do not notice."""

import csv
import json
from pathlib import Path

import pytest
from release_files import RESUMABLE

from benchtui.results.session import store

TOY = (
    *("run", "--model=calls.py:build", "--framework=toy", "--threads=1", "--output=s.json"),
    *("--set=measure.processes=1", "--set=measure.iterations=2", "--set=measure.warmup=0"),
    "--set=profile.flops=false",
)
RESUME_AND_MATCH = """
import sys, benchtui
from doubles.scripted import Script, ScriptedMachine
from benchtui.measuring.runner import resume_session, run_preset
from benchtui.opening import open_preset
from pathlib import Path

# As the workers of the frozen sessions resolved them.
resolved = {"attention": "sdpa"}
machine = ScriptedMachine(lambda _: Script(resolved=resolved))
for name in sys.argv[1:]:
    before = benchtui.load(name)
    resumed = resume_session(Path(name), machine=machine)
    new = run_preset(open_preset(name), machine=machine)
    assert all(case.config["repeats"] == 1 for case in new.cases)
    assert resumed.state == "complete"
    assert all(c in resumed.cases for c in before.cases if c.latency)
    for old in (before, resumed):
        found = [(m.baseline.id, m.candidate.id) for m in benchtui.compare(old, new).matches]
        assert found == [(c.id, c.id) for c in old.cases]
    if name == "finished.json":
        assert [c.baseline for c in benchtui.compare("imported.json", new).comparisons] == ["1"]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("calls.py").write_text("def build(batch_size): return print, ('call',)")


def test_the_runtime_runs_and_applies_the_axis(extended, folder):
    done = extended.command(*TOY, "--repeats=1,4")
    assert done.returncode == 0, done.stderr
    cases = store.load(Path("s.json")).cases
    # The first step, and two timed ones.
    assert [case.log.count("call") for case in cases] == [3, 12]
    assert "toy, cpu, inference, naps" in done.stdout and "repeats" in done.stdout
    rows = csv.DictReader(extended.command("show", "s.json", "--format=csv").stdout.splitlines())
    assert [(row["framework"], row["repeats"]) for row in rows] == [("toy", "1"), ("toy", "4")]


def test_a_worker_that_passes_over_an_axis_gives_no_number_under_it(extended, folder):
    extended.command(*TOY, "--repeats=1,4", TOY_FORGETS="1")
    plain, repeated = store.load(Path("s.json")).cases
    assert (plain.status, repeated.status, repeated.latency) == ("ok", "unsupported", None)
    assert "does not apply repeats = 4" in repeated.reason


def test_what_a_runtime_does_not_list_is_unsupported_in_the_plan(extended, folder):
    axes = ("--framework=toy,torch", "--repeats=1,2", "--precision=fp32,bf16")
    plan = extended.command("run", "--model=calls.py:build", *axes, "--dry-run").stdout
    assert "8 cases, 4 unsupported" in plan
    assert "torch cannot run with repeats = 2" in plan and "toy has no bf16 precision" in plan


def test_the_schema_and_the_app_have_both(extended):
    shown = """
import json
from benchtui.preset.json_schema import preset_schema
from benchtui_tui.fields import FIELDS
axes = preset_schema()["properties"]["matrix"]["properties"]
print(json.dumps([list(axes), list(FIELDS), FIELDS["framework"].choices]))
"""
    in_schema, in_form, frameworks = json.loads(extended.python("-c", shown).stdout)
    assert "repeats" in in_schema and "repeats" in in_form and "toy" in frameworks


def test_released_sessions_still_open_resume_and_match(extended, first_release):
    tests = str(Path(__file__).parents[1])
    program = f"import sys; sys.path.append({tests!r})\n{RESUME_AND_MATCH}"
    done = extended.python("-c", program, *RESUMABLE)
    assert done.returncode == 0, done.stderr
