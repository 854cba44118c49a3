"""A report leads with its answer, and stays short."""

import io
import re

from doubles.sessions import failed_case, session_of, timed_case
from msgspec.structs import replace
from rich.console import Console

import benchtui
from benchtui.results.session.case import CaseResult, Requirement
from benchtui.results.session.serving import Serving
from benchtui.results.session.tuning import Tuning
from benchtui.spec.conversion import Output
from benchtui.spec.estimate import Estimate
from benchtui.spec.profile import Breakdown, GroupCost
from benchtui.spec.warnings import Notice
from benchtui.view.changes import changes_of
from benchtui.view.export.markdown import session_markdown
from benchtui.view.html.render import session_page
from benchtui.view.labels import Labels
from benchtui.view.lead import lead_sentence
from benchtui.view.terminal.tables import session_report
from benchtui.view.text import from_home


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
    assert lead(timed_case(), timed_case("2", batch_size=2)) == "A step takes 10.0 ms in each case."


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
        return re.findall(r"In (\w+), against the original", " ".join(changes_of(found).closing))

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


def test_a_load_names_the_rates_at_which_it_falls_behind():
    full = Serving(achieved_per_s=12, requests=600, saturated=True)
    said = lead(served("1", 10), replace(served("2", 20), latency=None, serving=full))
    assert said.startswith("It serves 10.0") and said.endswith("It cannot keep up in #2.")


def test_the_shares_of_a_profile_count_the_optimizer_and_the_input():
    found = Breakdown(
        execution="eager",
        step_s=1,
        forward_s=0.2,
        remainder_s=0,
        optimizer_s=0.5,
        input_s=0.3,
        groups={"conv": GroupCost(time_s=0.2)},
    )
    said = lead(replace(timed_case(), breakdown=found))
    assert said.endswith("optimizer (50%), waiting for input (30%), convolution (20%).")


def test_a_case_with_no_estimate_is_not_said_to_be_too_large():
    sizes = {"peak_bytes": 2**30, "allowance_bytes": 0, "limit_bytes": 2**31, "limit_of": "a card"}
    fields = {"status": "estimated", "estimate": Estimate(fits=True, **sizes)}
    cases = [CaseResult(id=str(n), config={"batch_size": n}, **fields) for n in (1, 2)]
    assert lead(*cases, failed_case("3", "unsupported")) == (
        "2 of 2 cases should fit. Their peaks are ~1.00 GiB. There is no estimate for 1 other."
    )


def test_a_comparison_says_whose_figures_a_shared_warning_has():
    def busy(cores):
        said = Notice(code="busy_machine", message=f"Other work kept {cores} cores busy.")
        return replace(timed_case(str(cores), batch_size=cores), warnings=[said])

    quiet = session_of(timed_case("1"), timed_case("2", batch_size=2))
    notes = changes_of(benchtui.compare(quiet, session_of(busy(1), busy(2)))).closing
    assert notes[1].endswith("Other work kept 1 cores busy. (Figures of batch 1.)")


def test_a_search_says_in_every_format_that_its_laps_are_rough_and_no_more_than_its_table():
    hidden = replace(timed_case("3", batch_size=3), output_error=0.5)
    session = session_of(timed_case("1"), timed_case("2", batch_size=2), hidden)
    session.tuning = Tuning(goal="latency", plain="1", outcome="better", winner="2")
    console = Console(width=200, file=io.StringIO())
    console.print(session_report(session, 200))
    for text in (console.file.getvalue(), session_markdown(session), session_page(session)):
        assert "are from the final" in text
    assert "#3" not in console.file.getvalue()


def test_the_home_folder_is_a_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    assert from_home(tmp_path / "me" / "cache") == "~/cache"
    assert from_home(tmp_path / "meg") == str(tmp_path / "meg")


def test_a_card_that_has_not_got_its_number_yet_is_no_other_device():
    started, waiting = {"device": "cuda:0"}, {"device": "cuda"}
    assert Labels([started, waiting]).shared == started
    assert Labels([{"device": "cuda:1"}, waiting]).varying == ["device"]
    assert Labels([started, waiting], planned=True).varying == ["device"]


def test_a_title_tells_of_random_weights_when_a_hub_model_is_among_several():
    def title(*models):
        return Labels([{"model": model, "weights": "random"} for model in models]).title()

    assert title("bert-base", "hf:google-t5/t5-small") == "weights random"
    assert title("bert-base", "resnet18") == ""
