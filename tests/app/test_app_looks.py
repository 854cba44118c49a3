"""Screens as plain text, against tests/app/snapshots. UPDATE_SNAPSHOTS=1 rewrites those."""

import asyncio
import os
import re
import time
from pathlib import Path

import pytest
from app_doubles import (
    GIB,
    LARGE,
    MARKUP,
    MARKUP_AS_SHOWN,
    SMALL,
    finished_session,
    measured,
    opened_session,
    press,
    reading,
    saved,
    see,
    settled,
    started_run,
    workbench,
)

from benchtui.machine.doctor import Device
from benchtui.machine.telemetry.readings import GpuReading
from benchtui.measuring import events
from benchtui.results.session.environment import Environment
from benchtui.results.session.model import Comparison
from benchtui.spec.profile import Layer
from benchtui.spec.records import AllocatorReading
from benchtui.spec.warnings import Notice
from benchtui_tui.textual_internals import painted_lines

SNAPSHOTS = Path(__file__).with_name("snapshots")
PATIENCE_S = 5
both_sizes = pytest.mark.parametrize(
    "size", [SMALL, pytest.param(LARGE, marks=pytest.mark.slow)], ids=["80x24", "200x50"]
)


async def check(pilot, name):
    path = SNAPSHOTS / f"{name}-{pilot.app.size.width}x{pilot.app.size.height}.txt"
    is_updating, deadline = os.environ.get("UPDATE_SNAPSHOTS"), time.monotonic() + PATIENCE_S
    expected = None if is_updating else path.read_text(encoding="utf-8")
    # Some panels follow on a timer, so a screen that stands still may not be the last.
    while (shown := await lines_of(pilot)) != expected and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    if is_updating:
        path.write_text(shown, encoding="utf-8")
    assert shown == path.read_text(encoding="utf-8"), "If that is meant, set UPDATE_SNAPSHOTS=1."


async def lines_of(pilot):
    return "".join(f"{line.rstrip()}\n" for line in (await settled(pilot)).splitlines())


def verdict(candidate, ratio, arm, word):
    ends = {"ci_low": ratio - arm, "ci_high": ratio + arm} if arm else {}
    baseline = str(candidate - 3)
    return Comparison(
        baseline=baseline, candidate=str(candidate), ratio=ratio, verdict=word, paired=True, **ends
    )


@pytest.fixture
def preset(make_preset):
    return make_preset(
        name="half",
        model="gpt2",
        precision=["fp32", "bf16"],
        batch_size=[1, 4, 16],
        compare={"axis": "precision"},
    )


@pytest.fixture
def session(preset):
    noisy = measured(0.031, 4, warnings=[Notice("gpu_load", "Another process used this GPU.")])
    too_large = {"status": "out_of_memory", "reason": "It did not fit.", "hint": "Lower the batch."}
    return finished_session(
        preset,
        *(measured(0.012), noisy, too_large, measured(0.011), measured(0.019, 4)),
        measured(0.064, 16),
        comparisons=[verdict(4, 0.92, 0.1, "unclear"), verdict(5, 0.61, 0.02, "faster")],
        environment=Environment(cpu="A CPU", libraries={"torch": "9.8"}),
    )


@both_sizes
async def test_setup_and_system(preset, size, monkeypatch):
    monkeypatch.setattr("benchtui_tui.screens.system.settings_path", lambda: Path.home() / "b/t")
    async with workbench(preset, size) as pilot:
        await press(pilot, "tab", "down", "down", "down", "right")
        await see(pilot, "[Which is faster?]", "precision: ")
        await check(pilot, "setup")
        await press(pilot, "5")
        await see(pilot, "tensorflow")
        await check(pilot, "system")


@both_sizes
async def test_run(preset, size):
    async with started_run(preset, size) as (pilot, engine):
        engine.finish_case("1", **measured(0.012))
        engine.begin_timing("2", "5")
        for case_id, step_s in (("2", 0.031), ("5", 0.019)):
            samples_s = measured(step_s)["latency"].samples_s[0]
            engine.send(events.Samples(case_id, "timing", 1, samples_s))
            for second in range(20):
                gpu = GpuReading(
                    used_bytes=min(18, 2 + 3 * second) * GIB,
                    total_bytes=24 * GIB,
                    utilization_percent=min(98, 15 * second),
                    power_w=100 + 15 * second,
                    temperature_c=71,
                )
                tensors = AllocatorReading(allocated_bytes=int(min(second, step_s * 300) * GIB))
                engine.send(reading(case_id, second, gpu, tensors))
        for ratio, arm in ((0.66, None), (0.6, 0.45), (0.62, 0.1), (0.61, 0.03)):
            so_far = verdict(5, ratio, arm, "faster" if arm and arm < 0.3 else "unclear")
            engine.send(events.ComparisonUpdated(so_far, final=False))
        engine.send(events.Progress("5", 0.5, 0.4, 83))
        await engine.pause()
        await check(pilot, "run")


@both_sizes
async def test_results_and_sessions(preset, session, size):
    slower = (measured(1.5 * step_s) for step_s in (0.012, 0.031))
    saved(finished_session(preset, *slower, state="interrupted", started_at="2030-01-01"), "a.toml")
    async with opened_session(session, size) as pilot:
        await press(pilot, "down")
        await check(pilot, "results")
        if size == SMALL:
            await press(pilot, "right", "right")
            await check(pilot, "sweep")
        await press(pilot, "4")
        await see(pilot, "Sessions: 2")
        await press(pilot, "b", "down", "a")
        await check(pilot, "sessions")


ODD = f"{MARKUP}\nnext\x1b]0;title\x07\x9b\u202e[red]"


async def assert_plain(pilot, *texts):
    if texts:
        await see(pilot, *texts)
    shown = await settled(pilot)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown)
    assert [len(line) for line in shown.split("\n")] == [LARGE[0]] * LARGE[1]


async def test_odd_text_stays_text_on_every_screen(make_preset, hardware):
    hardware.devices[1] = Device("cuda:0", ODD, GIB, 2 * GIB)
    preset = make_preset(
        name=ODD, model=f"hf:{ODD}", options=[{ODD: ODD}, {}], compare={"axis": "options"}
    )
    async with started_run(preset, LARGE) as (pilot, engine):
        engine.send(events.CaseStarted("1"), events.Log("1", ODD), events.RunWarning(ODD))
        engine.send(events.PhaseChanged("1", "download", 1, {}))
        engine.send(events.DownloadProgress("1", ODD, 1, 2))
        await assert_plain(pilot, f"#1 {MARKUP_AS_SHOWN}", f"downloading {MARKUP_AS_SHOWN}")

        layers = [Layer(name=ODD, depth=depth, kind=ODD, flops=1) for depth in (0, 1)]
        engine.finish_case("1", **measured(1, warnings=[Notice(ODD, ODD)], layers=layers))
        engine.finish_case("2", status="failed", reason=ODD, hint=ODD, log=ODD, device_name=ODD)
        engine.finish(error=ODD)
        await assert_plain(pilot, "Summary", f"warning      {MARKUP_AS_SHOWN}")
        for keys in (["right"], ["down"], ["right"], ["s"], ["escape", "1"], ["s"], ["escape"]):
            await press(pilot, *keys)
            await assert_plain(pilot)

        session = pilot.app.shown_session.session
        session.environment = Environment(cpu=ODD, libraries={ODD: ODD})
        saved(session, "[x]\x1b[2J\n.json")
        for keys in (["4"], ["a", "down"], ["d"], ["n", "5"]):
            await press(pilot, *keys)
            await assert_plain(pilot)
        pilot.app.tell(ODD)
        await assert_plain(pilot, "[/data/m.pt]")


def unreadable(pilot):
    """Plain-text snapshots cannot tell that a word has the colour of its background."""
    return [
        text
        for strip in painted_lines(pilot.app.screen)
        for text, style, _ in strip
        if re.search(r"\w", text)
        and abs(sum(style.color.get_truecolor()) - sum(style.bgcolor.get_truecolor())) < 100
    ]


async def test_every_word_stands_out_from_the_first_frame_and_after_a_change_of_theme(session):
    async with opened_session(session, (120, 36)) as pilot:
        for theme in ("benchtui", "benchtui-light"):
            pilot.app.theme = theme
            for screen in "134":
                await press(pilot, screen)
                await settled(pilot)
                assert unreadable(pilot) == [], (theme, screen)


@pytest.mark.parametrize("size", [(12, 5), pytest.param((50, 14), marks=pytest.mark.slow)], ids=str)
async def test_any_size_of_terminal_is_survived(session, size):
    async with opened_session(session) as pilot:
        await pilot.resize_terminal(*size)
        for key in ("3", "p", "p", "p", "1", "tab", "enter", "4"):
            await press(pilot, key)  # one by one, so that each is painted
        await pilot.resize_terminal(*SMALL)
        await press(pilot, "3")
        await see(pilot, "12.0 ms", "Summary")
