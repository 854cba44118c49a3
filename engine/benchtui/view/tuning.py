"""A search's answer, and its race, in words."""

from benchtui.results.comparison.frontier import error_of
from benchtui.results.session.case import FAULTS, CaseResult
from benchtui.results.session.model import Session
from benchtui.results.session.tuning import OUT_OF_TIME, Tuning
from benchtui.view.answers import answers_line
from benchtui.view.gates import requirement_line
from benchtui.view.labels import Labels, phrase
from benchtui.view.notes import id_ranges
from benchtui.view.text import clock, plain, plural, rounded, seconds, size

TUNING_STYLES = {"better": "green", "plain": "", "none": "red", "racing": "yellow"}
SEARCH_PRIORITIES = {  # of its table's columns
    "samples/s": 0,
    "host mem": 2,
    "GPU mem": 2,
    "95% CI": 3,
    "file": 4,
    "required": 9,
}
_OF_THE_WORK = ("sequence_length", "image_size", "audio_seconds", "new_tokens")


def answer_of(session: Session, tuning: Tuning, labels: Labels) -> str:
    said = _outcome(session, tuning, labels)
    cut = tuning.out.get(OUT_OF_TIME, 0) + sum(case.status == "timeout" for case in session.cases)
    caveats = []
    if tuning.unproven:
        ids = plain(id_ranges(sorted(tuning.unproven, key=int)))
        caveats.append(f"#{ids} did better, but could not be shown to meet the limits")
    if tuning.untried:
        caveats.append(
            f"#{plain(tuning.untried)} looked within the limits, but there was no time to "
            "measure it again"
        )
    if cut and tuning.outcome != "racing":
        caveats.append(
            f"{plural(cut, 'candidate')} ran out of time, so a larger budget may find better"
        )
    return f"{said.removesuffix('.')}. {'. '.join(caveats)}." if caveats else said


def _outcome(session: Session, tuning: Tuning, labels: Labels) -> str:
    cases = {case.id: case for case in session.cases}

    def name(case_id: str) -> str:
        return f"{labels.name(cases[case_id].config)} (#{plain(case_id)})"

    if tuning.outcome == "racing":
        sound = (one for one in tuning.contenders if cases[one.case_id].status not in FAULTS)
        if (best := next(sound, None)) is None:
            return "No candidate has a figure yet."
        gain = f"about {best.gain:.1f}x as good as {yardstick_of(tuning)}"
        if tuning.yardstick == best.case_id != tuning.plain:
            gain = "the only one in the race"
        return f"Best so far: {name(best.case_id)}, {gain}, and not yet measured again."
    if tuning.winner is None:
        if (nearest := cases.get(tuning.nearest_miss or "")) is None:
            if (first := cases[tuning.plain]).status != "ok":
                return f"The plain model did not run. {plain(first.reason or '')}"
            return "Nothing qualifies."
        lines = "; ".join(
            requirement_line(one) for one in nearest.requirements if one.verdict != "met"
        )
        if nearest.serving and nearest.is_saturated:
            lines = f"it falls behind, at {rounded(nearest.serving.achieved_per_s)} requests/s."
        verdicts = {one.verdict for one in nearest.requirements} - {"met"}
        is_unclear = nearest.status == "ok" and verdicts == {"unclear"}
        lead = "Nothing qualifies. The nearest miss"
        if tuning.untried or is_unclear:
            lead = "Nothing was shown to qualify. The nearest"
        return plain(f"{lead} is {name(nearest.id)}: {lines or nearest.reason}")
    winner = cases[tuning.winner]
    if tuning.outcome == "plain":
        return f"Nothing clearly beats the plain model. Ship {name(winner.id)}: {_figures(winner)}."
    answers = _answers(winner, cases[tuning.plain])
    return f"Ship {name(winner.id)}: {_gain(session, tuning)}, {_figures(winner)}. {answers}"


def yardstick_of(tuning: Tuning) -> str:
    is_plain = tuning.yardstick in (None, tuning.plain)
    return "the plain model" if is_plain else f"#{plain(tuning.yardstick or '')}"


def race_notes(tuning: Tuning) -> list[str]:
    out = ", ".join(f"{count:,} {cause}" for cause, count in tuning.out.items())
    ties = plain(id_ranges(sorted(tuning.ties, key=int)))
    measured = [tuning.plain, *filter(None, [tuning.winner]), *tuning.unproven]
    in_full = plain(id_ranges(sorted(set(measured), key=int)))
    notes = [
        f"The figures of #{in_full} are from the final. Take the others' as rough."
        if tuning.winner
        else "Figures from the race's short laps are rough.",
        ties and f"Ties, which the race could not tell from it: #{ties}.",
        f"{plural(tuning.rounds, 'round')} in {clock(tuning.spent_s)}."
        + (f" Out: {plain(out)}." if out else ""),
        tuning.saved_to and f"The winner is in {plain(tuning.saved_to)}",
    ]
    return [note for note in notes if note]


def places_in(tuning: Tuning) -> dict[str, str]:
    """A word for each case that stands out."""
    places = dict.fromkeys(tuning.frontier, "frontier") | dict.fromkeys(tuning.ties, "tie")
    return places | {tuning.plain: "plain"} | ({tuning.winner: "winner"} if tuning.winner else {})


def shown_ids(tuning: Tuning) -> set[str]:
    """Those of a short table: the frontier, and the cases that the answer names."""
    named = filter(None, (tuning.plain, tuning.winner, tuning.nearest_miss, tuning.untried))
    racing = (one.case_id for one in tuning.contenders)
    return {*tuning.frontier, *tuning.ties, *tuning.unproven, *named, *racing}


def _gain(session: Session, tuning: Tuning) -> str:
    found = next((one for one in session.comparisons if one.candidate == tuning.winner), None)
    change = found and (found.figures.get("memory") if tuning.goal == "memory" else found)
    if not change:
        return "it qualifies where the plain model does not"
    ends = [change.ci_low, change.ratio, change.ci_high]
    is_load = any(case.serving for case in session.cases)
    if tuning.goal == "throughput" and not is_load:
        ends = [end and 1 / end for end in reversed(ends)]
    low, ratio, high = ends
    what = "latency" if is_load and tuning.goal != "memory" else tuning.goal
    interval = f" ({low:.2f}-{high:.2f})" if low and high and low < high else ""
    time = f" in {found.ratio:.2f}x its time" if found and tuning.goal == "memory" else ""
    return f"{ratio:.2f}x the {what} of the plain model{interval}{time}"


def _figures(case: CaseResult) -> str:
    rate = case.samples_per_s
    held = [one.name for one in case.requirements]
    name = next((one for one in ("p99", "p90", "mean") if one in held), case.leading_statistic)
    parts = [f"{rounded(rate)} samples/s"] if rate else []
    parts.append(f"{name} {seconds(getattr(case.latency, f'{name}_s', None))}")
    parts += [size(case.memory.peak_bytes)] if case.memory and case.memory.peak_bytes else []
    return ", ".join(parts)


def _answers(case: CaseResult, plain_case: CaseResult) -> str:
    for axis in _OF_THE_WORK:
        if (own := case.config.get(axis)) != (usual := plain_case.config.get(axis)):
            return f"It does other work: {phrase(axis, own)}, against {phrase(axis, usual)}."
    if case.output and (case.output_error or 0) <= (case.output.error or 0):
        doubt = ", which shows little" if case.output.means_little else ""
        return f"Its answers: {answers_line(case.output)}{doubt}."
    if case.output_error is not None:
        return f"Its answers have a relative error of {case.output_error:.1g}."
    if any(warning.code == "not_verified" for warning in case.warnings):
        return "Its answers could not be checked."
    if error_of(case, plain_case) is None:
        return "Its answers were not compared with the plain model's."
    return "It is the plain model's own code, at other sizes."
