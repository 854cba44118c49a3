"""The app's one use of Textual's private parts, and that it has no other."""

import dis
import importlib
import pkgutil
import re
from functools import cache
from itertools import pairwise
from pathlib import Path

from app_doubles import press, see, workbench
from textual.message_pump import MessagePump

import benchtui_tui
from benchtui_tui import textual_internals
from benchtui_tui.dialogs import dialog
from benchtui_tui.textual_internals import painted_lines


@cache
def private_names(kind):
    """The private names that a class defines, or that its methods use on `self`."""
    codes = [member.__code__ for member in vars(kind).values() if hasattr(member, "__code__")]
    steps = (pair for code in codes for pair in pairwise(dis.get_instructions(code)))
    names = {*vars(kind), *(str(use.argval) for load, use in steps if load.argval == "self")}
    return {name for name in names if re.match("_[a-z]", name)}


async def test_textual_tells_what_is_painted_and_a_dialog_opens_even_if_it_does_not(monkeypatch):
    async with workbench() as pilot:
        assert [line.cell_length for line in painted_lines(pilot.app.screen)] == [80] * 24
        await press(pilot, "t")
        await see(pilot, "Theme", "1 Setup")
        await press(pilot, "escape")
        monkeypatch.setattr(dialog, "painted_lines", lambda _: painted_lines(object()))
        await press(pilot, "t")
        await see(pilot, "Theme", without=["1 Setup"])


def test_no_other_module_names_a_private_part_of_textual():
    for found in pkgutil.walk_packages(benchtui_tui.__path__, "benchtui_tui."):
        module = importlib.import_module(found.name)
        if module is not textual_internals:
            source = Path(module.__file__).read_text(encoding="utf-8")
            assert not re.findall(r"(?<!self)\._[a-z]\w*|textual\S* import _", source), found.name
        for kind in vars(module).values():
            if isinstance(kind, type(MessagePump)) and kind.__module__ == found.name:
                bases = [base for base in kind.__mro__ if base.__module__.startswith("textual.")]
                theirs = set().union(*map(private_names, bases))
                # Textual's metaclass puts some of its own on every class.
                added = private_names(type("Empty", (kind,), {}))
                assert private_names(kind) & theirs <= added, kind
