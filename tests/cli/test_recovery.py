"""What can befall a run as a whole, and `--resume` afterwards."""

import json
import os
import shlex
import shutil
import signal
import tomllib
from pathlib import Path

import pytest
from doubles.sessions import session_of, timed_case

from benchtui.cli.progress import ProgressDisplay
from benchtui.measuring import events
from benchtui.results.session import store
from benchtui.results.session.writer import Writer

BUILDER = """
import os

def build(batch_size, **options):
    assert not os.path.exists(f"{os.path.dirname(__file__)}/broken{batch_size}"), options
    return int, ()
"""


@pytest.fixture
def preset(tmp_path):
    (tmp_path / "net.py").write_text(BUILDER)
    (tmp_path / "p.toml").write_text(
        '[matrix]\nmodel = "net.py:build"\ndevice = "cpu"\nbatch_size = [1, 2]\n'
        "[measure]\nprocesses = 1\niterations = 2\nwarmup = 0\n[profile]\nflops = false\n"
    )
    return "p.toml"


@pytest.fixture
def at_second_case(monkeypatch):
    """Does something once, as the second case starts."""
    actions, show = [], ProgressDisplay.show

    def show_and_act(display, event):
        show(display, event)
        if event == events.CaseStarted("2") and actions:
            actions.pop()()

    monkeypatch.setattr(ProgressDisplay, "show", show_and_act)
    return actions.append


def statuses(path):
    return [case.status for case in store.load(Path(path)).cases]


@pytest.mark.parametrize(
    ("number", "name"), [(signal.SIGTERM, "my résumé.json"), (signal.SIGHUP, "s.toml")]
)
def test_a_signal_says_how_to_finish_and_that_does(cli, preset, at_second_case, number, name):
    before = signal.signal(number, signal.SIG_DFL)  # the tests may be under nohup
    at_second_case(lambda: os.kill(os.getpid(), number))
    code, _, err = cli("run", preset, "-o", name)
    signal.signal(number, before)
    assert (code, statuses(name)) == (130, ["ok", "cancelled"])
    command = shlex.split(err.splitlines()[-1].partition("benchtui ")[2])
    assert "1 case left" in cli(*command, "--dry-run").out
    code, out, err = cli(*command)
    assert (code, "2 ok" in out, err.count("started")) == (0, True, 1)
    assert sorted(path.name for path in Path().glob("*.*")) == sorted([name, "net.py", preset])


def test_resume_points_to_retry_and_exits_by_the_whole_session(cli, preset):
    Path("broken2").touch()
    cli("run", preset, "-o", "s.json")
    Path("broken2").unlink()
    code, _, err = cli("run", "--resume", "s.json")
    assert (code, "--retry runs those" in err) == (1, True)
    Path("s.json").write_text(Path("s.json").read_text().replace('"os": "', '"os": "[b]\\u001b]0'))
    code, _, err = cli("run", "--resume", "s.json", "--retry")
    assert (code, statuses("s.json")) == (0, ["ok", "ok"])
    assert r"! The environment has changed since the session began: OS was [b]\x1b]0" in err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--retry", "p.toml"], "--resume SESSION --retry"),
        (["--resume=s.json", "p.toml"], "cannot take a preset"),
        (["--resume=s.json", "--batch-size=2", "-o", "t.json"], "--output or --batch-size"),
        (["--resume=nowhere/s.json"], "No such file"),
        (["--resume=."], "Is a directory"),
        (["--resume=p.toml"], "looks like a preset"),
        (["--resume=s.json"], "imported from another tool"),
        (["s.json"], "imported from another tool"),
    ],
)
def test_what_cannot_be_resumed_is_refused(cli, preset, flags, said):
    store.save(session_of(timed_case()), Path("s.json"))
    code, _, err = cli("run", *flags)
    assert (code, said in err) == (2, True)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "", "is empty"),
        (lambda text: '{"benchmarks": []}', "not a benchtui session"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade"),
    ],
)
def test_a_bad_session_is_never_overwritten(cli, preset, change, said):
    Path("s.json").write_text(text := change(store.to_json(session_of(timed_case()))))
    code, _, err = cli("run", "--resume", "s.json")
    assert (code, said in err) == (2, True)
    assert cli("run", preset, "-o", "s.json").code == 2
    assert (Path("s.json").read_text(), [*Path().glob("s.json?*")]) == (text, [])


def test_a_second_run_cannot_take_the_file_of_a_first(cli, preset):
    cli("run", preset, "--batch-size=1", "-o", "s.json")
    before = Path("s.json").read_text()
    with Writer(Path("s.json")):
        for flags in ([preset, "-os.json"], [preset, "-os.json", "--force"], ["--resume=s.json"]):
            code, _, err = cli("run", *flags)
            assert (code, "Another benchtui run is writing s.json" in err) == (2, True)
    assert Path("s.json").read_text() == before


def test_a_folder_that_cannot_be_written_is_found_before_anything_runs(cli, preset):
    # Root may write in any ordinary folder.
    code, _, err = cli("run", preset, "-o", "/proc/s.json")
    assert (code, "Cannot write /proc/s.json" in err, "started" in err) == (2, True, False)


def test_a_run_that_loses_its_folder_stops_and_is_finished_from_a_copy(cli, preset, at_second_case):
    at_second_case(lambda: shutil.rmtree("out"))
    code, out, err = cli("run", preset, "--batch-size=1,2,3", "-o", "out/s.json")
    assert (code, "2 ok" in out, "Cannot save" in err) == (1, True, True)
    (copy,) = (word.rstrip(",") for word in err.split() if "/rescued/" in word)
    assert statuses(copy) == ["ok", "ok", "pending"]
    assert cli("run", "--resume", copy).code == 0


def test_show_keeps_the_fields_that_it_does_not_know(cli):
    table = store.to_table(session_of(timed_case("1"), timed_case("2")))
    table["later"] = {"a": [1, 2]}
    table["cases"][1]["latency"]["p999_s"] = 0.5
    Path("s.json").write_text(json.dumps(table))
    assert json.loads(cli("show", "s.json", "--format=json").out) == table
    assert tomllib.loads(cli("show", "s.json", "--format=toml").out) == table
    assert json.loads(cli("show", "s.json", "--format=json", "--case=2").out)["cases"] == [
        table["cases"][1]
    ]


@pytest.mark.parametrize("flags", [[], ["--events"], ["--dry-run"], ["--set=measure.seed=x"]])
def test_a_secret_in_a_preset_is_in_no_output(cli, preset, flags):
    Path("broken2").touch()
    options = "{password='hunter22', data='https://me:opensesame@example.org/x'}"
    _, out, err = cli("run", preset, "-os.json", f"--options={options}", *flags)
    everything = out + err + "".join(path.read_text() for path in Path().glob("s.json*"))
    assert "hunter22" not in everything and "opensesame" not in everything
    assert "[secret 1]" in everything or "measure.seed" in err
