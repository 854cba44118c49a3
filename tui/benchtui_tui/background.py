"""Slow work, kept off the loop that answers keys."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from textual.dom import DOMNode

from benchtui.errors import BenchtuiError

Answer = TypeVar("Answer")
GROUP = "background"


async def in_thread(job: Callable[[], Answer]) -> Answer:
    """Does a job in a thread that, unlike an executor's, does not hold up quitting."""
    future: Future[Answer] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(future)


class Latest:
    """Does one job at a time, and answers only the last one asked for."""

    def __init__(self, owner: DOMNode) -> None:
        self._owner = owner
        self._wanted: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self._is_working = False

    def ask(
        self, job: Callable[[], Answer], then: Callable[[Answer | BenchtuiError], object]
    ) -> None:
        self._wanted = job, then
        if not self._is_working:
            self._is_working = True
            self._owner.run_worker(self._work, group=GROUP)  # type: ignore[arg-type]

    def cancel(self) -> None:
        self._wanted = None

    async def _work(self) -> None:
        try:
            while asked := self._wanted:
                try:
                    answer = await in_thread(asked[0])
                except BenchtuiError as error:
                    answer = error
                if self._wanted is asked:
                    self._wanted = None
                    if self._owner.app.is_running:
                        asked[1](answer)
        finally:
            self._is_working = False
