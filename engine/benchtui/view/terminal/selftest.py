"""What `benchtui selftest` prints, saves, and shows on the System screen."""

import io
from collections import Counter

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from benchtui.results.selftest import Outcome, Reading, SelfTest
from benchtui.view.terminal.doctor import software
from benchtui.view.text import MISSING, in_unit, plain, plural

_REPORT_WIDTH = 110
_STYLES: dict[Outcome, str] = {
    "ok": "green",
    "missed": "bold red",
    "unclear": "yellow",
    "not read": "yellow",
}


def selftest_results(test: SelfTest) -> RenderableType:
    table = Table(box=None, pad_edge=False, padding=(0, 2, 0, 0))
    table.add_column("device", no_wrap=True)
    table.add_column("reading")
    for heading in ("known", "ours", "error", "allowed"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(no_wrap=True)
    for one in test.readings:
        table.add_row(
            one.device,
            one.what,
            _value(one, one.known),
            _value(one, one.found),
            MISSING if one.error is None else f"{one.error:+.1%}",
            f"{one.tolerance:.0%}" if one.tolerance else MISSING,
            Text(one.outcome, _STYLES[one.outcome]),
        )
    notes = [f"{one.device}, {one.what}. {one.note}" for one in test.readings if one.note]
    remarks = (Text(f"! {plain(said)}", "yellow") for said in (*notes, *test.warnings.values()))
    return Group(table, *remarks)


def selftest_summary(test: SelfTest) -> str:
    counts = Counter(one.outcome for one in test.readings)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _STYLES if counts[outcome])
    said = f"{plural(len(test.readings), 'reading')}{': ' if tally else ''}{tally}."
    if not test.is_complete:
        return f"Stopped after {said}"
    if counts["missed"]:
        return f"{said} Unless a note explains it, do not trust such figures here, and report it."
    if counts["unclear"]:
        return f"{said} An unclear one is off by no more than this machine's noise could explain."
    return said


def selftest_report(test: SelfTest) -> str:
    """Markdown for a bug report. It has no host's name and no card's UUID."""
    devices = ", ".join(f"{device} ({name})" for device, name in test.devices.items())
    about = software(test.environment, {"framework": test.framework, "devices": devices})
    console = Console(file=(page := io.StringIO()), width=_REPORT_WIDTH, color_system=None)
    console.print(selftest_results(test), Text(), about)
    body = "\n".join(f"    {line}".rstrip() for line in page.getvalue().splitlines())
    return f"### benchtui selftest\n\n{selftest_summary(test)}\n\n{body}\n"


def _value(reading: Reading, value: float | None) -> str:
    if reading.unit == "ratio":
        return MISSING if value is None else f"{value:.3f}x"
    return in_unit(value, reading.unit)
