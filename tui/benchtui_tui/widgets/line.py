"""Text that is never read as markup."""

from rich.cells import cell_len
from textual.content import Content
from textual.widgets import Static

from benchtui.view.text import plain


class Line(Static):
    """Text that takes no room while it is empty, and no repaint while it stays the same."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._shown = Content()
        self.display = False

    def show(self, text: str | Content) -> None:
        content = text if isinstance(text, Content) else Content(plain(text, lines=True))
        if not content.is_same(self._shown):
            before, self._shown = self._shown, content
            self.update(content, layout=not self._keeps_shape(before))
            self.display = bool(content)

    def _keeps_shape(self, before: Content) -> bool:
        """Whether no line wraps, and there are as many, so that nothing around it can move."""
        old, new = before.plain.split("\n"), self._shown.plain.split("\n")
        return len(old) == len(new) and max(map(cell_len, old + new)) <= self.size.width
