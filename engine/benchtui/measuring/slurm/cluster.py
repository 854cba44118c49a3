"""All that the rest of benchtui asks of Slurm. The rest of this folder is its own business."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from benchtui.errors import InputError
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.slurm.partition import split

if TYPE_CHECKING:
    from benchtui.measuring.context import RunContext


def check(output: Path | None) -> None:
    """Raises `InputError` if no job can be submitted from here."""
    from benchtui.measuring.slurm.commands import lack_of_slurm

    if lack := lack_of_slurm():
        raise InputError(lack)
    if output is None:
        raise InputError("Slurm jobs report through files beside the session. Give an output.")


def run(context: "RunContext", standing: Standing, *, is_resumed: bool, retry: bool) -> None:
    from benchtui.measuring.slurm.scheduler import SlurmScheduler

    SlurmScheduler(context, standing, is_resumed=is_resumed, retry=retry).run()


def discard_jobs(session: Path) -> None:
    """Cancels a session's jobs, and removes their files."""
    from benchtui.measuring.slurm.files import JobFiles

    for files in JobFiles.beside(session):
        files.discard()


def caveats(standing: Standing) -> Iterator[str]:
    if (settings := standing.preset.slurm) is None:
        return
    runnable = (case for case in standing.cases.values() if case.id not in standing.obstacles)
    if not settings.gres and any(case.config.device.startswith("cuda") for case in runnable):
        yield 'Most clusters give a job no GPU unless it asks, as with slurm.gres = "gpu:1".'
    if settings.nodes > max(case.config.workers for case in standing.cases.values()):
        yield f"Each job takes {settings.nodes} nodes, and no case has that many workers."


def describe(
    standing: Standing, name_cases: Callable[[list[str]], str], is_resumed: bool
) -> Iterator[str]:
    """What would be submitted, a line at a time."""
    from benchtui.measuring.slurm.commands import lack_of_slurm

    assert standing.preset.slurm is not None
    if is_resumed:
        yield "Only what this session's Slurm jobs have not done, or will not, is submitted."
    else:
        runnable = [case for case in standing.cases.values() if case.id not in standing.obstacles]
        portions = split(runnable, standing.pairs, standing.preset.slurm.max_jobs)
        for number, portion in enumerate(portions, 1):
            yield f"Slurm job {number}: #{name_cases([case.id for case in portion.cases])}"
    yield "Each node works out `auto`, and whether it has the device and the framework."
    if lack := lack_of_slurm():
        yield lack
