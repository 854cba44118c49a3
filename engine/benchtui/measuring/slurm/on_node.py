"""A job, as its first node runs it: the ordinary scheduler on one share of the cases."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path
from typing import NoReturn

from benchtui.limits import usable_cores
from benchtui.measuring import events
from benchtui.measuring.context import RunContext, memory_limit_bytes
from benchtui.measuring.control import Control
from benchtui.measuring.environment import describe_environment
from benchtui.measuring.events import Event
from benchtui.measuring.pace import Pace
from benchtui.measuring.recorder import Recorder
from benchtui.measuring.resuming import Earlier
from benchtui.measuring.scheduler import Scheduler
from benchtui.measuring.slurm.event_file import EventWriter
from benchtui.measuring.slurm.files import JobFiles
from benchtui.measuring.slurm.order import read_order
from benchtui.measuring.templates import Templates
from benchtui.preset.axes import share_of_cores
from benchtui.preset.cases import Case
from benchtui.preset.models import locate_model
from benchtui.preset.pairs import Pair
from benchtui.preset.placement import with_threads
from benchtui.preset.problems import Problems
from benchtui.preset.secrets import Secrets
from benchtui.preset.validation import validate
from benchtui.preset.values import AUTO
from benchtui.results.session import Environment, Node, Session

_SIGNAL_LAG_S = 1.0


def run_job(folder: str) -> NoReturn:
    _Job(JobFiles(Path(folder))).run()
    # On a return submitit would write to the folder, which the submitter may be removing.
    sys.exit(0)


class _Job:
    def __init__(self, files: JobFiles) -> None:
        self._files = files
        self._control = Control()
        self._running: set[str] = set()
        # These replace submitit's handlers, which ignore a cancellation and requeue the job.
        signal.signal(signal.SIGTERM, lambda *_: self._control.stop())
        signal.signal(signal.SIGUSR2, lambda *_: self._control.stop())
        signal.signal(signal.SIGUSR1, lambda *_: self._skip())
        signal.signal(signal.SIGCONT, signal.SIG_DFL)
        self._order = read_order(files.order)
        folder = Path(self._order.preset_folder)
        self._preset = validate(self._order.preset, folder, Problems(), check_paths=False)
        node = Node(
            name=os.environ["SLURMD_NODENAME"],
            job_id=os.environ["SLURM_JOB_ID"],
            environment=describe_environment(folder),
        )
        try:
            self._writer = EventWriter(files.events, node, self._control)
        except FileExistsError:
            sys.exit("This job was requeued, and does not measure its cases twice.")

    def run(self) -> None:
        order, preset, control = self._order, self._preset, self._control
        nodes = preset.slurm.nodes if preset.slurm else 1
        cases = {
            case_id: with_threads(
                Case(case_id, config, locate_model(config["model"], preset.folder)),
                AUTO,
                share_of_cores(usable_cores(), config["workers"], nodes),
            )
            for case_id, config in order.configs.items()
        }
        pairs = [Pair(cases[baseline], cases[candidate]) for baseline, candidate in order.pairs]
        # It saves nothing here, and takes the secrets out of the events.
        session = Session(name="", state="running", preset={}, environment=Environment(), cases=[])
        recorder = Recorder(session, None, self._report, control, Secrets(order.preset))
        with Templates() as templates:
            context = RunContext(
                preset,
                recorder.emit,
                control,
                templates,
                Pace(len(cases)),
                memory_limit_bytes(preset),
                Path(order.output),
                at_once=self._writer.at_once,
                earlier=Earlier({kept.id: kept for kept in order.kept}, pairs, order.planned_pairs),
            )
            Scheduler(context, list(cases.values())).run()
        self._writer.end("interrupted" if control.stopping else "complete")

    def _report(self, event: Event) -> None:
        if isinstance(event, events.CaseStarted):
            self._running.add(event.case_id)
        if isinstance(event, events.CaseFinished):
            self._running.discard(event.result.id)
            # When Slurm ends a job, its signal may reach a worker first.
            if event.result.status == "crashed" and not self._control.stopping:
                time.sleep(_SIGNAL_LAG_S)
        self._writer.add(event)

    def _skip(self) -> None:
        """The case is named, since by now another may have begun."""
        with contextlib.suppress(OSError):
            if self._files.skip.read_text() in self._running:
                self._control.skip()
