import subprocess
import sys
from types import SimpleNamespace

from app_doubles import (
    GIB,
    LARGE,
    SMALL,
    ScriptedEngine,
    enter,
    screen_text,
    see,
    until,
)

from benchtui.run.telemetry import nvml
from benchtui.run.telemetry.readings import GpuReading
from benchtui_tui.app import Workbench


async def test_one_key_starts_a_first_run():
    engine = ScriptedEngine()
    async with Workbench(start_engine=engine.start).run_test(size=SMALL) as pilot:
        await see(pilot, "Plan: 1 case", "$ benchtui run --model bert-tiny", "r run", "q quit")
        await pilot.press("r")
        await see(pilot, "Starting the engine")
        assert engine.preset.matrix["model"] == ["bert-tiny"]
        assert engine.path.parent.name == "benchtui-sessions"


async def test_the_form_shapes_the_plan_and_the_run():
    engine = ScriptedEngine()
    async with Workbench(start_engine=engine.start).run_test(size=LARGE) as pilot:
        await pilot.press("slash", *"t18")
        assert "bert-base" not in await see(pilot, "resnet18")
        await pilot.press("enter", "slash")
        await pilot.press(*"a/b", "enter")
        await pilot.press("tab", "down", "down", "right", "right", "space", "down", "down")
        await enter(pilot, "2, 8")
        await see(
            pilot,
            "Plan: 12 cases, 4 cannot run",
            "2 cases cannot run: resnet18 is not a decoder",
            "$ benchtui run --model bert-tiny,resnet18,hf:a/b "
            "--mode inference,generate --batch-size 2,8",
        )
        await pilot.press("r")
        await until(lambda: engine.session)
        assert len(engine.session.cases) == 12


async def test_bad_values_show_at_their_field_and_keep_the_run_from_starting(tmp_path):
    async with Workbench().run_test(size=LARGE) as pilot:
        await pilot.press("slash")
        await enter(pilot, "[/bert]")
        await see(pilot, '"[/bert]" is not in the catalogue')
        await enter(pilot, "nets.py:build")
        await see(pilot, "There is no file")
        await pilot.press("escape", "tab", "up", "up")
        await enter(pilot, "8, 0")
        text = await see(pilot, "Plan: not ready")
        assert text.count('"0" is not valid') == 2
        await pilot.press("r")
        assert pilot.app.active_run is None
        assert not (tmp_path / "benchtui-sessions").exists()


async def test_dropping_the_last_model_asks_for_one():
    async with Workbench().run_test(size=SMALL) as pilot:
        await see(pilot, "■ bert-tiny")
        await pilot.press("space")
        await see(pilot, "□ bert-tiny", "Pick a model")


async def test_cards_are_offered_with_their_free_memory(monkeypatch):
    now = GpuReading(used_bytes=GIB, total_bytes=24 * GIB, other_processes=1)
    card = SimpleNamespace(name="NVIDIA L4", read=lambda: now)
    monkeypatch.setattr(nvml, "visible_cards", lambda: [card])
    async with Workbench().run_test(size=SMALL) as pilot:
        await see(pilot, "□ cuda:0 23.0 GiB free, in use, L4")
        await pilot.click("#device ChoiceRow", offset=(3, 2))
        await see(pilot, "■ cuda:0", "--device cuda:0")
        await pilot.press("space")
        assert "--device" not in await see(pilot, "Device    ■ auto")


async def test_an_opened_preset_keeps_what_the_form_does_not_show(tmp_path):
    (tmp_path / "broken.toml").write_text("[matrix]\nmodel = 'gpt2'\nmode = '[/x]'")
    (tmp_path / "presets").mkdir()
    (tmp_path / "presets" / "mine.toml").write_text(
        "[matrix]\nmodel = 'gpt2'\nbatch_size = [4, 2]\nthreads = 3\n[measure]\nseed = 7"
    )
    engine = ScriptedEngine()
    async with Workbench(start_engine=engine.start).run_test(size=SMALL) as pilot:
        await pilot.press("o")
        await see(pilot, "mine", "quickstart")
        await enter(pilot, "broken.toml")
        await see(pilot, 'broken.toml:3: matrix.mode: "[/x]" is not valid')
        await enter(pilot, "min")
        await see(pilot, "■ gpt2 ", "4, 2", "Kept from the preset: threads = 3; measure.seed = 7")
        assert "edited" not in screen_text(pilot)
        await pilot.press("tab", "down", "down", "right", "space", "y")
        await see(pilot, "preset mine (edited)")
        assert pilot.app.clipboard == "benchtui run mine --mode inference,train"
        await pilot.press("r")
        await until(lambda: engine.session)
        assert (engine.preset.measure.seed, engine.preset.matrix["threads"]) == (7, [3])
        assert engine.preset.matrix["mode"] == ["inference", "train"]


async def test_help_and_the_screens_that_are_still_empty():
    async with Workbench().run_test(size=SMALL) as pilot:
        await pilot.press("question_mark")
        await see(pilot, "Anywhere", "open a saved session")
        await pilot.press("escape", "2")
        await see(pilot, "Nothing has run yet")
        await pilot.press("3")
        await see(pilot, "No results yet")
        await pilot.press("q")
        assert pilot.app.return_code == 0


def test_the_first_screen_waits_for_no_heavy_import():
    heavy = "{'numpy', 'scipy', 'textual_plot', 'pynvml', 'torch'}"
    code = f"import sys, benchtui_tui.app; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
