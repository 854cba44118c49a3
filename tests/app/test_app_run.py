import asyncio
import io

import pytest
from app_doubles import (
    GIB,
    LARGE,
    MARKUP,
    MARKUP_AS_SHOWN,
    SMALL,
    ScriptedEngine,
    cases_added,
    line_with,
    measured,
    pending_session,
    press,
    reading,
    screen_text,
    see,
    settled,
    started_run,
    until,
    workbench,
)
from rich.console import Console

from benchtui.cli.progress import ProgressDisplay
from benchtui.errors import BenchtuiError
from benchtui.machine.telemetry.readings import GpuReading
from benchtui.measuring import events
from benchtui.results.session.model import Comparison
from benchtui.results.session.tuning import Contender, Tuning
from benchtui.spec.records import AllocatorReading
from benchtui.view.live import LiveRun
from benchtui_tui import active_run
from benchtui_tui.app import Workbench
from benchtui_tui.plots.race import standings


@pytest.fixture
def preset(make_preset):
    return make_preset(model="bert-tiny", mode=["inference", "train"])


@pytest.fixture
def frames(monkeypatch):
    """An entry for each time that the app would have written to a terminal."""
    written = []
    monkeypatch.setattr(Workbench, "post_display_hook", lambda _: written.append(1))
    return written


async def ready_to_paint(pilot):
    """Textual paints nothing for 50 ms after a change of screen."""
    await until(lambda: not pilot.app._batch_count)
    await settled(pilot)


def has_a_curve(text):
    return any("\u2801" <= character <= "\u28ff" for character in text)


async def test_a_run_is_watched_to_its_results_without_colour(preset, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with started_run(preset) as (pilot, engine):
        engine.begin_timing("1")
        engine.send(reading("1", 0.5), reading("1", 1.0), events.Progress("1", 0.5, 0.25, 83))
        engine.send(events.Samples("1", "timing", 1, [0.011, 0.012, 0.013]))
        await engine.pause()
        text = screen_text(pilot)
        for expected in ("process 1/1", "median 12.0 ms", "50%", "1:23 left", "Host memory, MiB"):
            assert expected in text
        assert "Step time, ms" in text and has_a_curve(text)

        engine.finish_case("1", **measured(0.0456))
        engine.send(events.CaseStarted("2"))
        await see(pilot, "1/2 done", "45.6 ms", "2  running")

        engine.finish_case("2", status="out_of_memory", reason="It did not fit.")
        engine.finish()
        await see(pilot, "1 ok, 1 out of memory", str(engine.path))


@pytest.mark.parametrize("size", [SMALL, pytest.param(LARGE, marks=pytest.mark.slow)])
async def test_a_gpu_comparison_shows_the_card_and_the_interval_so_far(make_preset, size):
    preset = make_preset(model="gpt2", precision=["fp32", "bf16"], compare={"axis": "precision"})
    gpu = GpuReading(
        used_bytes=18 * GIB,
        total_bytes=24 * GIB,
        utilization_percent=98,
        power_w=402,
        temperature_c=71,
        throttling=["heat"],
    )
    tensors = AllocatorReading(allocated_bytes=9 * GIB)
    so_far = Comparison(
        baseline="1",
        candidate="2",
        ratio=0.5,
        ci_low=0.4,
        ci_high=0.8,
        verdict="faster",
        paired=True,
    )
    async with started_run(preset, size) as (pilot, engine):
        engine.begin_timing("1", "2")
        for case_id, step_s in (("1", 0.2), ("2", 0.1)):
            engine.send(events.Samples(case_id, "timing", 1, [step_s] * 4))
            engine.send(reading(case_id, 1), reading(case_id, 2, gpu, tensors))
        engine.send(events.ComparisonUpdated(so_far, final=False))
        await engine.pause()
        await see(
            pilot,
            *("98% busy", "402 W", "71 °C", "heat", "0.50 0.40-0.80"),
            *("200 ms vs 100 ms", "bf16 is 2.00x faster than fp32 (1.25-2.50)"),
        )
        await press(pilot, "m")
        await see(pilot, "GPU memory, GiB of 24.0", "tensors #1  ─ #2")


async def test_on_a_cluster_the_picked_case_is_followed_and_only_pairs_are_compared(make_preset):
    preset = make_preset(
        model="gpt2", precision=["fp32", "bf16"], batch_size=[1, 8], compare={"axis": "precision"}
    )
    async with started_run(preset) as (pilot, engine):
        engine.begin_timing("1", "2", "4")
        for case_id, step_s in (("1", 0.011), ("2", 0.022), ("4", 0.044)):
            engine.send(events.Samples(case_id, "timing", 1, [step_s]))
        engine.send(events.RunWarning("The node has changed."))
        await engine.pause()
        await see(pilot, "─ fp32, batch 1 ─", "median 11.0 ms  so", "2 more running", "! The node")
        await press(pilot, "down")
        await see(pilot, "fp32, batch 8 vs bf16, batch 8", "22.0 ms vs 44.0 ms")
        engine.finish_case("1", **measured(0.011))
        await engine.pause()
        await see(pilot, "22.0 ms vs 44.0 ms", without=["more running"])
        await press(pilot, "up")
        await see(pilot, "#1: Step time", "f follow")
        await press(pilot, "f")
        await see(pilot, "• #2  + #4")


async def test_cases_that_a_plan_adds_are_queued_compared_and_can_be_run_again(make_preset):
    async with started_run(make_preset(model="gpt2")) as (pilot, engine):
        engine.begin_timing("1")
        engine.send(events.Progress("1", 1, 1, 83))
        engine.finish_case("1", **measured(0.011))
        engine.add_cases({"batch_size": 8}, {"batch_size": 16})
        text = await see(pilot, "running 1/3", "33%  1/3 done", without=["left"])
        assert line_with("3  pending", text).split()[1:4] == ["3", "pending", "16"]

        so_far = Comparison(baseline="2", candidate="3", ratio=2, verdict="unclear", paired=True)
        engine.begin_timing("2", "3")
        engine.send(events.ComparisonUpdated(so_far, final=False))
        await engine.pause()
        await see(pilot, "batch 8 vs batch 16", "3  running", without=["more running"])
        engine.finish_case("2", **measured(0.022))
        engine.finish_case("3", **measured(0.044))
        engine.finish()
        await see(pilot, "3 ok", "44.0 ms")
        await press(pilot, "end", "R")
        await until(lambda: len(engine.session.cases) == 1)
        assert engine.session.cases[0].config["batch_size"] == 16


@pytest.mark.parametrize(
    ("is_terminal", "said"),
    [(True, ["0/3 cases"]), (False, ["[0/3] #2-3: added to the run", "[0/3] batch 16: started"])],
)
def test_the_command_line_counts_the_cases_that_a_plan_adds(make_preset, is_terminal, said):
    session, out = pending_session(make_preset(model="gpt2")), io.StringIO()
    with ProgressDisplay(Console(file=out, force_terminal=is_terminal)) as display:
        display.show(events.RunStarted(session, None))
        display.show(cases_added(session, {"batch_size": 8}, {"batch_size": 16}))
        display.show(events.CaseStarted("3"))
        assert [text for text in said if text not in out.getvalue()] == []


def test_labels_follow_what_auto_became(make_preset):
    session = pending_session(make_preset(model="gpt2", device="auto", mode=["inference", "train"]))
    live = LiveRun(events.RunStarted(session, None))
    assert "cuda" not in live.labels.title()
    live.apply(
        events.PhaseChanged("1", "build", 1, {**session.cases[0].config, "device": "cuda:0"})
    )
    assert "cuda:0" in live.labels.title()


async def test_while_steps_are_timed_it_paints_only_in_a_pause(preset, frames, monkeypatch):
    monkeypatch.setattr(active_run, "PAINT_DURING_A_STEP_EVERY_S", 1e9)
    async with started_run(preset) as (pilot, engine):
        await see(pilot, "skip case")
        await ready_to_paint(pilot)
        engine.begin_timing("1")
        for step_s in (0.011, 0.055, 0.099):
            engine.send(events.Samples("1", "timing", 1, [step_s]), reading("1", 100 * step_s))
            frames.clear()
            await engine.pause()
            assert frames
            frames.clear()
            engine.send(events.Samples("1", "timing", 1, [0.5]), reading("1", 101 * step_s))
            await asyncio.sleep(5 * active_run.GATHER_EVENTS_S)
            assert not frames

        monkeypatch.setattr(active_run, "PAINT_DURING_A_STEP_EVERY_S", 0)
        engine.send(reading("1", 20, process_bytes=3 * GIB))
        await see(pilot, "memory 3.00 GiB")


async def test_a_screen_that_is_awake_already_paints_before_it_ends_a_pause(preset, frames):
    async with started_run(preset) as (pilot, engine):
        engine.begin_timing("1")
        await engine.pause()
        await ready_to_paint(pilot)
        engine.send(events.Samples("1", "timing", 1, [0.011]))
        frames.clear()
        engine.painted = lambda: engine.commands.append(f"painted {bool(frames)}")
        engine.send(events.Paused())
        pilot.app.screen.check_idle()
        await until(lambda: len(engine.commands) == 2)
        assert engine.commands[1] == "painted True"


async def test_the_run_goes_on_behind_another_screen(preset):
    async with started_run(preset) as (pilot, engine):
        await press(pilot, "1", "r")
        engine.begin_timing("1")
        engine.send(events.Samples("1", "timing", 1, [0.077]))
        await engine.pause()
        await press(pilot, "2")
        await see(pilot, "median 77.0 ms")
        await press(pilot, "1")
        engine.finish_case("1", **measured(0.077))
        await see(pilot, "running 1/2")
        engine.finish("interrupted")
        await see(pilot, "r run")
        assert pilot.app.current_mode == "setup"
        assert list(engine.path.parent.glob("*.json")) == [engine.path]
        await press(pilot, "3")
        await see(pilot, "77.0 ms", "(interrupted)")


async def test_log_skip_and_stop(preset):
    async with started_run(preset) as (pilot, engine):
        engine.send(events.CaseStarted("1"), events.Log("1", "old\n" * 50 + MARKUP))
        await press(pilot, "l")
        await see(pilot, MARKUP_AS_SHOWN)
        await press(pilot, "n", "x")
        await see(pilot, "stopping")
        assert engine.commands == ["skip", "stop"]


async def test_quitting_asks_and_then_waits_for_the_session_to_be_saved(preset):
    async with started_run(preset) as (pilot, engine):
        await press(pilot, "q")
        await see(pilot, "Stop the run and quit?")
        await engine.pause()
        await press(pilot, "n")
        assert engine.commands == ["painted"]
        await press(pilot, "q", "y")
        await until(lambda: "stop" in engine.commands)
        assert pilot.app.return_code is None
        engine.finish("interrupted")
        await until(lambda: pilot.app.return_code == 0)


async def test_an_engine_that_dies_is_a_message_and_the_next_run_works(preset):
    engine = ScriptedEngine()
    async with workbench(preset, engine=engine) as pilot:
        engine.send(BenchtuiError(MARKUP))
        await press(pilot, "r")
        await see(pilot, MARKUP_AS_SHOWN)
        assert not engine.path.exists()
        await press(pilot, "r")
        engine.begin()
        await see(pilot, "pending")
        engine.finish("interrupted", error="The disk is full.")
        await see(pilot, "(interrupted)", "The disk is full.", without=["benchtui-sessions"])


def test_the_race_tells_long_names_apart():
    names = [f"onnxruntime, graph, fp32, {how}, batch 32, 2 threads" for how in ("int8", "none")]
    field = [Contender(case_id=i, gain=gain, margin=1.1) for i, gain in (("12", 3), ("7", 2))]
    tuning = Tuning(goal="latency", plain="1", contenders=field, out={"beaten": 4})
    first, second, out = (line.plain for line in standings((tuning, names), 40, 5))
    assert first.startswith("#12") and "int8" in first and first.endswith("3.00x")
    assert "none" in second and second.index("●") < first.index("●")
    assert out == "out: 4 beaten" and len(first) == len(second) <= 40
