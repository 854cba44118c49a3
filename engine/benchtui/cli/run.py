"""`benchtui run`"""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from benchtui.cli.exit_codes import Exit
from benchtui.cli.gate_flags import gate_flags
from benchtui.cli.plan import caveats, check_gate, print_plan
from benchtui.cli.streams import say
from benchtui.errors import InputError
from benchtui.measuring.plans.standing import Standing
from benchtui.opening import open_preset
from benchtui.preset.files import find_preset
from benchtui.preset.overrides import flag_values, override, repeats
from benchtui.preset.schema import Preset
from benchtui.results.session import store
from benchtui.spec.axes import AXES
from benchtui.spec.phrases import either, flag
from benchtui.user_files import user_path


def _axis_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    for axis in reversed(AXES.values()):
        accepted = axis.kind.describe()
        function = click.option(
            flag(axis.name),
            metavar="VALUES",
            multiple=True,
            help=f"{axis.help}. Takes {accepted}.".replace("`", ""),
        )(function)
    return function


@click.command("run")
@click.argument("preset", required=False)
@click.option("-o", "--output", metavar="FILE", help="Save the session here, as .json or .toml.")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@click.option("--dry-run", is_flag=True, help="List the cases, and run nothing.")
@click.option("--resume", metavar="SESSION", help="Run its cases with no result, into that file.")
@click.option("--retry", is_flag=True, help="With --resume, also run the cases that went wrong.")
@click.option("--events", is_flag=True, help="Print events as JSON lines, in place of the table.")
@click.option("--strict", is_flag=True, help="Fail the run if a case is unsupported.")
@click.option("--fail-on-slower", is_flag=True, help="Exit with 3 if [compare] finds a slowdown.")
@gate_flags
@click.option("--compare", metavar="AXIS", help="Pair the cases that differ in this axis.")
@click.option("--verify", is_flag=True, help="Check that compared cases give the same output.")
@click.option("--profile", is_flag=True, help="Time each layer and operator too.")
@click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    help="Set any key of the preset, such as measure.max_time=2.",
)
@_axis_flags
def command(
    preset: str | None,
    output: str | None,
    force: bool,
    dry_run: bool,
    resume: str | None,
    retry: bool,
    events: bool,
    strict: bool,
    fail_on_slower: bool,
    fail_on: tuple[str, ...],
    require: dict[str, str],
    compare: str | None,
    verify: bool,
    profile: bool,
    settings: tuple[str, ...],
    **flags: tuple[str, ...],
) -> Exit:
    """Measure PRESET: a name, a .toml file, or a saved session to repeat.

    Each axis is a flag that overrides the preset, and takes a list: --batch-size 1,8.
    With --model, no preset is needed.
    """
    short = {  # each flag's value, and the setting that it stands for
        "--compare": (compare, f"compare.axis={compare}"),
        "--fail-on-slower": (fail_on_slower, "compare.fail_on_slower=true"),
        "--fail-on": (fail_on, f"compare.fail_on={','.join(fail_on or ())}"),
        "--verify": (verify, "profile.verify=true"),
        "--profile": (profile, "profile.layers=true"),
    }
    for key, limit in (require or {}).items():
        short[f"--require {key}"] = (limit or "none", f"require.{key}={limit}")
    if resume is not None:
        changes = {"a preset": preset, "--output": output, "--force": force, "--set": settings}
        changes.update((name, value) for name, (value, _) in short.items())
        changes.update((flag(axis), texts) for axis, texts in flags.items())
        if given := [name for name, value in changes.items() if value]:
            raise InputError(
                f"--resume finishes a session as it was begun, and cannot take {either(given)}. "
                "To run it again with changes: benchtui run SESSION ..."
            )
        return _resume(user_path(resume), retry, dry_run, events, strict)
    if retry:
        raise InputError("--retry goes with a session: benchtui run --resume SESSION --retry")
    settings = (*settings, *(setting for value, setting in short.values() if value))
    standing = Standing.at_start(_choose_preset(preset, flags, settings))
    check_gate(standing)
    for caveat in caveats(standing):
        say(caveat)
    if dry_run:
        print_plan(standing)
        return Exit.OK

    from benchtui.cli.headless import run_headless

    path = None if output is None else user_path(output)
    if path and preset is not None:
        _keep_preset(find_preset(preset), path)
    return run_headless(standing.preset, path, force=force, as_events=events, strict=strict)


def _keep_preset(source: Path, output: Path) -> None:
    """Presets and sessions share a suffix. Only a session may be repeated into its own file."""
    with contextlib.suppress(OSError):  # the output is new
        if output.samefile(source) and not store.is_session(source):
            raise InputError(f"{output} is the preset that is being run. Choose another --output.")


def _resume(path: Path, retry: bool, dry_run: bool, events: bool, strict: bool) -> Exit:
    from benchtui.measuring.resuming import cases_to_run, replay

    session = store.load(path)
    standing = replay(session, path, retry=retry).standing
    check_gate(standing)
    if not standing.remaining():
        advice = " --retry runs those that went wrong." if cases_to_run(session, retry=True) else ""
        say(f"Every case has a result.{advice}")
    if dry_run:
        if standing.remaining():
            print_plan(standing, is_resumed=True)
        return Exit.OK

    from benchtui.cli.headless import resume_headless

    return resume_headless(standing.preset, path, retry=retry, as_events=events, strict=strict)


def _may_name_a_model(setting: str) -> bool:
    return not setting.startswith(("fit", "tune", "compare", "profile", "require"))


def _choose_preset(
    name: str | None, flags: dict[str, tuple[str, ...]], settings: tuple[str, ...]
) -> Preset:
    axes = {
        axis: [value for text in texts for value in flag_values(axis, text)]
        for axis, texts in flags.items()
        if texts
    }
    if name is None and "model" not in axes and not any(map(_may_name_a_model, settings)):
        raise InputError(
            "Name a preset or a model, such as `benchtui run quickstart` or "
            "`benchtui run --model bert-base`."
        )
    if name is not None and not (axes or settings):
        return open_preset(name)
    # A path that is missing may be just what a flag replaces, so they are checked after that.
    preset = None if name is None else open_preset(name, check_paths=False)
    changed = override(preset, axes, settings)
    for note in repeats(axes, settings):
        say(note)
    if preset and preset.compare and not (changed.compare or changed.fit or changed.tune):
        say(f"With one value of {preset.compare.axis}, nothing is compared.")
    return changed
