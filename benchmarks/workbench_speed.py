"""How quick the app is in a real terminal of 200x50: its start, its idling, its keys, its list."""

import contextlib
import os
import tempfile
from pathlib import Path
from statistics import median

import psutil
from harness import FOLDER, Scorecard, run, with_many_cases
from workbench_terminal import Terminal

from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.results.session import destination, store

SIZE = (200, 50)
UP, DOWN, RIGHT, LEFT, END, HOME, ENTER = (*(f"\x1b[{c}" for c in "ABCDFH"), "\r")
BACKSPACE = "\x7f"
IDLE_S = 6
BUSY_PRESET = f"""
[matrix]
model = "{FOLDER}/builders/torch_stack.py:build"
device = "cpu"
options = {{ layers = 20, rows = 64, width = 512 }}
[measure]
iterations = 1_000_000
"""
SESSION_KEYS = {
    "next case": [DOWN] * 6,
    "last and first case": [END, HOME] * 2,
    "next tab": [RIGHT] * 4 + [LEFT] * 4,
    "next plot": ["p"] * 8,
    "sweep by another axis": ["a"] * 4,
    "sort": ["s", ENTER] * 3,
    "filter": ["/", "1", "6", BACKSPACE, BACKSPACE, ENTER],
    "switch screens": ["1", "3"] * 3,
}
# With the text that shows each has been answered, as the run paints too.
RUN_KEYS = {
    "log": [("l", "printed nothing"), ("l", "Queue")],
    "switch screens": [("1", "How fast?"), ("2", "Queue")],
    "help": [("?", "Help: Run"), ("?", "Queue")],
}


def first_paint_s() -> float:
    with Terminal(size=SIZE) as terminal:
        return terminal.see("$ benchtui run") - terminal.started_at


def idle_share(terminal: Terminal) -> float:
    app = psutil.Process(terminal.app.pid)
    before = sum(app.cpu_times()[:2])
    terminal.read_for(IDLE_S)
    return (sum(app.cpu_times()[:2]) - before) / IDLE_S


def started(*arguments: str) -> Terminal:
    terminal = Terminal(*arguments, size=SIZE)
    terminal.see("$ benchtui run")
    terminal.read_for(2)
    return terminal


def repaint_s(terminal: Terminal, key: str) -> tuple[float, float]:
    """The time to the end of the first frame that the key causes, and of the last."""
    pressed_at = terminal.press(key)
    terminal.read_until(lambda: terminal.output)
    return terminal.settle(0.003) - pressed_at, terminal.settle(0.25) - pressed_at


def keys_in_a_run() -> dict[str, list[float]]:
    Path("busy.toml").write_text(BUSY_PRESET)
    times: dict[str, list[float]] = {name: [] for name in RUN_KEYS}
    with started("--preset", "busy.toml") as terminal:
        terminal.press("r")
        terminal.see("so far")
        for name, presses in RUN_KEYS.items():
            for key, answer in presses * 3:
                terminal.read_for(0.37)
                pressed_at = terminal.press(key)
                times[name].append(terminal.see(answer) - pressed_at)
        terminal.press("x")
        terminal.see("cancelled")
    return times


def record_keys(card: Scorecard, situation: str, times: dict[str, list[float]]) -> None:
    for name, taken in times.items():
        print(f"       {name}: median {1e3 * median(taken):.0f} ms, most {1e3 * max(taken):.0f} ms")
    slowest_s = max(map(median, times.values()))
    figure = f"{1e3 * slowest_s:.0f} ms for the slowest kind"
    card.record(f"Key to repaint, {situation}", figure, "50 ms", met=slowest_s <= 0.05)


def main() -> None:
    card = Scorecard()
    with LocalMachine() as machine:
        matrix = {"model": "bert-tiny", "batch_size": [1, 2, 4, 8]}
        session = run(machine, matrix, measure={"max_time": 1})

    took_s = median(first_paint_s() for _ in range(5))
    card.record("First paint", f"{took_s:.2f} s", "0.7 s", met=took_s <= 0.7)
    record_keys(card, "while a case times on every core", keys_in_a_run())

    text = store.to_json(session)
    for old in destination.DEFAULT_FOLDER.iterdir():
        old.unlink()
    for number in range(999):
        (destination.DEFAULT_FOLDER / f"{number}.json").write_text(text)
    store.save(with_many_cases(session, 1000), destination.DEFAULT_FOLDER / "large.json")
    with started() as terminal:
        shares = {"Setup": idle_share(terminal)}
        pressed_at = terminal.press("4")
        took_s = terminal.see("Sessions: 1,000") - pressed_at
        listing = f"Listing 1,000 sessions of {len(text) // 1000} kB"
        card.record(listing, f"{took_s:.2f} s", "1 s", met=took_s <= 1)

        terminal.settle()
        pressed_at = terminal.press(ENTER)
        print(f"       Opening 1,000 cases takes {terminal.see('Summary') - pressed_at:.2f} s")
        terminal.settle()
        times = {
            name: [repaint_s(terminal, key) for key in keys] for name, keys in SESSION_KEYS.items()
        }
        firsts = {name: [first for first, _ in taken] for name, taken in times.items()}
        record_keys(card, "with 1,000 cases open", firsts)
        last_s = max(median(last for _, last in taken) for taken in times.values())
        print(f"       Every panel has caught up after {1e3 * last_s:.0f} ms, for the slowest kind")
        shares["Results"] = idle_share(terminal)
        terminal.press("5")
        terminal.see("yes")
        terminal.settle()
        shares["System"] = idle_share(terminal)
    figure = ", ".join(f"{share:.1%} on {screen}" for screen, share in shares.items())
    card.record("CPU when idle", figure, "1% of a core", met=max(shares.values()) <= 0.01)
    card.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["XDG_CONFIG_HOME"] = scratch
        main()
