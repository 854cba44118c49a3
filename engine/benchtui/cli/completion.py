"""`benchtui completion`, and what each argument completes to."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from benchtui.cli.consoles import write_result
from benchtui.preset.catalogue import catalogue
from benchtui.preset.files import list_presets
from benchtui.preset.json_schema import choices, table_keys
from benchtui.preset.plugins import plugins
from benchtui.spec.axes import AXES

VARIABLE = "_BENCHTUI_COMPLETE"

_PATHS = ("path", "base", "new", "files", "output", "resume", "python", "data")


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def command(shell: str) -> None:
    """Print the script that makes SHELL complete commands, flags, presets and models.

    \b
    bash, in ~/.bashrc:  eval "$(benchtui completion bash)"
    zsh, in ~/.zshrc:    eval "$(benchtui completion zsh)"
    fish, once:          benchtui completion fish > ~/.config/fish/completions/benchtui.fish
    """
    script = get_completion_class(shell)
    assert script is not None
    root = click.get_current_context().find_root().command
    write_result(script(root, {}, "benchtui", VARIABLE).source() + "\n")


def add_completions(to: click.Command) -> None:
    """Attaches completions by parameter name, so that no command loads these lists to run."""
    for parameter in to.params:
        name = parameter.name or ""
        if name in ("preset", "run", "settings", *_PATHS, *AXES):
            parameter.shell_complete = partial(_complete, name)  # type: ignore[method-assign]


def _complete(name: str, _: click.Context, typed: str) -> list[CompletionItem]:
    if name in ("preset", "run"):
        nearby = (path.name for path in sorted(Path().glob("*.toml")))
        found = _starting(typed, [*(preset.name for preset in list_presets()), *nearby])
    elif name == "settings":
        return _starting(typed, (f"{key}=" for key in table_keys()))
    elif name in _PATHS:
        found = []
    else:
        earlier, comma, _last = typed.rpartition(",")
        values = [*catalogue(), *(f"{p}:" for p in plugins())] if name == "model" else None
        found = _starting(typed, (earlier + comma + v for v in values or choices(AXES[name].kind)))
        if name != "model":
            return found
    return found or [CompletionItem(typed, type="file")]


def _starting(typed: str, words: Iterable[str]) -> list[CompletionItem]:
    # A shell would split a name with spaces or quotes, so those are left to its file completion.
    safe = (w for w in words if all(c.isalnum() or c in "-_.,:=" for c in w))
    return [CompletionItem(word) for word in dict.fromkeys(safe) if word.startswith(typed)]
