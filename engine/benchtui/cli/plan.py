"""What a preset will do, worked out before anything runs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from benchtui.cli.consoles import results_console
from benchtui.errors import InputError
from benchtui.measuring.slurm.shares import split
from benchtui.preset.placement import placed_cases, placed_obstacle, placed_pairs
from benchtui.preset.schema import Preset
from benchtui.preset.secrets import Secrets
from benchtui.results.session import CaseResult
from benchtui.view.labels import Labels, heading
from benchtui.view.tables import bare_table, id_ranges, notes
from benchtui.view.text import axis_value, plain, plural

if TYPE_CHECKING:
    from benchtui.measuring.resuming import Remainder


class Plan:
    def __init__(self, preset: Preset, remainder: "Remainder | None" = None) -> None:
        """With a remainder, only what is left of a session is shown."""
        self.preset = preset
        self.cases = cases = placed_cases(preset)
        self._shown = remainder.cases if remainder else cases
        self._kept = remainder.earlier.results if remainder else {}
        self.is_gated = bool(preset.compare and preset.compare.fail_on_slower)
        self._obstacles = {c.id: found for c in cases if (found := placed_obstacle(preset, c))}
        self._runnable = [case for case in cases if case.id not in self._obstacles]
        self._pairs = remainder.earlier.pairs if remainder else placed_pairs(preset, self._runnable)
        if self.is_gated and not placed_pairs(preset, cases):
            raise InputError(
                "No two cases differ only by the compared axis, so the gate could never pass. "
                "Choose an axis that applies to these models."
            )

    def caveats(self) -> Iterator[str]:
        paired = {case.id for pair in self._pairs for case in (pair.baseline, pair.candidate)}
        alone = [case.id for case in self._runnable if case.id not in paired]
        if self.preset.compare and alone:
            axis = self.preset.compare.axis
            yield f"#{id_ranges(alone)}: not compared, as no other case differs only by {axis}."
        if (slurm := self.preset.slurm) is None:
            return
        if not slurm.gres and any(c.config["device"].startswith("cuda") for c in self._runnable):
            yield 'Most clusters give a job no GPU unless it asks, as with slurm.gres = "gpu:1".'
        if slurm.nodes > max(case.config["workers"] for case in self.cases):
            yield f"Each job takes {slurm.nodes} nodes, and no case has that many workers."

    def print(self) -> None:
        baselines: dict[str, list[str]] = defaultdict(list)
        for pair in self._pairs:
            baselines[pair.candidate.id].append(pair.baseline.id)
        secrets = Secrets(self.preset.to_table())
        configs = {case.id: secrets.hide(case.config) for case in self.cases}
        labels = Labels(list(configs.values()), planned=True)
        axes = labels.varying or ["model"]
        table = bare_table("#", *map(heading, axes), "plan")
        for case in self._shown:
            if case.id in self._obstacles:
                plan = Text("unsupported", "yellow")
            elif case.id in baselines:
                plan = Text(f"compare with #{id_ranges(baselines[case.id])}")
            else:
                plan = Text("keep" if case.id in self._kept else "run")
            cells = (Text(axis_value(configs[case.id].get(axis))) for axis in axes)
            table.add_row(case.id, *cells, plan)
        shown = {case.id for case in self._shown}
        refused = [
            CaseResult(id=i, config={}, status=found.status, reason=found.reason, hint=found.hint)
            for i, found in self._obstacles.items()
            if i in shown
        ]

        summary = plural(len(shown - set(self._kept)), "case")
        summary += " left" * (self._shown is not self.cases)
        summary += f", {len(refused)} unsupported" * bool(refused)
        console = results_console()
        console.print(
            Text.assemble((plain(secrets.redact(self.preset.name)), "bold"), f": {summary}")
        )
        console.print(Text(labels.title(), "dim"), "", table, *notes(refused), sep="\n")
        if any(case.model.family is None and case.model.kind != "builder" for case in self.cases):
            console.print("Cases may merge once a hub model's config shows which axes it uses.")
        if self.preset.slurm:
            console.print(Text("\n".join(["", *self._jobs(self.preset.slurm.max_jobs)])))

    def _jobs(self, most: int) -> Iterator[str]:
        if self._shown is self.cases:
            pairs = [(pair.baseline.id, pair.candidate.id) for pair in self._pairs]
            for number, share in enumerate(split(self._runnable, pairs, most), 1):
                yield f"Slurm job {number}: #{id_ranges([case.id for case in share.cases])}"
        else:
            yield "Only what this session's Slurm jobs have not done, or will not, is submitted."
        yield "Each node works out `auto`, and whether it has the device and the framework."
        from benchtui.measuring.slurm.commands import lack_of_slurm

        if lack := lack_of_slurm():
            yield lack
