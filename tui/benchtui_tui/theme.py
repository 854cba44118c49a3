"""The app's colours, and the choice of them that is kept between starts."""

import contextlib
import json
from pathlib import Path

import platformdirs
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

# Their greys are neutral, so that they stay apart in a 256-colour terminal.
DARK = Theme(
    name="benchtui",
    primary="#5fafff",
    secondary="#5fd7d7",
    accent="#ffaf5f",
    success="#87d787",
    warning="#ffd75f",
    error="#ff5f5f",
    foreground="#dadada",
    background="#121212",
    surface="#262626",
    panel="#303030",
    variables={
        "block-cursor-background": "#005f87",
        "block-cursor-foreground": "#ffffff",
        "scrollbar": "#585858",
        "scrollbar-background": "#1c1c1c",
    },
)
LIGHT = Theme(
    name="benchtui-light",
    dark=False,
    primary="#005faf",
    secondary="#008787",
    accent="#d75f00",
    success="#008700",
    warning="#af5f00",
    error="#d70000",
    foreground="#1c1c1c",
    background="#ffffff",
    surface="#eeeeee",
    panel="#dadada",
    variables={
        "block-cursor-background": "#afd7ff",
        "block-cursor-foreground": "#000000",
        "scrollbar": "#b2b2b2",
        "scrollbar-background": "#eeeeee",
    },
)
_AS_BLACK_TO_WHITE = (
    *("background", "error", "success", "warning"),
    *("primary", "accent", "secondary", "foreground"),
)
_TERMINAL_COLOURS: dict[str, TerminalTheme] = {}


def settings_path() -> Path:
    return platformdirs.user_config_path("benchtui") / "workbench.json"


def remembered_theme() -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        return str(json.loads(settings_path().read_bytes())["theme"])
    return None


def remember_theme(name: str) -> None:
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(json.dumps({"theme": name}) + "\n")


def terminal_colours(theme: Theme) -> TerminalTheme:
    """The theme's colours for the "red" and "green" of tables shared with the command line."""
    if theme.name not in _TERMINAL_COLOURS:
        variables = theme.to_color_system().generate()
        colours = [Color.parse(variables[name]) for name in _AS_BLACK_TO_WHITE]
        normal = [colour.rgb for colour in colours]
        bright = [colours[0].blend(colours[-1], 0.3).rgb, *normal[1:]]
        _TERMINAL_COLOURS[theme.name] = TerminalTheme(normal[0], normal[-1], normal, bright)
    return _TERMINAL_COLOURS[theme.name]
