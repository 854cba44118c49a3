"""A run without the app: progress on stderr, then the results on stdout."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from benchtui.cli.consoles import messages_console, results_console
from benchtui.cli.exit_codes import Exit
from benchtui.cli.progress import ProgressDisplay
from benchtui.preset.cases import planned_cases
from benchtui.preset.schema import Preset
from benchtui.results import store
from benchtui.results.session import FAULTS, Session
from benchtui.run.control import Control
from benchtui.run.events import Event, encode
from benchtui.run.runner import run_preset
from benchtui.view.tables import session_report
from benchtui.view.text import plain


def run_headless(
    preset: Preset, output: Path | None, *, force: bool, as_events: bool, strict: bool
) -> Exit:
    planned_cases(preset)  # an empty plan is refused before a file is made for it
    control = Control()
    with _stopping_on_signals(control), ProgressDisplay(messages_console()) as display:
        path = store.claim(output, preset.name, force=force)

        def on_event(event: Event) -> None:
            # A closed terminal or pipe must not cost the results.
            with contextlib.suppress(OSError):
                display.show(event)
            if as_events:
                _print_event(event, control)

        session = run_preset(preset, path, on_event, control)

    if not as_events:
        console = results_console()
        console.print(session_report(session, console.width))
    error = display.run and display.run.error
    with contextlib.suppress(OSError):
        print(plain(error or f"Saved to {path}"), file=sys.stderr)
    return Exit.FAILED if error else exit_code(session, strict=strict)


def exit_code(session: Session, *, strict: bool) -> Exit:
    statuses = {case.status for case in session.cases}
    if session.state == "interrupted":
        return Exit.INTERRUPTED
    if "ok" not in statuses or statuses & {*FAULTS} or (strict and "unsupported" in statuses):
        return Exit.FAILED
    if session.preset.get("compare", {}).get("fail_on_slower"):
        if not session.comparisons:
            print("No two cases could be compared, so the gate cannot pass.", file=sys.stderr)
            return Exit.FAILED
        if any(comparison.verdict == "slower" for comparison in session.comparisons):
            return Exit.SLOWER
    return Exit.OK


def _print_event(event: Event, control: Control) -> None:
    try:
        sys.stdout.buffer.write(encode(event))
        sys.stdout.buffer.flush()
    except OSError:
        control.stop()


@contextlib.contextmanager
def _stopping_on_signals(control: Control) -> Iterator[None]:
    # Under nohup a hang-up is ignored, and must stay so.
    numbers = [signal.SIGINT, signal.SIGTERM]
    numbers += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    previous = {number: signal.signal(number, lambda *_: control.stop()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
