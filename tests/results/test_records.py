"""A case as one flat row."""

from doubles.sessions import timed_case
from msgspec.structs import replace

from benchtui.results.session.case import Generation, Revision
from benchtui.results.session.records import record


def test_no_result_hides_the_axis_of_its_name():
    axes = {"data": "texts.txt", "revision": "main", "new_tokens": 32}
    case = replace(timed_case(**axes), generation=Generation(first_token_s=0.1, new_tokens=7))
    assert axes.items() <= record(case).items()
    row = record(replace(case, revision=Revision(commit="abc", subject="Fix")))
    assert (row["revision"], row["revision_commit"]) == ("main", "abc")


def test_a_figure_keeps_its_column_where_the_case_has_no_such_axis():
    case = replace(timed_case(), generation=Generation(first_token_s=0.1, new_tokens=7))
    assert record(case)["new_tokens"] == 7
