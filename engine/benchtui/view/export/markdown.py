"""Markdown that is ready to post: the verdict first, then what changed, and the rest folded."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from benchtui.results.comparison.matching import SessionComparison, environment_facts
from benchtui.results.session.model import Comparison, Gate, Session
from benchtui.spec.code_hashes import named
from benchtui.view import changes
from benchtui.view.columns import columns_for
from benchtui.view.gates import gate_sentence
from benchtui.view.history import briefly_listed, history_summary, told_comparisons
from benchtui.view.labels import Labels
from benchtui.view.lead import lead_sentence
from benchtui.view.moved import moved_table
from benchtui.view.notes import id_ranges, keys_of, warning_notes
from benchtui.view.sentences import comparison_sentence, side_name, summary, tally, verdict_sentence
from benchtui.view.text import plain
from benchtui.view.tuning import answer_of, race_notes

Block = list[str]  # lines with no blank one between them


def markdown_table(
    headings: Sequence[str], rows: Iterable[Iterable[str]], are_numbers: Iterable[bool]
) -> list[str]:
    head, *body = ("| " + " | ".join(map(markdown_text, row)) + " |" for row in (headings, *rows))
    return [head, "|" + "".join("---:|" if right else "---|" for right in are_numbers), *body]


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, also on GitHub, where @name and #1 would be links."""
    escaped = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", plain(text))
    # A backslash does not stop those, as they are found in the rendered text. A joiner does.
    return re.sub(r"([@#](?=\w)|:(?=//|\w+:)|\bwww(?=\.)|\bGH(?=-\d))", r"\1&#8288;", escaped)


def markdown_item(text: str) -> str:
    """A bullet whose text cannot start a heading or a list of its own."""
    return "- " + re.sub(r"^(\d+(?=[.)] )|(?=[-+#=]))", r"\1\\", markdown_text(text).strip())


def session_markdown(session: Session) -> str:
    labels, cases = Labels([case.config for case in session.cases]), briefly_listed(session)
    columns = columns_for(cases, labels)
    notes: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        if case.reason:
            notes[f"{case.reason} {case.hint or ''}"].append(case.id)
    notes |= warning_notes(cases)
    machine = ", ".join(f"{name} {value}" for name, value in environment_facts(session).items())
    is_measured = any(case.status == "ok" for case in cases)
    title = f"{session.name}: {summary(session)}"
    rest = [
        [f"Settings: {markdown_text(labels.title())}"] if labels.title() else [],
        markdown_table(
            [column.heading for column in columns],
            ([column.cell(case) for column in columns] for case in cases),
            (column.is_number for column in columns),
        ),
        [*map(markdown_item, keys_of(cases))],
        [
            markdown_item(f"{'Cases' if len(ids) > 1 else 'Case'} {id_ranges(ids)}: {note}")
            for note, ids in notes.items()
        ],
        [f"Measured on: {markdown_text(machine)}"] if machine and is_measured else [],
    ]
    if tuning := session.tuning:
        top = _top(answer_of(session, tuning, labels), None)
        return _joined([*top, [*map(markdown_item, race_notes(tuning))], *rest])
    if not (told := told_comparisons(session)):
        revisions = dict.fromkeys(side_name(case, "revision") for case in cases if case.revision)
        title += f", at {named(list(revisions))}" if revisions else ""
        lead = [*map(markdown_text, filter(None, [lead_sentence(session, labels)]))]
        return _joined([*_top(title, session.gate), lead, *rest])
    news: list[Block] = []
    same: Block = []
    for found in told:
        said = markdown_item(comparison_sentence(session, found, labels))
        if found.has_changed or found.layers or len(told) == 1:
            news += [[said], _moved(found)]
        else:
            same.append(said)
    warned = f", {len(notes)} to note" if notes else ""
    top = [*_top(_headline(session, told), session.gate), *news]
    return _joined(
        [*top, *_folded(tally(session.cases) + warned, [[markdown_text(title)], same, *rest])]
    )


def comparison_markdown(found: SessionComparison) -> str:
    def table(rows: list[list[str]]) -> Block:
        are_numbers = (heading not in ("case", "verdict") for heading in changes.HEADINGS)
        return markdown_table(changes.HEADINGS, rows, are_numbers) if rows else []

    shown = changes.changes_of(found)
    news: list[list[str]] = []
    rest: list[list[str]] = []
    for match, row in zip(found.matches, shown.rows, strict=True):
        is_news = match.now_fails or (match.comparison and match.comparison.has_changed)
        (news if is_news else rest).append(row)
    counts, *notes = shown.closing
    base, new = (commit or "no known commit" for commit in found.commits)
    title = f"{counts}: {new} against {base}" if any(found.commits) else counts
    top = [*_top(title, found.gate), table(news)]
    for name, comparison in shown.moved:
        top += [[markdown_item(name)], _moved(comparison)]
    details = [
        [*map(markdown_item, shown.preamble)],
        table(rest),
        [*map(markdown_item, notes)],
    ]
    return _joined([*top, *_folded("The other cases, the environments and the notes", details)])


def _headline(session: Session, told: Sequence[Comparison]) -> str:
    cases = {case.id: case for case in session.cases}
    axis = str(session.preset.get("compare", {}).get("axis", "model"))
    sides = {tuple(side_name(cases.get(i), axis) for i in (c.candidate, c.baseline)) for c in told}
    if len(told) == 1:
        return verdict_sentence(told[0], *sides.pop())
    words = Counter("with another output" if c.output_differs else c.verdict for c in told)
    counts = ", ".join(f"{number} {word}" for word, number in words.most_common())
    if len(sides) == 1:
        return "{} against {}: {}".format(*sides.pop(), counts)
    if said := history_summary(session):
        ends = (side_name(session.cases[end], axis) for end in (0, -1))
        return "From {} to {}: {}. {}".format(*ends, counts, said)
    return counts


def _top(title: str, gate: Gate | None) -> list[Block]:
    if gate is None:
        return [[f"### {markdown_text(title)}"]]
    lead = {"failed": "Gate failed. ", "unjudged": "Gate not judged. "}.get(gate.verdict, "")
    return [[f"### {lead}{markdown_text(title)}"], [f"**{markdown_text(gate_sentence(gate))}**"]]


def _moved(found: Comparison) -> Block:
    headings, *rows = moved_table(found) or [[]]
    return markdown_table(headings, rows, map(bool, range(len(headings)))) if rows else []


def _folded(label: str, blocks: list[Block]) -> list[Block]:
    """The label is HTML, and must hold no text of the user's."""
    return [[f"<details><summary>{label}</summary>"], *blocks, ["</details>"]]


def _joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
