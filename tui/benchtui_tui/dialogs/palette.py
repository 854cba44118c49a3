"""The commands that apply now, and the themes, as lists to search."""

from collections.abc import Awaitable, Callable

from benchtui_tui import theme
from benchtui_tui.app_base import WorkbenchBase
from benchtui_tui.dialogs.pick import Offer, PickDialog
from benchtui_tui.screens.page import Command, Page


def command_palette(
    page: Page,
) -> tuple[PickDialog[Command], Callable[[Command | None], Awaitable[None]]]:
    by_key = {c.key: c for c in reversed(page.commands()) if c.applies}  # the screen's own win
    commands = {c.meaning: c for c in page.commands() if by_key.get(c.key) == c}

    async def obey(command: Command | None) -> None:
        if command:
            await page.app.run_action(command.action, command.owner)

    offers = [Offer(meaning, command.key) for meaning, command in commands.items()]
    return PickDialog("Commands", offers, commands.__getitem__), obey


def theme_picker(app: WorkbenchBase) -> tuple[PickDialog[str], Callable[[str | None], None]]:
    before = app.theme

    def try_on(name: str) -> None:
        app.theme = name

    def keep(name: str | None) -> None:
        app.theme = name or before
        try:
            if name:
                theme.remember_theme(name)
        except OSError as error:
            app.tell(f"The theme cannot be remembered: {error}", "warning")

    themes = sorted(app.available_themes.values(), key=lambda t: ("benchtui" not in t.name, t.name))
    offers = [Offer(one.name, "dark" if one.dark else "light") for one in themes]
    return PickDialog("Theme", offers, str, current=before, preview=try_on), keep
