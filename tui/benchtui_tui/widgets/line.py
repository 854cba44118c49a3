"""Text that is never read as markup."""

from textual.content import Content
from textual.widgets import Static

from benchtui.view.text import plain


class Line(Static):
    """Takes no room while it is empty, and costs no repaint while it stays the same."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._shown = Content()
        self.display = False

    def show(self, text: str | Content) -> None:
        content = text if isinstance(text, Content) else Content(plain(text, lines=True))
        if not content.is_same(self._shown):
            self._shown = content
            self.update(content)
            self.display = bool(content)
