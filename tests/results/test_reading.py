"""A report leads with its answer, and stays short."""

import io
import re

from doubles.sessions import failed_case, session_of, timed_case
from msgspec.structs import replace
from rich.console import Console

import benchtui
from benchtui.results.session.case import Requirement
from benchtui.results.session.serving import Serving
from benchtui.spec.conversion import Output
from benchtui.spec.warnings import Notice
from benchtui.view.changes import closing
from benchtui.view.labels import Labels
from benchtui.view.lead import lead_sentence
from benchtui.view.terminal.tables import session_report


def lead(*cases):
    return lead_sentence(session_of(*cases), Labels([case.config for case in cases]))


def printed(*cases, width=80):
    console = Console(width=width, file=io.StringIO())
    console.print(session_report(session_of(*cases), width))
    return console.file.getvalue()


def served(case_id, rate, *verdicts):
    return replace(
        timed_case(case_id, mode="serve", rate=rate),
        serving=Serving(achieved_per_s=rate, requests=600),
        requirements=[Requirement(name="p99", limit=1, verdict=one) for one in verdicts],
    )


def test_a_sweep_leads_with_its_two_ends():
    slow = timed_case("1", (0.2, 0.2, 0.2), batch_size=8)
    said = lead(slow, timed_case("2"), failed_case("3", batch_size=64))
    assert said.startswith("A step takes from 10.0 ms")
    assert said.index("(#2)") < said.index("200 ms") < said.index("(#1)")
    assert lead(failed_case()) is None


def test_a_load_leads_with_the_highest_rate_that_meets_the_limits():
    said = lead(served("1", 10, "met"), served("2", 20, "met"), served("3", 40, "unclear"))
    assert said.startswith("It serves 20.0 requests/s (#2)")
    assert said.endswith("which meets the requirements.")
    assert "not shown to meet" in lead(served("1", 10, "missed"))
    full = Serving(achieved_per_s=10, requests=600, saturated=True)
    assert "cannot keep up" in lead(replace(served("1", 20), latency=None, serving=full))


def test_a_warning_of_many_cases_takes_one_note():
    cases = [
        replace(
            timed_case(str(n), batch_size=n),
            warnings=[Notice(code="busy_machine", message=f"Other work kept {n} cores busy.")],
        )
        for n in range(1, 9)
    ]
    (note,) = (line for line in printed(*cases).splitlines() if "Other work" in line)
    assert note.split()[0] == "#1-8" and "(Figures of #1.)" in note


def test_two_sessions_with_the_same_answers_say_them_once():
    def sides_named(*errors):
        outputs = (Output(error=error, inputs=12, basis="data") for error in errors)
        found = benchtui.compare(*(session_of(replace(timed_case(), output=o)) for o in outputs))
        return re.findall(r"In (\w+), against the original", " ".join(closing(found)))

    assert (sides_named(0.1, 0.1), sides_named(0.1, 0.2)) == (["both"], ["base", "new"])


def test_long_names_are_whole_in_a_narrow_terminal():
    names = [f"hf:an-organisation/a-long-name-{size}-of-a-model-v2" for size in ("small", "large")]
    out = printed(*(timed_case(str(n), model=name) for n, name in enumerate(names, 1)), width=60)
    assert all(name in out for name in names)
    assert max(map(len, out.splitlines())) <= 60


def test_a_case_keeps_each_of_its_warnings_of_one_kind():
    words = ("alpha", "beta", "gamma", "delta", "epsilon", "zeta")
    notices = [Notice(code="busy_machine", message=f"It is {word}.") for word in words]
    out = printed(replace(timed_case("1"), warnings=notices))
    assert all(word in out for word in words)
