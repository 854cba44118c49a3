import threading
from pathlib import Path

import pytest
from app_doubles import (
    GIB,
    LARGE,
    ScriptedEngine,
    enter,
    finished_session,
    line_with,
    measured,
    press,
    saved,
    see,
    until,
    workbench,
)
from doubles.other_tools import TIMES

import benchtui
from benchtui.machine.conversion_cache import CacheUser, Entry, list_entries
from benchtui.machine.doctor import Device
from benchtui.results.session.environment import Environment
from benchtui.results.session.journal import Journal
from benchtui.spec.conversion import Made

FAILED = {"status": "failed", "reason": "It broke."}


@pytest.fixture
def save(make_preset):
    def save(name, day, *outcomes, suffix=".json", **fields):
        preset = make_preset(name=name, model="gpt2", batch_size=[1, 2])
        started_at = f"2020-01-{day:02}T03:04:05"
        session = finished_session(preset, *outcomes, started_at=started_at, **fields)
        return saved(session, name + suffix)

    return save


async def test_any_two_sessions_are_compared_with_their_environments(save):
    old, new = (Environment(libraries={"torch": version}) for version in ("2.1", "2.2"))
    save("before", 1, measured(0.1), measured(0.2), environment=old, suffix=".toml")
    save("between", 2, measured(0.1), measured(0.2))
    save("after", 3, measured(0.2), FAILED, environment=new)
    async with workbench(size=(100, 30)) as pilot:
        await press(pilot, "4")
        await see(pilot, "Sessions: 3", "1 ok, 1 failed", "It broke.")
        await press(pilot, "b", "end", "a")
        text = await see(pilot, "torch differs: 2.1 -> 2.2", "now fails")
        assert "slower" in line_with("+100.0%", text)
        await press(pilot, "y")
        await until(lambda: "| now fails |" in pilot.app.clipboard)
        await press(pilot, "escape", "/")
        await enter(pilot, "betw")
        await see(pilot, "Sessions: 1 of 3")
        await press(pilot, "enter")
        await see(pilot, "Summary", "between: 2 ok")
        await press(pilot, "u")
        await see(pilot, "$ benchtui run benchtui-sessions/between.json")


async def test_an_unreadable_file_is_a_row_and_deleting_asks_first(save):
    good = save("good", 1, measured(0.1), measured(0.2))
    cut = Path("benchtui-sessions/[cut].json")
    cut.write_text('{"format": "benchtui-ses')
    async with workbench() as pilot:
        await press(pilot, "4")
        await see(pilot, "unreadable", "[cut].json is cut short", without=["enter open"])
        await press(pilot, "enter", "d")
        await see(pilot, "Delete [cut].json?", "cannot be read as a session")
        await press(pilot, "enter")
        assert cut.exists()
        await press(pilot, "d", "y")
        await see(pilot, "Sessions: 1", "good: 2 ok")
        with Journal(good):
            await press(pilot, "d", "y")
            await see(pilot, "A run is writing")
        await press(pilot, "o")
        await enter(pilot, "nowhere")
        await see(pilot, "There is no folder or file nowhere")
        await enter(pilot, ".")
        await see(pilot, "No session to show in .")
    assert good.exists() and not cut.exists()


async def test_a_stopped_session_is_resumed_into_its_own_file(save):
    path, engine = save("cut", 1, FAILED, state="interrupted"), ScriptedEngine()
    async with workbench(engine=engine) as pilot:
        for key, retry in (("c", False), ("f", True)):
            await press(pilot, "4")
            await see(pilot, "1 of 2, stopped", "c continue")
            await press(pilot, key)
            engine.begin()
            await see(pilot, "running 1/2", "It broke.")
            assert (engine.path, engine.preset, engine.request.retry) == (path, None, retry)
            await press(pilot, "4")
            engine.finish("interrupted")


async def test_looking_at_a_session_runs_none_of_its_code_and_repeating_starts_a_run(make_preset):
    Path("nets.py").write_text("open('ran', 'w')\n\ndef build(batch_size): ...\n")
    session = finished_session(make_preset(model="nets.py:build"), measured(0.1))
    session.preset_folder, engine = str(Path.cwd()), ScriptedEngine()
    path = saved(session)
    async with workbench(engine=engine) as pilot:
        await press(pilot, "4")
        await see(pilot, "100 ms")
        await press(pilot, "enter")
        await see(pilot, "Summary")
        await press(pilot, "u")
        await see(pilot, "■ nets.py:build")
        await press(pilot, "4", "r")
        await until(lambda: engine.session)
    assert engine.preset.matrix["model"] == ["nets.py:build"] and engine.path != path
    assert not Path("ran").exists()


async def test_the_system_screen_is_live_and_its_report_can_be_copied(hardware, monkeypatch):
    monkeypatch.setattr("benchtui_tui.screens.system._READ_DEVICES_EVERY_S", 0.1)
    async with workbench() as pilot:
        await press(pilot, "5")
        text = await see(pilot, "tensorflow", "NVIDIA L4", "cuda:0 is in use. Wait for it.")
        assert line_with("NVIDIA L4", text).split()[-3:-1] == ["yes", "no"]
        hardware.devices[1] = Device("cuda:0", "NVIDIA L4", 20 * GIB, 24 * GIB)
        await see(pilot, "20.0 of 24.0 GiB")
        await press(pilot, "y")
        assert all(part in pilot.app.clipboard for part in ("NVIDIA L4", "torch 9.9", "No GPU."))


async def test_the_system_screen_clears_the_cache_of_converted_models():
    def make(folder):
        (folder / "model").write_bytes(bytes(2**20))
        return Entry(title="net", made=Made(file="model", recipe=""))

    user = CacheUser()
    user.obtain("a" * 64, lambda _: True, make, lambda: None)
    user.release()
    async with workbench(size=LARGE) as pilot:
        await press(pilot, "5")
        await see(pilot, "d clear cache")
        await press(pilot, "d")
        await until(lambda: not list_entries())


async def test_a_run_ends_the_checks_and_they_wait_for_it(hardware):
    probes, given_up = [], threading.Event()

    def probe(give_up):
        probes.append(give_up)
        if len(probes) == 1 and give_up.wait(30):
            given_up.set()
        return []

    hardware.probe, engine = probe, ScriptedEngine()
    async with workbench(engine=engine) as pilot:
        await press(pilot, "5")
        await until(lambda: probes)
        await press(pilot, "r")
        await until(given_up.is_set)
        await press(pilot, "5")
        await see(pilot, "The checks wait for the run to end")
        assert len(probes) == 1
        engine.begin()
        engine.finish()
        await until(lambda: len(probes) == 2)


async def test_a_comparison_is_judged_by_the_commands_flags_and_exported(save):
    save("before", 1, measured(0.1), measured(0.2))
    save("after", 2, measured(0.2), measured(0.2))
    async with workbench(size=(100, 30)) as pilot:
        await press(pilot, "4")
        await see(pilot, "Sessions: 2")
        await press(pilot, "g")
        await enter(pilot, "--limit 3")
        await see(pilot, "--limit is none of")
        await enter(pilot, "--fail-on speed")
        await see(pilot, "Judge the sessions by", "fail_on:")
        await enter(pilot, "--require median=1ms")
        await see(pilot, "#1 misses the limit on median")
        await press(pilot, "g")
        await enter(pilot, "--fail-on time")
        await see(pilot, "These flags judge two sessions")
        await press(pilot, "b", "end", "a")
        await see(pilot, "B (new) against A", "The gate failed. #1 is 2.00x slower")
        await press(pilot, "e", "enter")
        await see(pilot, "after-against-before.html")
        await press(pilot, "enter")
        await see(pilot, "Wrote after-against-before.html")
    assert "2.00x slower" in Path("after-against-before.html").read_text()


async def test_another_tools_file_is_imported_with_what_it_omits():
    Path("their times.csv").write_text(TIMES)
    async with workbench() as pilot:
        await press(pilot, "4", "i")
        await enter(pilot, "'their times.csv' --metric time --mode train --devise cpu")
        await see(pilot, "An import takes no --devise")
        await enter(pilot, "their*.csv --metric time --mode train --device cpu")
        await see(pilot, "Sessions: 1", "72.0 ms")
    (path,) = Path("benchtui-sessions").iterdir()
    from_python = benchtui.import_results(
        "their times.csv", metric="time", mode="train", device="cpu"
    )
    assert benchtui.load(path).cases == from_python.session.cases
    assert benchtui.load(from_python.path).cases[0].config["device"] == "cpu"
