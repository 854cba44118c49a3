"""Screen 5: `benchtui doctor`, live."""

import os
import threading
from pathlib import Path
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical

from benchtui.errors import BenchtuiError
from benchtui.machine import conversion_cache, doctor
from benchtui.machine.conversion_cache import Entry
from benchtui.machine.doctor import Device, Finding, FrameworkReport
from benchtui.machine.environment import describe_environment
from benchtui.results.session import destination
from benchtui.results.session.environment import Environment
from benchtui.view.terminal.cache import cache_report, cleared_sentence
from benchtui.view.terminal.doctor import checks, checkup_report, device_table, software
from benchtui.view.terminal.selftest import selftest_report
from benchtui.view.text import from_home
from benchtui_tui.background import GROUP, Latest, in_thread
from benchtui_tui.screens.page import Page
from benchtui_tui.theme import settings_path
from benchtui_tui.widgets.document import Document, laid_out
from benchtui_tui.widgets.selftest_panel import SelfTestPanel
from benchtui_tui.widgets.titles import set_titles

_READ_DEVICES_EVERY_S = 3
_REPORT_WIDTH = 99
_COLOUR_SYSTEMS = {"truecolor": "true colour", "256": "256 colours", "standard": "16 colours"}


class SystemScreen(Page):
    MODE = "system"
    ABOUT = (
        "What can run on this machine, and what would make its timings noisy. `benchtui doctor` "
        "prints the same. The checks take cores of their own, so they wait while a run is going. "
        "The self-test sets benchtui's own readings beside known answers."
    )
    AUTO_FOCUS = "#checks"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("c", "check", "check again", tooltip="Check the machine again"),
        Binding("s", "test", "self-test", tooltip="Check benchtui's clocks and memory readings"),
        Binding("s", "stop_test", "stop self-test", tooltip="Stop the self-test"),
        Binding("d", "clear_cache", "clear cache", tooltip="Remove the converted models"),
        Binding("y", "copy", "copy report", tooltip="Copy the report, for a bug report"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._devices: list[Device] = []
        self._environment = Environment()
        self._reports: list[FrameworkReport] = []
        self._findings: list[Finding] = []
        self._cached: list[Entry] = []
        self._is_checked = False
        self._give_up: threading.Event | None = None  # while a check is going
        self._reading = Latest(self)
        self._selftest = SelfTestPanel(id="selftest", classes="panel")

    def compose_panels(self) -> ComposeResult:
        with Vertical(id="panels"):
            yield Document(id="devices", classes="panel")
            yield self._selftest
            with Container(id="findings"):
                yield Document(id="checks", classes="panel")
                yield Document(id="software", classes="panel")

    def on_mount(self) -> None:
        self.set_interval(_READ_DEVICES_EVERY_S, self._read_devices)

    def on_unmount(self) -> None:
        self.make_way()

    @property
    def _is_measuring(self) -> bool:
        return self.workbench.is_measuring or self._selftest.is_testing

    def make_way(self) -> None:
        self._selftest.stop()
        if self._give_up:
            self._give_up.set()
            self._give_up = None

    def update_panels(self) -> None:
        self._read_devices(even_in_a_run=True)
        self.run_worker(self._read_cache(), group=GROUP)
        if not self._is_checked and self.check_action("check", ()):
            self._look_round()
        self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_free = not (self._selftest.is_testing or self.workbench.is_measuring)
        available = {
            "check": is_free and (not self._give_up or self.has_class("-testing")),
            "test": is_free,
            "stop_test": self._selftest.is_testing,
            "clear_cache": bool(self._cached),
        }
        return available.get(action, True)

    def action_test(self) -> None:
        self.make_way()
        self.add_class("-testing")
        self._selftest.focus()
        self.run_worker(self._test())

    def action_stop_test(self) -> None:
        self._selftest.stop()

    def action_check(self) -> None:
        self.remove_class("-testing")
        self._look_round()

    def _look_round(self) -> None:
        if not self._give_up:
            self._give_up = threading.Event()
            self.run_worker(self._check(self._give_up), group=GROUP)
        self._show()

    def action_copy(self) -> None:
        known = self._environment, self._devices, self._reports, self._findings
        lines = laid_out(checkup_report(*known, _REPORT_WIDTH), _REPORT_WIDTH)
        report = "".join(f"{line.text.rstrip()}\n" for line in lines)
        if self._selftest.test:
            report += f"\n{selftest_report(self._selftest.test)}"
        self.workbench.copy(report, "The report")

    def action_clear_cache(self) -> None:
        self.run_worker(self._clear_cache(), group=GROUP)

    async def _clear_cache(self) -> None:
        self.notify(cleared_sentence(*await in_thread(conversion_cache.clear)))
        await self._read_cache()

    async def _read_cache(self) -> None:
        if (cached := await in_thread(conversion_cache.list_entries)) != self._cached:
            self._cached = cached
            self._show()

    async def _test(self) -> None:
        self.call_next(self._show)
        await self._selftest.run_test()
        self.update_panels()

    async def _check(self, give_up: threading.Event) -> None:
        self._environment = await in_thread(lambda: describe_environment(Path.cwd()))
        self._show()
        noise = await in_thread(doctor.noise_findings)
        if give_up.is_set():
            return
        self._findings = [*doctor.framework_findings(self._reports), *noise]
        self._show()
        reports = await in_thread(lambda: doctor.probe_frameworks(give_up))
        if not give_up.is_set():
            self._reports, self._findings = reports, [*doctor.framework_findings(reports), *noise]
            self._is_checked, self._give_up = True, None
            self._show()

    def _read_devices(self, *, even_in_a_run: bool = False) -> None:
        def take(devices: list[Device] | BenchtuiError) -> None:
            if isinstance(devices, list):
                self._devices = devices
                self._show_devices()

        if self.is_active and (even_in_a_run or not self._is_measuring):
            self._reading.ask(doctor.read_devices, take)

    def _show_devices(self) -> None:
        panel, devices, reports = self.query_one("#devices", Document), self._devices, self._reports
        state = "paused while the run is going" if self._is_measuring else "live"
        set_titles(panel, "Devices", state)
        panel.show(lambda width: device_table(devices, reports, width), keep_place=True)

    def _show(self) -> None:
        self._show_devices()
        self.update_bars()
        findings, panel = self._findings, self.query_one("#checks", Document)
        amiss = sum(finding.remedy is not None for finding in findings)
        title = (
            f"Checks: {amiss} to look at, {len(findings) - amiss} fine" if findings else "Checks"
        )
        set_titles(panel, title)
        waiting = []
        if self._give_up:
            waiting = [Text("Asking each framework what it sees. That takes a while.", "blue")]
        elif not self._is_checked:
            waiting = [Text("The checks wait for the run to end.", "blue")]
        panel.show(lambda _: Group(*waiting, checks(findings)), keep_place=True)

        about, table = self.query_one("#software", Document), self._about()
        set_titles(about, "This machine")
        about.show(lambda _: table, keep_place=True)

    def _about(self) -> RenderableType:
        colours = _COLOUR_SYSTEMS.get(self.app.console.color_system or "", "no colour")
        terminal = "no colour" if self.app.no_color else colours
        settings = from_home(settings_path().parent)
        places = {
            "sessions": f"./{destination.DEFAULT_FOLDER}",
            "presets": f"./presets, then {settings}/presets, then the built-in ones",
            "terminal": f"{terminal}, inside tmux" if "TMUX" in os.environ else terminal,
        }
        about = software(self._environment, places)
        return Group(about, Text(), cache_report(self._cached)) if self._cached else about
