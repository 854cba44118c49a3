"""Installs benchtui as a user would, outside the checkout, and uses it from another folder."""

import argparse
import contextlib
import json
import os
import pty
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

_QUICK = ("--threads", "1", "--set", "measure.processes=1", "--set", "measure.iterations=3")
# What another release of a framework is most likely to break.
_TORCH_SWEEPS = (
    "--model bert-tiny,resnet18 --mode inference,train --precision fp32,amp-bf16 "
    "--optimizer adamw --set profile.layers=true",
    "--model gpt2-tiny,llama-tiny --mode generate --cache dynamic,static --new-tokens 4",
    "--model bert-tiny --execution eager,export,compile --set compare.axis=execution "
    "--set profile.verify=true",
)
_TENSORFLOW_SWEEP = (
    "--model bert-tiny,gpt2-tiny,keras:MobileNetV2 --framework tensorflow --mode inference,train"
)
_APP_WAIT_S = 60


def main() -> None:
    options = _parse_arguments()
    # The checkout must not stand in for the installed copy.
    for name in ("PYTHONPATH", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="benchtui-install-") as scratch:
        programs = _install(options, Path(scratch))
        elsewhere = Path(scratch, "elsewhere")
        elsewhere.mkdir()
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_CACHE_HOME"] = f"{scratch}/home"
        with contextlib.chdir(elsewhere):
            _check_commands(programs)
            _check_app(programs)
            sweeps = [*_TORCH_SWEEPS] * options.sweep + [_TENSORFLOW_SWEEP] * options.tensorflow
            for sweep in sweeps:
                _call(programs / "benchtui", "run", "--strict", *sweep.split(), *_QUICK)
    print("The installed package works.")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uv", default="uv", help="the uv program, which builds the wheel")
    parser.add_argument("--pip", action="store_true", help="install with pip, and not with uv")
    parser.add_argument("--git", action="store_true", help="install the last commit by its URL")
    parser.add_argument("--unpinned", action="store_true", help="ignore constraints.txt")
    parser.add_argument("--tensorflow", action="store_true", help="install and try that extra")
    parser.add_argument("--sweep", action="store_true", help="try each mode and the compilers")
    parser.add_argument("also", nargs="*", help="more requirements, such as torch==2.13.0")
    return parser.parse_args()


def _install(options: argparse.Namespace, scratch: Path) -> Path:
    """Gives the new environment's bin folder."""
    extra = "[tensorflow]" * options.tensorflow
    if options.git:
        commit = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True)
        # Older pips take `name @ URL` only if the URL has a host.
        name = f"benchtui{extra} @ " * bool(extra)
        wanted = [f"{name}git+{ROOT.as_uri()}@{commit.strip()}", *options.also]
    else:
        # With neither --sdist nor --wheel, uv builds the sdist, and then the wheel from that.
        _call(options.uv, "build", "--quiet", "--python", sys.executable, "-o", scratch, ROOT)
        (wheel,) = scratch.glob("*.whl")
        wanted = [f"{wheel}{extra}", *options.also]
    wanted += [] if options.unpinned else ["-c", ROOT / "constraints.txt"]
    python = scratch / "venv/bin/python"
    if options.pip:
        _call(sys.executable, "-m", "venv", scratch / "venv")
        _call(python, "-m", "pip", "install", "--quiet", "--no-compile", *wanted)
    else:
        _call(options.uv, "venv", "--quiet", "--python", sys.executable, scratch / "venv")
        _call(options.uv, "pip", "install", "--quiet", "--python", python, *wanted)
    return python.parent


def _check_commands(programs: Path) -> None:
    benchtui = programs / "benchtui"
    _call(programs / "python", "-m", "benchtui", "--version")
    listed = subprocess.check_output([benchtui, "presets"], text=True)
    for preset in (ROOT / "presets").glob("*.toml"):
        _require(f"\n{preset.stem} " in listed, f"The preset {preset.stem} is not installed.")
    _call(benchtui, "--run", "quickstart", "--strict")
    (saved,) = Path("benchtui-sessions").glob("*.json")
    _call(benchtui, "export", saved, "--output", "report.html")
    _require("<circle" in Path("report.html").read_text("utf-8"), "The report has no plot.")
    versions = json.loads(saved.read_text("utf-8"))["environment"]["libraries"]
    print(", ".join(f"{name} {versions[name]}" for name in versions))


def _check_app(programs: Path) -> None:
    """Opens it in a terminal. Only the style sheet gives its panels their rounded corners."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}
    command = [f"{programs}/benchtui", "--preset", "quickstart"]
    app = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    wanted, screen, is_open = ("╭", "quickstart", "resnet18"), b"", False
    deadline = time.monotonic() + _APP_WAIT_S
    with contextlib.suppress(OSError):  # as the app ends
        while time.monotonic() < deadline and app.poll() is None:
            if select.select([ours], [], [], 0.2)[0]:
                screen += os.read(ours, 65536)
            elif not is_open and all(text.encode() in screen for text in wanted):
                is_open = True
                os.write(ours, b"\x11")  # Ctrl+Q
    with contextlib.suppress(subprocess.TimeoutExpired):
        app.wait(timeout=5)
    app.kill()
    os.close(ours)
    _require(is_open and app.wait() == 0, f"The app did not open and quit: {screen[-2000:]!r}")
    print("The app opens, with its styles and presets.")


def _call(*command: object) -> None:
    words = [*map(str, command)]
    print("$", *words, flush=True)
    _require(subprocess.run(words, stdin=subprocess.DEVNULL).returncode == 0, "That failed.")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(problem)


if __name__ == "__main__":
    main()
