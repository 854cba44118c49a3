"""What holds for any preset, any session and any cut. The examples are the same on every run."""

import itertools
import json
import tomllib
from pathlib import Path

import msgspec
import pytest
import tomli_w
from doubles.sessions import failed_case, session_of, timed_case
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from benchtui.errors import InputError
from benchtui.measuring import events
from benchtui.preset.cases import case_count, expand, matches, settle
from benchtui.preset.files import parse_toml
from benchtui.preset.problems import Problems
from benchtui.preset.validation import TOP_LEVEL, validate
from benchtui.results.session import store
from benchtui.results.session.case import CaseResult
from benchtui.results.session.journal import JournalLine
from benchtui.spec.axes import AXES
from benchtui.spec.identity import identity
from benchtui.view.text import plain

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)

VALUES = {
    "model": ["bert-tiny", "gpt2-tiny", "resnet18", "hf:org/name", "keras:VGG16"],
    "framework": ["torch", "tensorflow"],
    "mode": ["inference", "train", "generate", "load"],
    "batch_size": [1, 2, 8],
    "sequence_length": ["auto", 8, 128],
    "optimizer": ["none", "sgd"],
    "cache": ["dynamic", "static"],
}
AXIS_VALUES = {
    axis: st.lists(st.sampled_from(values), min_size=1, max_size=2)
    for axis, values in VALUES.items()
}
matrices = st.fixed_dictionaries(
    {"model": AXIS_VALUES["model"]}, optional={a: v for a, v in AXIS_VALUES.items() if a != "model"}
)
# An alphabet of its own spares Hypothesis its table of Unicode, which takes seconds to make.
words = st.text("aZ0 _.=\"'\\[]{}#\n\r\t\x00\x1b\x7f\x9b\u2028é漢🙂", max_size=8)
scalars = st.booleans() | st.integers(-(2**63), 2**63 - 1) | words
scalars |= st.floats(allow_nan=False, allow_infinity=False)
data = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
tables = st.dictionaries(words, data, max_size=3)
cases = st.builds(
    timed_case, medians=st.lists(st.floats(1e-9, 1e4), min_size=1, max_size=3), options=tables
) | st.builds(failed_case, reason=words.filter(bool), options=tables)
sessions = st.builds(
    lambda found, name: session_of(
        *(replace(c, id=str(n)) for n, c in enumerate(found)), name=name
    ),
    st.lists(cases, min_size=1, max_size=3),
    words,
)


def preset_of(**table):
    return validate(table, Path.cwd(), Problems(), check_paths=False)


def identities(preset):
    return [identity(case.config.table) for case in expand(preset)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded
@given(matrices)
def test_each_combination_is_one_case_and_no_case_comes_twice(matrix):
    preset = preset_of(matrix=matrix)
    defaults = {name: axis.default for name, axis in AXES.items()}
    combinations = (dict(zip(matrix, v, strict=True)) for v in itertools.product(*matrix.values()))
    wanted = {identity(settle(defaults | chosen, preset).table) for chosen in combinations}
    assert sorted(identities(preset)) == sorted(wanted)
    assert len(wanted) <= case_count(preset)


@seeded
@given(matrices, st.sampled_from(sorted(VALUES)), st.data())
def test_an_exclude_removes_what_it_matches_and_keeps_the_order(matrix, axis, data):
    row = {axis: data.draw(AXIS_VALUES[axis])}
    whole = preset_of(matrix=matrix)
    kept = [identity(c.config.table) for c in expand(whole) if not matches(c.config, row, whole)]
    assert identities(preset_of(matrix=matrix, exclude=[row])) == kept


@seeded
@given(matrices, st.sampled_from([str.upper, str.title]), st.sampled_from(["", "s"]))
def test_spelling_and_repeats_do_not_change_the_plan(matrix, recase, plural):
    typed = {
        recase(axis.replace("_", "-") + plural): [
            v if ":" in str(v) else recase(str(v)) for v in vs * 2
        ]
        for axis, vs in matrix.items()
    }
    assert identities(preset_of(MATRIX=typed)) == identities(preset_of(matrix=matrix))


@seeded
@given(matrices, tables)
def test_a_preset_reads_back_as_itself(matrix, options):
    preset = preset_of(matrix={**matrix, "options": options})
    assert preset_of(**parse_toml(Path("p.toml"), tomli_w.dumps(preset.to_table()))) == preset
    assert preset_of(**json.loads(json.dumps(preset.to_table()))) == preset


@settings(seeded, max_examples=150)
@given(st.sampled_from([*TOP_LEVEL, *AXES]), st.sampled_from(["axis", "time", "seed"]), data)
def test_any_value_is_accepted_or_refused_with_a_message(key, inner, value):
    matrix = {"model": "gpt2"} | ({key: value} if key in AXES else {})
    for extra in ({},) if key in AXES else ({key: value}, {key: {inner: value}}):
        try:
            assert expand(preset_of(**{"matrix": matrix, **extra}))
        except InputError as error:
            assert key in str(error)


@seeded
@given(sessions, data)
def test_a_session_and_its_unknown_fields_survive_json_and_toml(folder, session, unknown):
    table = store.to_table(session)
    table["later"] = table["environment"]["later"] = table["cases"][-1]["later"] = unknown
    (folder / "a.json").write_text(json.dumps(table))
    store.save(store.load(folder / "a.json"), folder / "b.toml")
    store.save(store.load(folder / "b.toml"), folder / "c.json")
    assert tomllib.loads((folder / "b.toml").read_text()) == table
    assert json.loads((folder / "c.json").read_text()) == table
    assert store.load(folder / "c.json").cases == session.cases


@seeded
@given(sessions, st.floats(0, 1))
def test_a_journal_cut_anywhere_gives_the_cases_before_the_cut(folder, session, share):
    pending = [CaseResult(id=case.id, config={}) for case in session.cases]
    store.save(replace(session, state="running", cases=pending), folder / "s.json")
    lines = (
        b"\n".join(msgspec.json.encode(JournalLine(None, [case])) for case in session.cases) + b"\n"
    )
    cut = round(share * len(lines))
    (folder / "s.json.journal").write_bytes(lines[:cut])
    whole = lines[: cut + 1].count(b"\n")
    assert store.load(folder / "s.json").cases == session.cases[:whole] + pending[whole:]


@seeded
@given(cases, words, st.floats(0, 1))
def test_an_event_is_one_line_and_a_torn_one_is_never_misread(case, text, share):
    for event in (events.CaseFinished(case), events.Log("1", text), events.RunWarning(text)):
        line = events.encode(event)
        assert (line.count(b"\n"), events.decode(line)) == (1, event)
        with pytest.raises(msgspec.DecodeError):
            events.decode(line[: int(share * (len(line) - 2))])


@seeded
@given(words)
def test_no_text_can_steer_a_terminal(text):
    assert plain(text).isprintable()
