"""A run that the app has started: its engine, its state, and when it may be painted."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Protocol

from benchtui.errors import BenchtuiError
from benchtui.measuring import events
from benchtui.measuring.subprocess_engine.client import EngineProcess, Request
from benchtui.view.live import LiveRun

GATHER_EVENTS_S = 0.2
PAINT_DURING_A_STEP_EVERY_S = 5.0


class Engine(Protocol):
    def events(self) -> AsyncIterator[events.Event]: ...
    def stop(self) -> None: ...
    def skip(self, case_id: str) -> None: ...
    def painted(self) -> None: ...


EngineStarter = Callable[[Request], Awaitable[Engine]]
# Shows the run, and calls its argument once that has reached the terminal.
Painter = Callable[[Callable[[], None]], None]


class ActiveRun:
    def __init__(self, request: Request, paint: Painter) -> None:
        self.path = request.path
        self.live: LiveRun | None = None  # until the engine has started
        self.error: str | None = None
        self.is_stopping = False
        self.ended = asyncio.Event()
        self._request = request
        self._engine: Engine | None = None
        self._painter = paint
        self._painted_at = time.monotonic()
        self._pending_paint: asyncio.TimerHandle | None = None

    @property
    def is_going(self) -> bool:
        return not self.ended.is_set()

    @property
    def status(self) -> str:
        if not self.is_going:
            return ""
        if self.is_stopping:
            return "stopping"
        if self.live is None:
            return "starting"
        return f"running {self.live.finished}/{len(self.live.session.cases)}"

    async def follow(self, start_engine: EngineStarter | None) -> None:
        try:
            self._engine = await (start_engine or EngineProcess.start)(self._request)
            if self.is_stopping:
                self._engine.stop()
            async for event in self._engine.events():
                self._take(event, self._engine)
            self.error = self.live.error if self.live else None
        except (BenchtuiError, OSError) as error:
            self.error = str(error)
        finally:
            self._cancel_pending_paint()
            with contextlib.suppress(OSError):
                if self.live is None and self.path.stat().st_size == 0:
                    self.path.unlink()  # claimed, and never written
            self.ended.set()

    def stop(self) -> None:
        self.is_stopping = True
        if self._engine:
            self._engine.stop()

    def skip(self, case_id: str) -> None:
        if self._engine:
            self._engine.skip(case_id)

    def _take(self, event: events.Event, engine: Engine) -> None:
        if isinstance(event, events.RunStarted):
            self.live = LiveRun(event)
        if self.live is None:
            return
        self.live.apply(event)
        if isinstance(event, events.Paused):
            self._paint(engine.painted)
        elif self.live.is_timing:
            self._cancel_pending_paint()
            is_stale = time.monotonic() - self._painted_at >= PAINT_DURING_A_STEP_EVERY_S
            # Any other event comes between steps, where a pause is about to follow.
            if is_stale and isinstance(event, events.Telemetry | events.Log):
                self._paint()
        elif self._pending_paint is None:
            loop = asyncio.get_running_loop()
            self._pending_paint = loop.call_later(GATHER_EVENTS_S, self._paint)

    def _paint(self, then: Callable[[], None] = lambda: None) -> None:
        self._cancel_pending_paint()
        self._painted_at = time.monotonic()
        self._painter(then)

    def _cancel_pending_paint(self) -> None:
        if self._pending_paint:
            self._pending_paint.cancel()
            self._pending_paint = None
