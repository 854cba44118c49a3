"""What a preset will do, worked out before anything runs."""

from collections import defaultdict
from collections.abc import Iterator

from rich.text import Text

from benchtui.cli.consoles import results_console
from benchtui.errors import InputError
from benchtui.measuring.data_store import checked_data
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.slurm import cluster
from benchtui.preset.pairs import find_pairs
from benchtui.preset.secrets import Secrets
from benchtui.results.session.case import CaseResult
from benchtui.view.labels import Labels, heading
from benchtui.view.notes import id_ranges
from benchtui.view.terminal.tables import bare_table, notes
from benchtui.view.text import axis_value, plain, plural


def check_gate(standing: Standing) -> None:
    preset = standing.preset
    if preset.is_gated and not find_pairs(preset, standing.cases.values()):
        raise InputError(
            "No two cases differ only by the compared axis, so the gate could never pass. "
            "Choose an axis that applies to these models."
        )


def caveats(standing: Standing) -> Iterator[str]:
    settled = {*standing.obstacles}.union(*standing.pairs)
    alone = [case_id for case_id in standing.cases if case_id not in settled]
    if (compare := standing.preset.compare) and alone:
        yield f"#{id_ranges(alone)}: not compared, as no other case differs only by {compare.axis}."
    yield from cluster.caveats(standing)


def print_plan(standing: Standing, *, is_resumed: bool = False) -> None:
    """What is left to do."""
    checked_data(standing)
    preset, cases = standing.preset, standing.remaining()
    baselines: dict[str, list[str]] = defaultdict(list)
    for pair in standing.open_pairs():
        baselines[pair.candidate].append(pair.baseline)
    secrets = Secrets(preset.to_table())
    configs = {case.id: secrets.hide(case.config.table) for case in standing.cases.values()}
    labels = Labels(list(configs.values()), planned=True)
    axes = labels.varying or ["model"]
    table, refused = bare_table("#", *map(heading, axes), "plan"), []
    for case in cases:
        if why := standing.obstacles.get(case.id):
            plan = Text("unsupported", "yellow")
            refused.append(
                CaseResult(
                    id=case.id, config={}, status=why.status, reason=why.reason, hint=why.hint
                )
            )
        elif case.id in baselines:
            plan = Text(f"compare with #{id_ranges(baselines[case.id])}")
        else:
            plan = Text("keep" if case.id in standing.kept else "run")
        cells = (Text(axis_value(configs[case.id].get(axis))) for axis in axes)
        table.add_row(case.id, *cells, plan)

    summary = plural(sum(case.id not in standing.kept for case in cases), "case")
    if is_resumed:
        summary += " left"
    if refused:
        summary += f", {len(refused)} unsupported"
    console = results_console()
    console.print(Text.assemble((plain(secrets.redact(preset.name)), "bold"), f": {summary}"))
    console.print(Text(labels.title(), "dim"), "", table, *notes(refused), sep="\n")
    models = (case.model for case in standing.cases.values())
    if any(model.family is None and model.kind != "builder" for model in models):
        console.print("Cases may merge once a hub model's config shows which axes it uses.")
    if not preset.runs_here:
        console.print(Text("\n".join(["", *cluster.describe(standing, id_ranges, is_resumed)])))
