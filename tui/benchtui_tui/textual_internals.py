"""The only module that names private parts of Textual, which any release of it may move."""

from textual.screen import Screen
from textual.strip import Strip


def painted_lines(screen: Screen[object]) -> list[Strip]:
    """A screen as the terminal shows it, or nothing if Textual no longer tells.

    Its one public route, `App.export_screenshot`, gives an SVG.
    """
    try:
        return list(screen._compositor.render_strips())
    except (AttributeError, TypeError):
        return []
