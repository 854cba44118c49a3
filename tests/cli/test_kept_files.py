"""Files that no command replaces, even with --force."""

from pathlib import Path

import pytest
from doubles.other_tools import optimum_json
from doubles.sessions import session_of, timed_case
from msgspec.structs import replace

from benchtui.errors import InputError
from benchtui.preset.saving import save_preset
from benchtui.results.session import store
from benchtui.results.session.writer import Writer

RUNNING = replace(session_of(timed_case(), name="live"), state="running")


@pytest.fixture
def machine(scripted):
    return scripted


@pytest.fixture
def live(cli):
    """A run is writing live.toml, and done.json is finished."""
    store.save(session_of(timed_case()), Path("done.json"))
    Path("theirs.json").write_text(optimum_json())
    Path("link.toml").symlink_to("live.toml")
    with Writer(Path("live.toml")) as writer:
        writer.begin(RUNNING)
        yield
        assert store.is_in_use(Path("live.toml"))
        assert store.load(Path("live.toml")) == RUNNING


@pytest.mark.parametrize(
    "command",
    [
        "export done.json -o live.toml",
        "export done.json -o link.toml",
        "export done.json -o live.toml.journal --format csv",
        "compare done.json done.json -o live.toml",
        "import theirs.json -o live.toml",
        "run --model bert-tiny -o live.toml",
    ],
)
def test_a_running_session_is_never_replaced(cli, live, command):
    code, _, err = cli(*command.split(), "--force")
    assert (code, "Another benchtui run is writing" in err) == (2, True)


def test_a_preset_is_not_saved_over_a_running_session(live, make_preset):
    with pytest.raises(InputError, match="Another benchtui run is writing"):
        save_preset(make_preset(model="gpt2"), Path("live.toml"))


def test_an_export_spares_the_journal_of_its_killed_session(cli):
    store.save(RUNNING, Path("s.json"))
    Path("s.json.journal").write_text("results")
    assert cli("export", "s.json", "--format=csv", "-o", "s.json.journal", "--force").code == 2
    assert Path("s.json.journal").read_text() == "results"


def test_a_run_spares_its_preset_and_may_replace_the_session_that_it_repeats(cli):
    text = '[matrix]\nmodel = "bert-tiny"  # mine\n[measure]\niterations = 3\n'
    Path("p.toml").write_text(text)
    assert "is the preset" in cli("run", "p.toml", "-o", "p.toml", "--force").err
    assert Path("p.toml").read_text() == text
    for source in ("p.toml", "s.toml"):
        assert cli("run", source, "-o", "s.toml", "--force").code == 0


def test_a_private_file_stays_private_when_an_export_replaces_it(cli):
    store.save(session_of(timed_case()), Path("s.json"))
    Path("r.csv").touch(0o600)
    assert cli("export", "s.json", "-o", "r.csv", "--force").code == 0
    assert Path("r.csv").stat().st_mode & 0o777 == 0o600
