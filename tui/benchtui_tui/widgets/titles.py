"""A panel's titles."""

from textual.content import Content
from textual.widget import Widget

from benchtui.view.text import plain


def set_titles(panel: Widget, title: str | Content, subtitle: str | Content = "") -> None:
    """Sets a panel's titles, never as markup. One that stays the same costs no repaint."""
    top, bottom = (t if isinstance(t, Content) else Content(plain(t)) for t in (title, subtitle))
    if (panel.border_title or "") != top.markup:
        panel.border_title = top
    if (panel.border_subtitle or "") != bottom.markup:
        panel.border_subtitle = bottom
