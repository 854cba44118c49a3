"""Bars that read without colour too."""

from rich.text import Text


def bar(share: float, width: int) -> str:
    """A bar short of a line's height, so that it stays apart from the next. A sliver shows too."""
    if share <= 0:
        return ""
    return "▆" * round(width * min(1.0, share)) or "▏"


def meter(share: float, width: int, style: str | None = None) -> Text:
    """A track that is partly filled. Without a style, it turns from green to red as it fills."""
    filled = round(width * min(1.0, max(0.0, share)))
    style = style or ("green" if share < 0.7 else "yellow" if share < 0.9 else "red")
    return Text.assemble(("━" * filled, style), ("─" * (width - filled), "bright_black"))
