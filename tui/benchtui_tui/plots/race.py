"""The candidates that are left in a race, each with its gain over the yardstick."""

import math
from collections.abc import Sequence

from rich.text import Text

from benchtui.results.session.tuning import Tuning
from benchtui.view.text import plain, shortened
from benchtui_tui.widgets.row_table import told_apart


def standings(race: tuple[Tuning, Sequence[str]], width: int, height: int) -> list[Text]:
    """Takes the contenders' names too."""
    tuning, names = race
    out = ", ".join(f"{count} {plain(cause)}" for cause, count in tuning.out.items())
    ending = [Text(shortened(f"out: {out}", width), "dim")] if out else []
    if not (shown := tuning.contenders[: max(1, height - len(ending))]):
        return ending or [Text("Shown after the first round.", "dim")]
    id_width = max(len(one.case_id) for one in shown)
    name_width = min(max(map(len, names)), width * 3 // 5)
    room = max(3, width - id_width - name_width - 10)
    low = min(math.log(one.gain / one.margin) for one in shown)
    span = max(math.log(one.gain * one.margin) for one in shown) - low or 1
    lines, cut = [], told_apart(names, name_width)
    for one, name in zip(shown, names, strict=False):
        ends = (one.gain / one.margin, one.gain, one.gain * one.margin)
        left, middle, right = (round((room - 1) * (math.log(end) - low) / span) for end in ends)
        bar = (" " * left + "─" * (middle - left) + "●" + "─" * (right - middle)).ljust(room)
        style = "green" if one is shown[0] else "blue"
        lines.append(
            Text.assemble(
                (f"#{plain(one.case_id):{id_width}} ", "dim"),
                cut[name].ljust(name_width),
                " ",
                (bar, style),
                f" {one.gain:5.2f}x",
            )
        )
    return [*lines, *ending]
