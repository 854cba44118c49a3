"""Submits a run's cases as jobs, and follows them until each case has a status."""

import contextlib
import shlex
import time

import msgspec

from benchtui.measuring import events
from benchtui.measuring.context import RunContext
from benchtui.measuring.events import Event, JobChanged, RunWarning
from benchtui.measuring.plans.standing import Standing
from benchtui.measuring.slurm import commands
from benchtui.measuring.slurm.commands import SlurmError
from benchtui.measuring.slurm.event_file import is_lasting
from benchtui.measuring.slurm.files import JobFiles
from benchtui.measuring.slurm.job import SubmittedJob, overall
from benchtui.measuring.slurm.job_results import JobResults
from benchtui.measuring.slurm.losses import find_loss
from benchtui.measuring.slurm.order import Order, read_order
from benchtui.measuring.slurm.partition import Portion, split
from benchtui.measuring.slurm.submission import cpus_needed, submit

_READ_EVERY_S = 0.25
# The controller serves a whole cluster, so a long run asks it less and less often.
_LOOK_EVERY_S = (1.0, 15.0)
_LAST_WORDS_S = 5.0
_ORDINARY_WAITS = ("None", "Resources", "Priority", "Prolog", "BeginTime")


class SlurmScheduler:
    def __init__(
        self, context: RunContext, standing: Standing, *, is_resumed: bool, retry: bool
    ) -> None:
        assert context.preset.slurm is not None and context.output is not None
        self._context = context
        self._settings = context.preset.slurm
        self._output = context.output
        self._results = JobResults(context, standing, retry=retry)
        self._standing = standing
        self._inherits = is_resumed and bool(standing.remaining())
        self._jobs: list[SubmittedJob] = []  # those that have not ended
        self._held_open: list[JobFiles] = []
        self._submitted: set[str] = set()  # a case gets one job from one run
        self._ended_size = 0
        self._run_share = 0.0
        self._started: dict[str, SubmittedJob] = {}  # by case id, the oldest first
        self._told: dict[SubmittedJob, JobChanged] = {}
        self._began_at = time.monotonic()
        self._asked_at = self._answered_at = float("-inf")
        self._is_cut_off = False

    def run(self) -> None:
        control = self._context.control
        try:
            self._results.refuse_obstacles()
            self._inherit()
            self._submit_what_is_lacking()
            while self._jobs and not control.stopping:
                self._follow()
                time.sleep(_READ_EVERY_S)
        finally:
            if self._jobs:
                self._cancel()
        self._remove_held_files()

    def _inherit(self) -> None:
        for files in JobFiles.of_session(self._output):
            order = None
            # Or else they belong to a session that this one replaces, or to one that is whole.
            if self._inherits:
                with contextlib.suppress(OSError, ValueError, msgspec.ValidationError):
                    order = read_order(files.order)
            if order:
                self._jobs.append(SubmittedJob(files, order, is_inherited=True, is_watched=False))
            else:
                files.discard()

    def _submit_what_is_lacking(self) -> None:
        room = self._settings.max_jobs - len(self._jobs)
        if room < 1 or not all(job.is_watched for job in self._jobs):
            return
        taken = self._submitted.union(*(job.order.configs for job in self._jobs))
        cases, pairs = self._results.lacking(taken)
        if not cases:
            return
        cpus = cpus_needed(self._settings, cases)
        for portion in split(cases, pairs, room):
            if not self._context.control.stopping:
                self._submit(portion, cpus)

    def _submit(self, portion: Portion, cpus: int) -> None:
        preset, standing = self._context.preset, self._standing
        order = Order(
            preset=preset.to_table(),
            preset_folder=str(preset.folder.absolute()),
            output=str(self._output.absolute()),
            configs={case.id: case.config.table for case in portion.cases},
            pairs=list(portion.pairs),
            size=portion.size,
            planned_pairs=standing.planned_comparisons,
            kept=[standing.results[c.id] for c in portion.cases if standing.has_number(c.id)],
        )
        self._submitted.update(order.configs)
        job = SubmittedJob(JobFiles.new(self._output), order)
        self._jobs.append(job)
        try:
            job.id = submit(self._settings, cpus, order, job.files)
        except SlurmError as error:
            reason = f"sbatch refused the job: {error}."
            self._refuse(job, reason, "Check [slurm] against what `sinfo` lists.")
        except OSError as error:
            reason = f"Cannot write a job's files in {job.files.folder.parent}: {error.strerror}."
            self._refuse(job, reason, "Choose another --output.")
        else:
            self._tell(job, "queued")

    def _refuse(self, job: SubmittedJob, reason: str, hint: str) -> None:
        self._jobs.remove(job)
        job.files.discard()  # an sbatch that timed out may have got through
        if not self._context.control.stopping:
            with self._context.at_once():
                for case_id in job.order.configs:
                    self._results.fail(case_id, "failed", reason, hint)

    def _follow(self) -> None:
        for job in self._jobs:
            self._read(job)
        self._look()
        ended = [job for job in self._jobs if job.has_ended(self._answered_at)]
        for job in ended:
            self._settle(job)
        found = [job for job in self._jobs if job.is_alive and not job.is_watched]
        for job in found:
            self._attach(job)
        if found or any(job.is_inherited for job in ended):
            self._submit_what_is_lacking()
        if self._context.control.skipping:
            self._context.control.skipping = False
            self._skip()

    def _read(self, job: SubmittedJob, *, last: bool = False) -> None:
        for batch in job.news(last=last):
            if job.is_watched:
                self._tell(job, "running")
            with self._context.at_once():
                for event in batch:
                    self._pass_on(job, event)

    def _pass_on(self, job: SubmittedJob, event: Event) -> None:
        if not self._results.expects(event):
            return
        if is_lasting(event):
            self._results.take(event, job.node, is_old=not job.is_watched)
        elif job.is_watched:
            if isinstance(event, events.CaseStarted):
                self._started.pop(event.case_id, None)
                self._started[event.case_id] = job
            if isinstance(event, RunWarning):
                event = RunWarning(f"{job.title}: {event.message}")
            if isinstance(event, events.Progress):
                share, left_s = overall(self._jobs, self._ended_size)
                self._run_share = max(self._run_share, share)
                event = events.Progress(event.case_id, event.case_share, self._run_share, left_s)
            self._context.emit(event)

    def _look(self) -> None:
        now, (soonest_s, latest_s) = time.monotonic(), _LOOK_EVERY_S
        is_urgent = not self._is_cut_off and any(job.is_ending for job in self._jobs)
        wait_s = 0 if is_urgent else min(latest_s, (now - self._began_at) / 20)
        if now - self._asked_at < max(soonest_s, wait_s):
            return
        try:
            sightings = commands.look_up(job.files.name for job in self._jobs)
        except SlurmError as error:
            if not self._is_cut_off:
                self._context.emit(RunWarning(f"squeue failed: {error}. It will be asked again."))
            self._is_cut_off, self._asked_at = True, time.monotonic()
            return
        self._is_cut_off = False
        self._asked_at = self._answered_at = time.monotonic()
        for job in self._jobs:
            job.see(seen := sightings.get(job.files.name))
            if seen and seen.state == "PENDING" and job.node is None:
                self._tell(job, "queued", "" if seen.reason == "None" else seen.reason)

    def _attach(self, job: SubmittedJob) -> None:
        job.is_watched = True
        if job.node:
            self._tell(job, "running")
        for catching_up in list(job.running.values()):
            for event in catching_up:
                self._pass_on(job, event)

    def _settle(self, job: SubmittedJob) -> None:
        """What was lost before this run began is submitted again. What is lost since is marked."""
        self._read(job, last=True)
        if job.is_watched:
            self._ended_size += job.order.size
            self._mark_unfinished(job)
            self._tell(job, "ended")
        self._jobs.remove(job)
        # A run also stops when its session cannot be saved, and then the files are all there is.
        if not (self._context.control.stopping or job.files.remove()):
            self._held_open.append(job.files)

    def _mark_unfinished(self, job: SubmittedJob) -> None:
        is_whole = job.own_end == "complete"
        if is_whole and job.is_inherited:
            return
        log = job.files.log()
        loss = find_loss(
            "COMPLETED" if is_whole else job.final_state, log, has_started=bool(job.node)
        )
        reason = f"{job.title} {loss.cause}."
        again = f"benchtui run --resume {shlex.quote(str(self._output))} --retry"
        hint = f"{loss.advice} To submit the rest as they were: {again}".strip()
        self._submitted.update(job.order.configs)
        with self._context.at_once():
            if not is_whole:
                self._context.emit(RunWarning(reason))
            for case_id in job.order.configs:
                if case_id in job.running or not self._standing.has_number(case_id):
                    self._results.fail(
                        case_id, loss.status, reason, hint, node=job.node, log=log or None
                    )

    def _skip(self) -> None:
        """The named case, or else the one that has run longest."""
        wanted = self._context.control.skipped_id
        running = [
            (i, job)
            for i, job in self._started.items()
            if i in job.running and job in self._jobs and wanted in (None, i)
        ]
        if not running:
            return
        case_id, job = running[0]
        try:
            job.files.skip.write_text(case_id)
            commands.signal_engine(str(job.id), "USR1")
        except (OSError, SlurmError) as error:
            self._context.emit(RunWarning(f"#{case_id} could not be skipped: {error}."))

    def _cancel(self) -> None:
        try:
            for job in self._jobs:
                commands.cancel(job.files.name)
        except SlurmError as error:
            ids = " ".join(job.id or f"--name={job.files.name}" for job in self._jobs)
            advice = f"--resume collects their results, and `scancel {ids}` ends them"
            self._context.emit(RunWarning(f"scancel failed: {error}. The jobs go on: {advice}."))
        deadline = time.monotonic() + _LAST_WORDS_S
        while time.monotonic() < deadline:
            for job in self._jobs:
                self._read(job)
            if not any(job.node and not job.is_ending for job in self._jobs):
                break
            time.sleep(_READ_EVERY_S)
        for job in (job for job in self._jobs if job.is_watched):
            for case_id in job.running:
                hint = "Resume the session to measure it."
                self._results.fail(
                    case_id, "cancelled", "The run was stopped.", hint, node=job.node
                )

    def _remove_held_files(self) -> None:
        deadline = time.monotonic() + _LAST_WORDS_S
        for files in self._held_open:
            while not files.remove() and time.monotonic() < deadline:
                time.sleep(_READ_EVERY_S)

    def _tell(self, job: SubmittedJob, state: events.JobState, reason: str = "") -> None:
        node = job.node and job.node.name
        news = JobChanged(str(job.id), state, list(job.order.configs), node or None, reason or None)
        if news != self._told.get(job):
            self._told[job] = news
            self._context.emit(news)
            if reason and reason not in _ORDINARY_WAITS:
                self._context.emit(RunWarning(f"{job.title} is waiting, and Slurm says: {reason}."))
