"""Which cases the excludes drop, and at what cost."""

import pytest

from benchtui.preset import excludes
from benchtui.preset.cases import expand, unmatched_excludes


def test_the_work_grows_with_the_sum_of_cases_and_excludes(make_preset, monkeypatch):
    sizes = list(range(1, 21))
    rows = [{"batch_size": b, "sequence_length": s} for b in sizes for s in sizes[:10]]
    preset = make_preset(model="gpt2", batch_size=sizes, sequence_length=sizes, exclude=rows)
    looked_at, hashable = [], excludes._hashable
    monkeypatch.setattr(excludes, "_hashable", lambda v: looked_at.append(v) or hashable(v))
    assert {case.config.sequence_length for case in expand(preset)} == set(sizes[10:])
    assert unmatched_excludes(preset) == []
    assert 0 < len(looked_at) < 5 * (400 + 200)


@pytest.mark.parametrize(
    ("rows", "left", "idle"),
    [
        ([{"sequence_length": "auto"}], [(8, 1), (8, 2)], []),
        ([{"options": {"b": [2], "a": 0}}, {"sequence_length": 9}], [(8, 1), (128, 1)], [1]),
        ([{"sequence_length": [8, 128], "options": {}}, {"model": "gpt2"}], [], [0]),
    ],
)
def test_an_exclude_matches_on_all_its_own_axes_and_no_others(make_preset, rows, left, idle):
    options = [{"a": 0, "b": [1]}, {"a": 0, "b": [2]}]
    preset = make_preset(model="gpt2", sequence_length=[8, 128], options=options, exclude=rows)
    found = [(case.config.sequence_length, *case.config.options["b"]) for case in expand(preset)]
    assert (found, unmatched_excludes(preset)) == (left, idle)
