"""A run without the app: progress on stderr, then the results on stdout."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from benchtui.cli.consoles import messages_console, results_console
from benchtui.cli.exit_codes import Exit
from benchtui.cli.plan import Plan
from benchtui.cli.progress import ProgressDisplay
from benchtui.preset.pairs import find_pairs
from benchtui.results import store
from benchtui.results.session import FAULTS, Session
from benchtui.run.control import Control
from benchtui.run.events import Event, encode
from benchtui.run.runner import run_preset
from benchtui.view.tables import session_report
from benchtui.view.text import plain


def run_headless(
    plan: Plan, output: Path | None, *, force: bool, as_events: bool, strict: bool
) -> Exit:
    preset, control = plan.preset, Control()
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
    return Exit.FAILED if error else exit_code(session, plan, strict=strict)


def exit_code(session: Session, plan: Plan, *, strict: bool) -> Exit:
    statuses = {case.status for case in session.cases}
    if session.state == "interrupted":
        return Exit.INTERRUPTED
    if "ok" not in statuses or statuses & {*FAULTS} or (strict and "unsupported" in statuses):
        return Exit.FAILED
    return _gate(session, plan) if plan.is_gated else Exit.OK


def _gate(session: Session, plan: Plan) -> Exit:
    if any(comparison.verdict == "slower" for comparison in session.comparisons):
        return Exit.SLOWER
    has_run = {case.id: case.status == "ok" for case in session.cases}
    lost = [
        f"#{pair.candidate.id}"
        for pair in find_pairs(plan.preset, plan.cases)
        if has_run.get(pair.baseline.id) and has_run.get(pair.candidate.id) is False
    ]
    if lost or not session.comparisons:
        problem = f"{', '.join(lost)} did not run" if lost else "No two cases could be compared"
    elif any(comparison.ci_low is None for comparison in session.comparisons):
        problem = "One process gives no interval"
    else:
        return Exit.OK
    print(f"{problem}, so the gate cannot pass.", file=sys.stderr)
    return Exit.FAILED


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
