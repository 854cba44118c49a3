"""An engine that sends what a test tells it to, and ways to read the screen as a user would."""

import asyncio
import contextlib
import copy
import time

from benchtui.preset.cases import planned_cases
from benchtui.results.session import CaseResult, Environment, Latency, Session
from benchtui.run import events
from benchtui.run.telemetry.readings import HostReading
from benchtui_tui.app import Workbench

GIB = 2**30
SMALL, LARGE = (80, 24), (200, 50)
MARKUP = "[/data/m.pt] [bold]x[/] \x1b[2J"
MARKUP_AS_SHOWN = r"[/data/m.pt] [bold]x[/] \x1b[2J"


class ScriptedEngine:
    def __init__(self):
        self.commands = []
        self.preset = self.path = self.session = None
        self._script = asyncio.Queue()

    async def start(self, preset, path):
        self.preset, self.path, self.session = preset, path, pending_session(preset)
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
        self.send(events.RunStarted(copy.copy(self.session), str(self.path)))

    def begin_timing(self, *case_ids):
        self.send(*map(events.CaseStarted, case_ids))
        self.send(*(events.PhaseChanged(case_id, "timing", 1, {}) for case_id in case_ids))

    def finish_case(self, case_id, **fields):
        config = self.session.cases[int(case_id) - 1].config
        self.send(events.CaseFinished(CaseResult(id=case_id, config=config, **fields)))

    def finish(self, state="complete", error=None):
        self.send(events.RunFinished(state, "2030-01-02T03:04:05+00:00", error))

    async def pause(self):
        """As the real engine does between blocks of steps."""
        answered = self.commands.count("painted")
        self.send(events.Paused())
        await until(lambda: self.commands.count("painted") > answered)

    def stop(self):
        self.commands.append("stop")

    def skip(self):
        self.commands.append("skip")

    def painted(self):
        self.commands.append("painted")


def pending_session(preset):
    return Session(
        name=preset.name,
        state="running",
        preset=preset.to_table(),
        environment=Environment(),
        cases=[CaseResult(id=case.id, config=case.config) for case in planned_cases(preset)],
    )


def measured(median_s):
    samples_s = [0.9 * median_s, median_s, 1.1 * median_s]
    latency = Latency(
        median_s=median_s,
        min_s=samples_s[0],
        max_s=samples_s[-1],
        mean_s=median_s,
        outliers=0,
        stop_reason="iterations",
        samples_s=[samples_s],
    )
    return {"status": "ok", "latency": latency}


def reading(case_id, time_s, gpu=None, allocator=None, process_bytes=GIB // 2):
    host = HostReading(process_bytes=process_bytes, used_bytes=4 * GIB, total_bytes=16 * GIB)
    return events.Telemetry(case_id, time_s, host, gpu, allocator)


@contextlib.asynccontextmanager
async def started_run(preset, size=SMALL):
    engine = ScriptedEngine()
    async with Workbench(preset, start_engine=engine.start).run_test(size=size) as pilot:
        await pilot.press("r")
        await until(lambda: engine.session)
        engine.begin()
        await see(pilot, "pending")
        yield pilot, engine


def screen_text(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


async def until(condition, patience_s=30, explain=str):
    deadline = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline, explain()
        await asyncio.sleep(0.02)


async def see(pilot, *texts, patience_s=30):
    """Waits until all the texts are on the screen, and gives all that is on it."""
    await until(
        lambda: all(text in screen_text(pilot) for text in texts),
        patience_s,
        lambda: f"{texts} not in\n{screen_text(pilot)}",
    )
    return screen_text(pilot)


async def enter(pilot, text):
    """Pastes into the focused field, which is far quicker than a key for each letter."""
    pilot.app.focused.value = text
    await pilot.pause()
    await pilot.press("enter")
