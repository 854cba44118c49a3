"""A job, as its first node runs it: the ordinary scheduler on one portion of the cases."""

import contextlib
import os
import signal
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from benchtui.machine.environment import describe_environment
from benchtui.measuring import events
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import Control
from benchtui.measuring.data_store import DataStore
from benchtui.measuring.events import Event
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.measuring.recorder import Recorder
from benchtui.measuring.scheduler import Scheduler
from benchtui.measuring.slurm.event_file import EventWriter
from benchtui.measuring.slurm.files import JobFiles
from benchtui.measuring.slurm.nodes import JobNodes
from benchtui.measuring.slurm.order import read_order
from benchtui.preset.cases import Case
from benchtui.preset.pairs import Pair
from benchtui.preset.problems import Problems
from benchtui.preset.secrets import Secrets
from benchtui.preset.support import known_obstacles
from benchtui.preset.validation import validate
from benchtui.results.session.environment import Environment, Node
from benchtui.results.session.model import Session
from benchtui.spec.axes import Config, share_of_cores
from benchtui.system.limits import usable_cores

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
        assert preset.slurm is not None
        nodes = preset.slurm.nodes
        cases = (
            Case.of(case_id, _with_own_threads(Config(table), nodes), preset)
            for case_id, table in order.configs.items()
        )
        standing = Standing(preset, cases, (Pair(*pair) for pair in order.pairs))
        standing.planned_comparisons = order.planned_pairs
        # What the login machine could not know, such as whether there is a GPU.
        standing.obstacles = known_obstacles(replace(preset, slurm=None), standing.cases.values())
        for result in order.kept:
            standing.keep(result)
        # It saves nothing here, and takes the secrets out of the events.
        session = Session(name="", state="running", preset={}, environment=Environment(), cases=[])
        recorder = Recorder(session, None, self._report, control, Secrets(order.preset))
        with LocalMachine(JobNodes(nodes)) as machine, closing(DataStore(preset.folder)) as data:
            output, at_once = Path(order.output), self._writer.at_once
            context = RunContext(preset, recorder.emit, control, machine, data, output, at_once)
            Scheduler(context, standing).run()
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
            if (case_id := self._files.skip.read_text()) in self._running:
                self._control.skip(case_id)


def _with_own_threads(config: Config, nodes: int) -> Config:
    if not config.is_auto(Config.threads):
        return config
    return config.changed(threads=share_of_cores(usable_cores(), config, nodes))
