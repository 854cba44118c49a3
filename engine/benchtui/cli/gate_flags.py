"""The flags of a gate, which `run`, `compare` and `show` share, and its exit code."""

from collections.abc import Callable
from typing import Any

import click

from benchtui.cli.exit_codes import Exit
from benchtui.cli.streams import say
from benchtui.preset.gate_texts import figures_in, limits_in
from benchtui.results.session.model import Gate
from benchtui.view.gates import gate_sentence


def gate_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    fail_on = click.option(
        "--fail-on",
        metavar="FIGURES",
        multiple=True,
        callback=lambda _, __, texts: figures_in(texts),
        help="Exit with 3 if a candidate is worse in time, memory, flops or output.",
    )
    require = click.option(
        "--require",
        metavar="KEY=LIMIT",
        multiple=True,
        callback=lambda _, __, texts: limits_in(texts),
        help="Exit with 3 if a case misses a limit, such as p99=50ms. Repeats.",
    )
    return fail_on(require(function))


def say_gate(gate: Gate | None, *, is_shown: bool) -> None:
    """`is_shown`: stdout has it already, for people to read."""
    if gate and not is_shown:
        say(gate_sentence(gate))


def exit_code_of(gate: Gate | None) -> Exit:
    if gate is None:
        return Exit.OK
    return {"failed": Exit.SLOWER, "unjudged": Exit.FAILED}.get(gate.verdict, Exit.OK)
