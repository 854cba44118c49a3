"""A comparison's interval after each round, around the line of no change."""

import math
from collections.abc import Callable, Sequence

from rich.text import Text

from benchtui.results.session.model import Comparison
from benchtui.view.sentences import VERDICT_STYLES

_WIDEST = math.log(3)  # an early interval may reach further, and would squash the later ones
_LABEL_WIDTH, _FIGURES_WIDTH = 3, 16
_SHORTEST_SIDE = len(" faster ")


def narrowing(rounds: Sequence[Comparison], width: int, height: int) -> list[Text]:
    if not rounds:
        return [Text("Shown after the first round.", "dim")]
    shown = list(enumerate(rounds, 1))[-max(1, height - 1) :]
    room = max(2 * _SHORTEST_SIDE + 1, width - _LABEL_WIDTH - _FIGURES_WIDTH)
    latest = math.log(rounds[-1].ratio)
    ends = (end for _, found in shown for end in (found.ci_low, found.ratio, found.ci_high))
    logs = [log for end in ends if end and abs((log := math.log(end)) - latest) < _WIDEST]
    below, above = max(0.01, -min(logs)), max(0.01, *logs)
    centre = round((room - 1) * below / (below + above))
    centre = max(_SHORTEST_SIDE, min(centre, room - 1 - _SHORTEST_SIDE))
    scale = min(centre / below, (room - 1 - centre) / above)

    def column(ratio: float) -> int:
        return centre + round(scale * math.log(max(ratio, 1e-9)))

    sides = f"{'faster ':>{centre}}│{' slower':{room - centre - 1}}"
    lines = [Text(f"{'#':{_LABEL_WIDTH}}{sides} time ratio", "dim")]
    for number, found in shown:
        label = f"{number:<{_LABEL_WIDTH}}", "dim"
        lines.append(Text.assemble(label, _interval(found, column, room), " ", _figures(found)))
    return lines


def _interval(found: Comparison, column: Callable[[float], int], room: int) -> Text:
    cells, style = [(" ", "")] * room, VERDICT_STYLES[found.verdict]
    cells[column(1)] = ("│", "dim")

    def mark(ratio: float, sign: str) -> None:
        at = column(ratio)
        cells[max(0, min(room - 1, at))] = ("◂" if at < 0 else "▸" if at >= room else sign, style)

    if found.ci_low is not None and found.ci_high is not None:
        for at in range(max(0, column(found.ci_low)), min(room, column(found.ci_high))):
            cells[at] = ("┼" if at == column(1) else "─", style)
        mark(found.ci_low, "├")
        mark(found.ci_high, "┤")
    mark(found.ratio, "●")
    return Text.assemble(*cells)


def _figures(found: Comparison) -> Text:
    if found.ci_low is None or found.ci_high is None or found.ci_high >= 100:
        return Text(f"{found.ratio:.2f}")
    return Text.assemble(f"{found.ratio:.2f}", (f" {found.ci_low:.2f}-{found.ci_high:.2f}", "dim"))
