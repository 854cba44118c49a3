"""Runs `benchtui selftest`, and shows its readings as they come."""

import asyncio
from copy import deepcopy
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from benchtui.errors import BenchtuiError
from benchtui.measuring.control import Control
from benchtui.results.selftest import SelfTest
from benchtui.view.terminal.selftest import selftest_results, selftest_summary
from benchtui.view.text import plain
from benchtui_tui.background import in_thread
from benchtui_tui.widgets.document import Document
from benchtui_tui.widgets.titles import set_titles


class SelfTestPanel(Document):
    test: SelfTest | None = None
    _control: Control | None = None

    @property
    def is_testing(self) -> bool:
        return self._control is not None

    def stop(self) -> None:
        if self._control:
            self._control.stop()

    def on_unmount(self) -> None:
        self.stop()

    async def run_test(self) -> None:
        from benchtui.measuring.selftest.runner import run_selftest  # slow to import

        control = self._control = Control()
        loop = asyncio.get_running_loop()

        def tell(test: SelfTest, doing: str) -> None:
            if not control.stopping:
                status = Text(f"Checking {doing}. It takes about a minute for each device.", "blue")
                loop.call_soon_threadsafe(self._show, deepcopy(test), status)

        try:
            test = await in_thread(lambda: run_selftest(on_progress=tell, control=control))
            self._show(test, Text(selftest_summary(test), "bold" if test.passed else "bold red"))
        except BenchtuiError as error:
            self._show(None, Text(plain(error), "red"))
        finally:
            self._control = None

    def _show(self, test: SelfTest | None, status: Text) -> None:
        self.test = test
        parts: list[RenderableType] = [status]
        if test and test.readings:
            # In a small terminal, a miss must not be out of sight.
            test = replace(
                test, readings=sorted(test.readings, key=lambda one: one.outcome == "ok")
            )
            parts.append(selftest_results(test))
        set_titles(self, "Self-test")
        self.show(lambda _: Group(*parts), keep_place=True)
