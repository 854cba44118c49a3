"""`benchtui run --dry-run`"""

from rich.text import Text

from benchtui.cli.consoles import results_console
from benchtui.preset.cases import planned_cases
from benchtui.preset.pairs import find_pairs
from benchtui.preset.schema import Preset
from benchtui.preset.support import known_obstacle
from benchtui.results.session import CaseResult
from benchtui.view.labels import Labels, heading
from benchtui.view.tables import bare_table, notes
from benchtui.view.text import axis_value, plain, plural


def print_plan(preset: Preset) -> None:
    cases = planned_cases(preset)
    obstacles = {case.id: found for case in cases if (found := known_obstacle(case))}
    pairs = find_pairs(preset, [case for case in cases if case.id not in obstacles])
    baselines = {pair.candidate.id: pair.baseline.id for pair in pairs}
    labels = Labels([case.config for case in cases])
    axes = labels.varying or ["model"]

    table = bare_table("#", *map(heading, axes), "plan")
    for case in cases:
        plan = Text(f"compare with #{baselines[case.id]}" if case.id in baselines else "run")
        values = (Text(axis_value(case.config.get(axis))) for axis in axes)
        table.add_row(
            case.id, *values, Text("unsupported", "yellow") if case.id in obstacles else plan
        )
    refused = [
        CaseResult(id=case_id, config={}, status=found.status, reason=found.reason, hint=found.hint)
        for case_id, found in obstacles.items()
    ]

    summary = plural(len(cases), "case") + f", {len(refused)} unsupported" * bool(refused)
    console = results_console()
    console.print(Text.assemble((plain(preset.name), "bold"), f": {summary}"))
    console.print(Text(labels.title(), "dim"), "", table, *notes(refused), sep="\n")
    if any(case.model.family is None and case.model.kind != "builder" for case in cases):
        console.print("Cases may merge once a hub model's config shows which axes it uses.")
