"""The bottom line: as many of the keys that work now as fit, with help and quit always."""

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

_FIRST = ("r", "x")
_ALWAYS = ("help", "palette", "quit")


class KeyBar(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self._keys: list[Binding] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.update_keys())

    def update_keys(self) -> None:
        by_action: dict[str, Binding] = {}
        for active in self.screen.active_bindings.values():
            if active.binding.show and active.binding.description:
                by_action.setdefault(active.binding.action, active.binding)
        keys = sorted(by_action.values(), key=lambda binding: binding.key not in _FIRST)
        if keys != self._keys:
            self._keys = keys
            self.refresh()

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)

    def render(self) -> Content:
        right = Content().join(self._label(key) for key in self._keys if key.action in _ALWAYS)
        left = Content()
        for label in (self._label(key) for key in self._keys if key.action not in _ALWAYS):
            if left.cell_length + label.cell_length + right.cell_length <= self.size.width:
                left += label
        return left + " " * (self.size.width - left.cell_length - right.cell_length) + right

    def _label(self, binding: Binding) -> Content:
        key = f" {self.app.get_key_display(binding)}", "bold $primary"
        label = Content.assemble(key, f" {binding.description} ")
        return label.stylize(Style.from_meta({"key": binding.key}))
