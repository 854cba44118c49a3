"""An engine that sends what a test tells it to, and ways to read the screen as a user would."""

import asyncio
import contextlib
import copy
import time
from pathlib import Path
from statistics import median

from msgspec.structs import replace
from textual.events import Key, MouseDown, MouseUp
from textual.widgets import Input

from benchtui.machine.telemetry.readings import HostReading
from benchtui.measuring import events
from benchtui.preset.cases import planned_cases
from benchtui.results.session import destination, store
from benchtui.results.session.case import CaseResult, Throughput
from benchtui.results.session.environment import Environment
from benchtui.results.session.model import Session
from benchtui.results.statistics.summary import summarise
from benchtui.spec.records import Memory
from benchtui_tui.app import Workbench
from benchtui_tui.background import GROUP
from benchtui_tui.draft import Draft
from benchtui_tui.textual_internals import painted_lines

GIB = 2**30
SMALL, LARGE = (80, 24), (200, 50)
MARKUP = "[/data/m.pt] [bold]x[/] \x1b[2J"
MARKUP_AS_SHOWN = r"[/data/m.pt] [bold]x[/] \x1b[2J"
KEY_NAMES = {"/": "slash", "?": "question_mark", ":": "colon", ",": "comma"}


class ScriptedEngine:
    def __init__(self):
        self.commands = []
        self.request = self.preset = self.path = self.session = None
        self._script = asyncio.Queue()

    async def start(self, request):
        self.request, self.preset, self.path = request, request.preset, request.path
        self.session = pending_session(self.preset) if self.preset else store.load(self.path)
        return self

    async def events(self):
        while True:
            event = await self._script.get()
            if isinstance(event, Exception):
                raise event
            yield events.decode(events.encode(event))
            if isinstance(event, events.RunFinished):
                return

    def send(self, *script):
        for event in script:
            self._script.put_nowait(event)

    def begin(self):
        self.send(events.RunStarted(copy.deepcopy(self.session), str(self.path)))

    def begin_timing(self, *case_ids):
        self.send(*map(events.CaseStarted, case_ids))
        self.send(*(events.PhaseChanged(case_id, "timing", 1, {}) for case_id in case_ids))

    def finish_case(self, case_id, **fields):
        self.send(events.CaseFinished(replace(self.session.cases[int(case_id) - 1], **fields)))

    def add_cases(self, *changes):
        self.send(event := cases_added(self.session, *changes))
        events.apply(self.session, event)

    def finish(self, state="complete", error=None):
        self.send(events.RunFinished(state, "2030-01-02T03:04:05+00:00", error))

    async def pause(self):
        """As the real engine does between blocks of steps."""
        answered = self.commands.count("painted")
        self.send(events.Paused())
        await until(lambda: self.commands.count("painted") > answered)

    def stop(self):
        self.commands.append("stop")

    def skip(self, case_id=None):
        self.commands.append("skip")

    def painted(self):
        self.commands.append("painted")


def pending_session(preset):
    return Session(
        name=preset.name,
        state="running",
        preset=preset.to_table(),
        environment=Environment(),
        cases=[CaseResult(id=case.id, config=case.config.table) for case in planned_cases(preset)],
    )


def cases_added(session, *changes):
    """Cases like the session's first, each with some axes changed."""
    configs = (session.cases[0].config | change for change in changes)
    numbered = enumerate(configs, len(session.cases) + 1)
    return events.CasesAdded([CaseResult(id=str(n), config=c, added_as=c) for n, c in numbered])


def measured(median_s, batch_size=1, **more):
    """Three processes, with a spread that is the same on any machine."""
    spread = [1 + ((7 * step) % 23 - 11) * ((3 * step) % 5 + 1) / 1000 for step in range(23)]
    shares = [[drift * share for share in spread] for drift in (1, 0.995, 1.005)]
    middle = median(share for process in shares for share in process)
    samples_s = [[median_s * share / middle for share in process] for process in shares]
    return {
        "status": "ok",
        "latency": summarise(samples_s, "iterations"),
        "throughput": Throughput(samples_per_s=batch_size / median_s),
        "memory": Memory(host_delta_bytes=batch_size * 2**26),
        **more,
    }


def finished_session(preset, /, *outcomes, **fields):
    session = pending_session(preset)
    session.cases[: len(outcomes)] = [
        CaseResult(id=case.id, config=case.config, **outcome)
        for case, outcome in zip(session.cases, outcomes, strict=False)
    ]
    for name, value in {"state": "complete", "started_at": "2030-01-02T03:04:05", **fields}.items():
        setattr(session, name, value)
    return session


def saved(session, name="saved.json"):
    path = destination.choose_path(Path("benchtui-sessions", name), session.name)
    store.save(session, path)
    return path


def reading(case_id, time_s, gpu=None, allocator=None, process_bytes=GIB // 2):
    host = HostReading(process_bytes=process_bytes, used_bytes=4 * GIB, total_bytes=16 * GIB)
    return events.Telemetry(case_id, time_s, host, gpu, allocator)


@contextlib.asynccontextmanager
async def workbench(draft=None, size=SMALL, engine=None):
    """`draft` may be a preset."""
    draft = draft if draft is None or isinstance(draft, Draft) else Draft(draft)
    app = Workbench(draft, start_engine=(engine or ScriptedEngine()).start)
    async with app.run_test(size=size, notifications=True) as pilot:
        await delivered()
        assert painted_lines(app.screen), "Textual has moved what textual_internals.py names."
        yield pilot


@contextlib.asynccontextmanager
async def started_run(preset, size=SMALL):
    engine = ScriptedEngine()
    async with workbench(preset, size, engine) as pilot:
        await press(pilot, "r")
        await until(lambda: engine.session)
        engine.begin()
        await see(pilot, "pending")
        yield pilot, engine


@contextlib.asynccontextmanager
async def opened_session(session, size=SMALL, engine=None):
    path = saved(session)
    async with workbench(size=size, engine=engine) as pilot:
        pilot.app.open_session(path)
        await see(pilot, "Summary")
        yield pilot


def screen_text(pilot):
    return "\n".join(line.text for line in painted_lines(pilot.app.screen))


async def until(condition, patience_s=30, explain=str):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, explain()
        await asyncio.sleep(0.01)


async def see(pilot, *texts, without=(), patience_s=30):
    """Waits until all the texts are on the screen, and gives all that is on it."""

    shown = ""

    def is_there():
        nonlocal shown
        shown = screen_text(pilot)
        return all(text in shown for text in texts) and not any(text in shown for text in without)

    await until(is_there, patience_s, lambda: f"{texts}, not {without}:\n{shown}")
    return shown


async def delivered():
    """Lets messages run their course. They take turns of the event loop, and no time."""
    for _ in range(100):
        await asyncio.sleep(0)


async def painted(pilot):
    """Paints now, rather than at the next tick of Textual's clock."""
    await delivered()
    await pilot.pause(0)
    await delivered()


async def settled(pilot):
    """The screen, once the work in the background is done and it has stopped changing."""
    before = None
    while True:
        await painted(pilot)
        if is_working(pilot):
            await until(lambda: not is_working(pilot))
            before = None
        elif (text := screen_text(pilot)) == before:
            return text
        else:
            before = text


def is_working(pilot):
    return any(worker.group == GROUP for worker in pilot.app.workers)


async def press(pilot, *keys):
    """Types ahead of the screen. The pilot's own way paints, and then sleeps, after each key."""
    with pilot.app.batch_update():
        for key in keys:
            character = key if len(key) == 1 else {"space": " "}.get(key)
            pilot.app.post_message(Key(KEY_NAMES.get(key, key), character))
            await delivered()
    await painted(pilot)


async def enter(pilot, text):
    """Pastes into the focused field, which is far quicker than a key for each letter."""
    await until(lambda: isinstance(pilot.app.focused, Input))
    pilot.app.focused.value = text
    await delivered()
    await press(pilot, "enter")


async def click(pilot, text):
    lines = (await see(pilot, text)).splitlines()
    y = next(y for y, line in enumerate(lines) if text in line)
    for kind in (MouseDown, MouseUp):
        pilot.app.post_message(kind(None, lines[y].index(text), y, 0, 0, 1, False, False, False))
    await painted(pilot)


def line_with(text, shown):
    (line,) = (line for line in shown.splitlines() if text in line)
    return line
