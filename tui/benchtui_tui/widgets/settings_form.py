"""Every axis and key of a preset, as a form with a cursor."""

from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.geometry import Region
from textual.message import Message
from textual.widgets import Input

from benchtui.preset.mistakes import BadValue
from benchtui.preset.schema import Preset
from benchtui.spec.axes import AXES
from benchtui.spec.config import Role
from benchtui.spec.kinds import AUTO
from benchtui_tui.draft import Draft
from benchtui_tui.fields import FIELDS, Field, Rows, Section
from benchtui_tui.questions import BASELINE
from benchtui_tui.widgets.form_sheet import Row, Sheet
from benchtui_tui.widgets.line import Line
from benchtui_tui.widgets.text_field import TextField


class SettingsForm(Vertical, can_focus=True):
    """The form. One text field serves every row, so letters stay keys until a value is typed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-8)"),
        Binding("pagedown", "move(8)"),
        Binding("left", "step(-1)"),
        Binding("right", "step(1)"),
        Binding("space", "pick", "pick"),
        Binding("enter", "pick"),
        Binding("backspace,delete", "reset"),
        Binding("escape", "leave", "leave the field"),
    ]

    class Changed(Message):
        pass

    def __init__(self, draft: Draft) -> None:
        super().__init__(classes="panel")
        self._sheet = Sheet(draft)
        self._key = self._sheet.rows()[0].key
        self._choice = 0
        self._place = Region()  # of the current row
        self._planned_problems: dict[str, str] = {}
        self._typing_problem: str | None = None
        self._before_typing: Any = None
        self._text = Line()
        self._text.auto_links = False
        self._editor = TextField("")
        self._editor.display = False
        self._scroller = VerticalScroll(self._text, self._editor, can_focus=False)
        self._help = Line(id="field-help")

    def compose(self) -> ComposeResult:
        yield self._scroller
        yield self._help

    def on_mount(self) -> None:
        self.watch(self._scroller, "virtual_size", self._keep_in_sight, init=False)

    def load(self, draft: Draft) -> None:
        sheet = self._sheet
        sheet.draft, sheet.preset = draft, None
        sheet.brought = {key: draft.value(key) for key, one in FIELDS.items() if one.is_axis}
        self.border_title = draft.question.text

    def start_at_the_top(self) -> None:
        self.action_leave()
        self._go_to(self._sheet.rows()[0].key)

    def go_to_field(self, key: str) -> None:
        self._sheet.unfolded.add(self._sheet.section_of(FIELDS[key]).key)
        self.screen.set_focus(self, scroll_visible=False)
        self._go_to(key)

    def offer_devices(self, notes: dict[str, str]) -> None:
        self._sheet.device_notes = notes
        self._draw()

    def show_verdict(self, preset: Preset | None, problems: dict[str, str]) -> None:
        self._sheet.preset, self._planned_problems = preset or self._sheet.preset, problems
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "leave" or self._editor.display

    def action_move(self, step: int) -> None:
        self.action_leave()
        rows = self._sheet.rows()
        self._go_to(rows[max(0, min(rows.index(self._row) + step, len(rows) - 1))].key)

    def action_step(self, step: int) -> None:
        if choices := self._sheet.choices(row := self._row):
            self._choice = (self._choice + step) % len(choices)
            self._draw()
        elif isinstance(row, Section) and (row.key in self._sheet.unfolded) == (step < 0):
            self.action_pick()

    def action_pick(self) -> None:
        row = self._row
        if isinstance(row, Section):
            self._sheet.unfolded ^= {row.key}
            self._draw(reveal=True)
        elif row.is_typed:
            self._start_typing(row)
        elif (value := self._sheet.choices(row)[self._choice].value) is not None:
            draft = self._sheet.draft
            if row.is_axis:
                value = _toggled(row, draft.kept_beside(row.key, value), value)
            self._change(row, value)

    def action_reset(self) -> None:
        if isinstance(row := self._row, Field) and row.key != BASELINE:
            self._change(row, self._sheet.draft.space.get(row.key, row.default))

    def action_leave(self) -> None:
        """Leaves the text field. What was typed stays if it is valid."""
        if self._editor.display:
            if self._editor.has_focus or self.screen.focused is self._editor:
                self.screen.set_focus(self, scroll_visible=False)
            self._editor.display = False
            if self._typing_problem and isinstance(row := self._row, Field):
                self._typing_problem = None
                self._change(row, self._before_typing)
            self._draw()

    def on_key(self, event: events.Key) -> None:
        row, typed = self._row, event.character or ""
        if self._editor.display and event.is_printable:  # typed before the field had the focus
            self._editor.insert_text_at_cursor(typed)
        elif typed.isdigit() and isinstance(row, Field) and row.is_typed:
            self._start_typing(row)
            self._editor.value = typed
            self._editor.cursor_position = 1
        else:
            return
        event.stop()

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("row"):
            self.action_leave()
            choice = event.style.meta.get("choice")
            self._go_to(key, choice or 0)
            if choice is not None or not self._sheet.choices(self._row):
                self.action_pick()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self._editor.display and isinstance(row := self._row, Field):
            try:
                value, self._typing_problem = row.read(event.value), None
            except BadValue as error:
                self._typing_problem = str(error)
                self._draw(reveal=True)
            else:
                self._change(row, value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if not self._typing_problem:
            self.action_leave()

    def on_input_blurred(self) -> None:
        if self.app.app_focus:  # a look at another window is not leaving the field
            self.action_leave()

    def on_focus(self) -> None:
        self._draw()

    def on_blur(self) -> None:
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    @property
    def _row(self) -> Row:
        rows = self._sheet.rows()
        return next((row for row in rows if row.key == self._key), rows[0])

    def _go_to(self, key: str, choice: int = 0) -> None:
        self._key, self._choice = key, choice
        self._draw(reveal=True)

    def _change(self, row: Field, value: Any) -> None:
        self._sheet.draft.change(row.key, value)
        self._draw()
        self.post_message(self.Changed())

    def _start_typing(self, row: Field) -> None:
        editor = self._editor
        self._before_typing = self._sheet.draft.value(row.key)
        editor.display, editor.select_on_focus = True, False
        editor.placeholder = row.text(row.default)
        with editor.prevent(Input.Changed):
            editor.value = row.text(self._before_typing)
        editor.select_all()
        self.screen.set_focus(editor, scroll_visible=False)
        self._draw(reveal=True)

    def _draw(self, *, reveal: bool = False) -> None:
        if (width := self.size.width - 1) <= 0:  # less the scroll bar
            return
        sheet, current = self._sheet, self._row
        typing = {current.key: self._typing_problem} if self._typing_problem else {}
        sheet.problems = self._planned_problems | typing
        self._choice = min(self._choice, max(0, len(sheet.choices(current)) - 1))
        is_active = self.screen.focused in (self, self._editor)
        is_roomy = self.size.height > 30
        lines: list[Content] = []
        place = Region()
        for row in sheet.rows():
            if is_roomy and isinstance(row, Section):
                lines.append(Content())
            drawn = sheet.lines(row, width, self._choice if row is current and is_active else None)
            if row is current:
                place = Region(0, len(lines), 1, len(drawn))
            elif isinstance(current, Section) and row in current.fields:
                place = place.grow((0, 0, len(drawn), 0))  # so that an unfolded section shows
            lines += drawn
        self._text.show(Content("\n").join(lines))
        self._help.show(_help(current) if is_active else "")
        if self._editor.display and isinstance(current, Field):
            indent = sheet.indent(current, width)
            self._editor.styles.offset = (indent, place.y)
            self._editor.styles.width = width - indent
        self._place = place
        if reveal:
            self.call_after_refresh(self._reveal)

    def _keep_in_sight(self) -> None:
        """An unfolded section's lines can be scrolled to only once they are laid out."""
        if self.has_focus_within:
            self.call_after_refresh(self._reveal)

    def _reveal(self) -> None:
        top = self._place.crop_size((self._place.width, self._scroller.size.height))
        self._scroller.scroll_to_region(top, animate=False, immediate=True)


def _toggled(axis: Field, picked: list[str], value: str) -> list[str]:
    if value in picked:
        return [other for other in picked if other != value] or list(axis.default)
    # Where `auto` stands for one of the others, it would only repeat it.
    is_alias = not AXES[axis.key].has(Role.KEEPS_AUTO)
    return [*(other for other in picked if not (is_alias and AUTO in (other, value))), value]


def _help(row: Row) -> Content:
    if isinstance(row, Section):
        return Content(f"{row.help}. Space folds and unfolds.")
    advice = ""
    if isinstance(row.kind, Rows):
        advice = f" Type {row.kind.describe()}."
    elif row.is_typed:
        advice = " Enter edits it, and a list sweeps it." if row.is_axis else " Enter edits it."
    return Content.assemble((row.key, "bold"), f": {row.help.replace('`', '')}.{advice}")
