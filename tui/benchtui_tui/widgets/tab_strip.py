"""Tabs as a panel's title, which costs no line of the screen."""

from collections.abc import Sequence

from textual.content import Content
from textual.style import Style

_ENDS = len("◂ 9 " + " 9 ▸")


def tab_strip(names: Sequence[str], current: str, width: int) -> Content:
    """The tabs around the current one, and how many more lie each way. A click's meta has `tab`."""
    first, end = 0, len(names)
    here = names.index(current)

    def needed() -> int:
        ends = _ENDS if end - first < len(names) else 0
        return sum(len(name) + 2 for name in names[first:end]) + ends

    while needed() > width and end - first > 1:
        if end - 1 - here > 1 or first == here:
            end -= 1
        else:
            first += 1
    parts = [(f" {name} ", name) for name in names[first:end]]
    if first:
        parts.insert(0, (f"◂ {first} ", names[first - 1]))
    if end < len(names):
        parts.append((f" {len(names) - end} ▸", names[end]))
    return Content().join(
        Content.styled(label, "bold reverse $primary" if name == current else "not bold").stylize(
            Style.from_meta({"tab": name})
        )
        for label, name in parts
    )
