"""A builder's case is what its label says, or has no number, on every runtime."""

import re
from pathlib import Path

import pytest
from runtimes.entries import ENTRIES

NETS = Path(__file__).parent / "nets/odd_nets.py"
SLOW, TENSORFLOW = pytest.mark.slow, ENTRIES["tensorflow"].marks
# The others are about the times, of which these cases have too few.
OF_THE_MODEL = {"no_work", "size_unseen", "inputs_changed", "non_finite", "precision_partial"}
OF_THE_MODEL |= {"settings_restored", "not_eager", "threads_exceeded", "label_unchecked"}
WAYS = {
    "torch": ("torch", "eager"),
    "eager": ("tensorflow", "eager"),
    "graph": ("tensorflow", "graph"),
}


def cases(names, *rows):
    """A row ends with the ways to run it. Those with a ~ are left to the slow run."""
    params = []
    for *values, ways in rows:
        for way in ways.split():
            name = way.lstrip("~")
            marks = [*(TENSORFLOW if name != "torch" else ()), *([SLOW] if way != name else [])]
            params.append(pytest.param(name, *values, marks=marks))
    return pytest.mark.parametrize(("way", *names.split()), params)


def outcome(case):
    """The reason for a case with no number, and otherwise its warnings."""
    if case.status != "ok":
        assert (case.status, case.latency) == ("unsupported", None), case.log
        assert case.hint
        return case.reason
    return {warning.code for warning in case.warnings} & OF_THE_MODEL


def agrees(case, expected):
    found = outcome(case)
    return found == expected if isinstance(expected, set) else expected in str(found)


@pytest.fixture
def net(measure, way):
    framework, execution = WAYS[way]
    return lambda name, **keys: measure(
        model=f"{NETS}:{name}", framework=framework, execution=execution, **keys
    )


@cases(
    "how expected",
    ("generator", "returns a generator object", "torch ~eager ~graph"),
    ("map", "returns a map object", "~torch ~eager"),
    ("future", "returns a Future object", "torch ~eager ~graph"),
    ("coroutine", "returns a coroutine object", "~torch ~eager ~graph"),
    ("remembered", "same stored answer", "torch eager"),
    ("remembered", set(), "~graph"),  # the graph holds the work, and not the cache
    ("made by the builder", "same stored answer", "~torch ~eager ~graph"),
    ("stored, after a sleep", {"no_work"}, "torch ~eager"),
    ("left to a thread", {"no_work"}, "~torch ~eager"),
    ("waited for", set(), "~torch ~eager"),
    ("by numpy", set(), "~torch ~eager"),
    ("into a bound buffer", set(), "torch ~eager"),
)
def test_an_answer_must_be_computed_within_its_step(net, how, expected):
    case = net("answers", options={"how": how})
    assert agrees(case, expected), outcome(case)


@cases("", ("~torch",))
def test_an_output_that_lies_in_a_file_is_not_written_to(net, tmp_path):
    (path := tmp_path / "data").write_bytes(b"\1\2")
    case = net("file_backed", options={"path": str(path)})
    assert (outcome(case), set(case.log.splitlines())) == ({"no_work"}, {"[1, 2]"})


@cases(
    "name batch_size expected",
    ("ignores_batch", 7, "never reads batch_size", "torch ~eager ~graph"),
    ("ignores_batch", 16, "never reads batch_size", "~torch ~graph"),  # which is also its width
    ("ignores_batch", 1, set(), "~torch ~graph"),
    ("ignores_length", 7, "never reads sequence_length", "torch ~eager ~graph"),
    ("sleeps", 7, set(), "torch"),
)
def test_a_size_that_the_builder_never_reads_is_not_its_label(net, name, batch_size, expected):
    case = net(name, batch_size=batch_size)
    assert agrees(case, expected), outcome(case)


@cases(
    "how expected",
    ("capped", "did not run with batch_size = 7", "torch ~eager ~graph"),
    ("first row only", {"size_unseen"}, "~torch ~eager ~graph"),
    ("truncated", {"size_unseen"}, "torch ~eager ~graph"),
    ("time-major", set(), "~torch ~eager ~graph"),
    ("end to end", set(), "~torch ~eager ~graph"),
    ("ragged", set(), "torch ~eager ~graph"),
    ("dict", set(), "~torch ~eager ~graph"),
    ("self-fed", set(), "torch ~eager ~graph"),
)
def test_a_batch_may_have_any_form_but_must_all_be_there(net, how, expected):
    case = net("sized", batch_size=7, sequence_length=30, options={"how": how})
    assert agrees(case, expected), outcome(case)


@cases(
    "how",
    ("in place", "torch ~eager"),
    ("numpy", "~torch"),
)
def test_each_step_sees_the_builders_batch(net, how):
    case = net("changes_input", options={"how": how})
    assert (outcome(case), set(re.findall("^saw (.*)", case.log, re.M))) == (set(), {"1.0"})


@cases("how", ("later", "~torch ~eager"), ("queue", "~torch ~eager"), ("object", "torch ~eager"))
def test_a_batch_that_cannot_be_put_back_is_a_warning(net, how):
    assert outcome(net("changes_input", options={"how": how})) == {"inputs_changed"}


@cases("", ("torch ~eager ~graph",))
def test_an_output_that_overflows_after_the_first_step_is_a_warning(net):
    assert outcome(net("overflows")) == {"non_finite"}


@cases(
    "precision options expected",
    ("fp32", {"dtype": "bfloat16"}, "is in bfloat16, not fp32", "torch ~eager ~graph"),
    ("fp32", {"dtype": "float64", "layers": 2}, {"precision_partial"}, "~torch ~eager ~graph"),
    ("fp32", {"dtype": "float64", "layers": 12}, set(), "~torch ~graph"),
    ("bf16", {"dtype": "float32"}, "is in float32, not bf16", "torch ~eager graph"),
)
def test_most_of_the_work_must_be_in_the_precision(net, precision, options, expected):
    case = net("typed", precision=precision, options=options)
    assert agrees(case, expected), outcome(case)


@cases(
    "name expected",
    ("mixes_on_purpose", set(), "torch ~eager ~graph"),
    ("ignores_precision", "is in float32, not bf16", "~torch ~graph"),
)
def test_a_builder_that_takes_the_precision_only_has_to_use_it(net, name, expected):
    case = net(name, precision="bf16")
    assert agrees(case, expected), outcome(case)
