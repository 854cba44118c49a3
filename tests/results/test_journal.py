"""A session is saved as it grows, by one run at a time, whatever the disk does."""

import errno
import json
import os
import resource
import signal
from pathlib import Path

import pytest
from doubles.sessions import failed_case, session_of, timed_case
from msgspec.structs import replace

from benchtui.errors import InputError, SaveError
from benchtui.results.session import destination, store
from benchtui.results.session.case import CaseResult
from benchtui.results.session.journal import JournalLine
from benchtui.results.session.writer import Writer

DONE = replace(timed_case(), log="x" * 2000)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "s.json"


@pytest.fixture
def no_first_credit(monkeypatch):
    """As late in a long run, when most results are only in the journal."""
    monkeypatch.setattr("benchtui.results.session.writer._FIRST_CREDIT_BYTES", 0)


def running(cases):
    pending = (CaseResult(id=str(n), config=DONE.config) for n in range(cases))
    return replace(session_of(*pending), state="running", started_at="2030-01-02T03:04:05Z")


def finish(writer, session, *numbers):
    for number in numbers:
        session.cases[number] = replace(DONE, id=str(number))
        writer.add(session, JournalLine(session.started_at, [session.cases[number]]))


def killed_run(path, finished=2):
    session = running(200)
    with Writer(path) as writer:
        writer.begin(session)
        finish(writer, session, *range(finished))
    return session


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", ["s.json", "s.toml"])
def test_the_journal_is_folded_in_and_is_gone_at_the_end(tmp_path, no_first_credit, name):
    session = killed_run(tmp_path / name)
    assert '"ok"' not in (tmp_path / name).read_text()
    assert store.load(tmp_path / name) == session
    with Writer(tmp_path / name) as writer:
        writer.end(session)
    assert (names(tmp_path), store.load(tmp_path / name)) == ([name], session)


def test_a_short_runs_file_is_whole_without_its_journal(path):
    session = killed_run(path, 10)
    assert names(path.parent) == ["s.json"]
    assert store.load(path) == session


def test_the_bytes_rewritten_are_in_proportion_to_the_session(path, monkeypatch, no_first_credit):
    sizes, rewrite = [], store.rewrite
    monkeypatch.setattr(store, "rewrite", lambda *given: sizes.append(rewrite(*given)) or sizes[-1])
    monkeypatch.setattr("os.fsync", lambda _: None)
    session = running(1000)
    with Writer(path) as writer:
        writer.begin(session)
        finish(writer, session, *range(1000))
        writer.end(session)
    assert 3 < len(sizes) < 20
    assert sum(sizes) < 5 * sizes[-1]


def test_a_journal_left_by_another_session_is_ignored(path, no_first_credit):
    killed_run(path)
    other = replace(running(3), started_at="2031-01-01T00:00:00Z")
    path.write_text(store.to_json(other))
    assert store.load(path) == other


def test_a_kill_between_a_rewrite_and_emptying_the_journal_does_no_harm(path, no_first_credit):
    session = killed_run(path)
    path.write_text(store.to_json(session))
    assert store.load(path) == session


def test_unknown_fields_of_a_pending_case_pass_through_the_journal(path, no_first_credit):
    table = store.to_table(running(100))
    table["cases"][1]["note"] = "mine"
    path.write_text(json.dumps(table))
    session = store.load(path)
    with Writer(path) as writer:
        writer.begin(session)
        finish(writer, session, 1)
    case = store.to_table(store.load(path))["cases"][1]
    assert (case["status"], case["note"]) == ("ok", "mine")


def test_a_session_in_use_is_refused_by_any_name(path, tmp_path):
    (tmp_path / "link.json").symlink_to(path)
    with Writer(path) as writer:
        writer.begin(running(1))
        attempts = (
            lambda: Writer(path),
            lambda: Writer(tmp_path / "link.json"),
            lambda: destination.choose_path(path, "name", force=True),
            lambda: store.save(session_of(), path),
            lambda: store.delete(path),
        )
        for attempt in attempts:
            with pytest.raises(InputError, match="Another benchtui run is writing"):
                attempt()
        assert store.is_in_use(path)
    assert (store.is_in_use(path), store.load(path)) == (False, running(1))


def test_a_file_system_without_locks_still_takes_a_session(path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_locks)
    assert killed_run(path) == store.load(path)


def test_a_rewrite_keeps_the_files_mode_and_a_link_to_it(path, tmp_path):
    path.touch(0o600)
    (tmp_path / "link.json").symlink_to(path)
    killed_run(tmp_path / "link.json")
    assert (tmp_path / "link.json").is_symlink()
    assert {p.stat().st_mode & 0o777 for p in tmp_path.iterdir()} == {0o600}


@pytest.fixture
def limit_file_size():
    """The kernel then cuts a write short and refuses the next, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size or before[0], before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)
    signal.signal(signal.SIGXFSZ, handler)


def test_with_room_for_a_line_and_none_for_a_rewrite_the_run_goes_on(path, limit_file_size):
    session = running(100)
    with Writer(path) as writer:
        writer.begin(session)
        limit_file_size(path.stat().st_size)
        finish(writer, session, 0, 1)
        with pytest.raises(SaveError, match=r"safe in s\.json\.journal.*--resume"):
            writer.end(session)
        limit_file_size(None)
    assert (store.load(path), names(path.parent)) == (session, ["s.json", "s.json.journal"])


def test_a_result_that_finds_no_room_is_rescued_elsewhere(path, limit_file_size, monkeypatch):
    def still_full(draft, target):
        if Path(target) == path:
            raise OSError(errno.ENOSPC, "No space left on device")
        os.rename(draft, target)  # noqa: PTH104

    session = running(100)
    with Writer(path) as writer:
        writer.begin(session)
        limit_file_size(5000)
        finish(writer, session, 0)
        with pytest.raises(SaveError):
            finish(writer, session, 1)
        limit_file_size(None)
        monkeypatch.setattr(Path, "replace", still_full)
        with pytest.raises(SaveError, match="No space left") as caught:
            writer.end(session)
    assert [case.status for case in store.load(path).cases[:2]] == ["ok", "pending"]
    (copy,) = (word for word in str(caught.value).split() if "/rescued/" in word)
    assert store.load(Path(copy.rstrip(","))) == session


def test_delete_takes_the_journal_and_only_the_sessions_own_traces(tmp_path, no_first_credit):
    path = tmp_path / "runs/s.json"
    path.parent.mkdir()
    for name in ("runs/s.json.case-0.trace", "runs/notes.txt", "runs/other.json", "outside"):
        (tmp_path / name).touch()
    traces = ["s.json.case-0.trace", "notes.txt", "other.json", "../outside", "s.json.case-4.trace"]
    session = running(100)
    session.cases[:5] = [replace(failed_case(str(n)), trace=t) for n, t in enumerate(traces)]
    session.cases[5] = replace(failed_case("a/b"), trace="s.json.case-a/b.trace")
    with Writer(path) as writer:
        writer.begin(session)
        finish(writer, session, 9)
    store.delete(path)
    assert names(path.parent) == ["notes.txt", "other.json"]
    assert names(tmp_path) == ["outside", "runs"]


def test_deleting_a_copy_leaves_the_originals_traces(path):
    trace = store.trace_path(path, "1")
    trace.touch()
    for name in ("s.json", "copy.json"):
        store.save(session_of(replace(DONE, trace=trace.name)), path.with_name(name))
    store.delete(path.with_name("copy.json"))
    assert names(path.parent) == ["s.json", trace.name]


def test_delete_takes_a_damaged_session(path):
    path.write_text("{")
    store.delete(path)
    assert names(path.parent) == []
