"""Marks for what is picked. Textual's own differ only by colour, which NO_COLOR takes away."""

from textual.content import Content


def tick(label: str, is_picked: bool, *, only_one: bool = False) -> Content:
    on, off = "●○" if only_one else "■□"
    if is_picked:
        return Content.assemble((f"{on} ", "$success"), (label, "bold"))
    return Content.assemble((f"{off} ", "dim"), label)
