"""Bars that read without colour too."""

from rich.text import Text


def bar(share: float, width: int) -> str:
    """Short of a line's height, so that it stays apart from the next. A sliver shows too."""
    return "▆" * round(width * min(1.0, share)) or "▏" * (share > 0)


def meter(share: float, width: int, style: str | None = None) -> Text:
    """Without a style, it turns from green to red as it fills."""
    filled = round(width * min(1.0, max(0.0, share)))
    style = style or ("green" if share < 0.7 else "yellow" if share < 0.9 else "red")
    return Text.assemble(("━" * filled, style), ("─" * (width - filled), "bright_black"))
