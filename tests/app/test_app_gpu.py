"""The app on the null GPU, with the real engine and the real NVML bindings."""

import pytest
from app_doubles import LARGE, delivered, press, see, until, workbench

from benchtui.measuring.selftest import checks
from benchtui_tui.app import Workbench
from benchtui_tui.draft import Draft

pytestmark = pytest.mark.null_gpu


async def test_the_run_screen_shows_the_cards_load_and_memory(make_preset, null_gpu):
    null_gpu.set(kernel_us=2000, is_hot=True)
    app = Workbench(Draft(make_preset(model="bert-tiny", device="cuda", iterations=60)))
    async with app.run_test(size=LARGE) as pilot:
        await delivered()
        await press(pilot, "r")
        await see(pilot, "97%", "250 W", "71 °C", "throttled: heat", "16.0 GiB", patience_s=120)
        await see(pilot, "Summary", "GPU mem", "lowered its clocks (heat)", patience_s=120)


async def test_the_system_screen_runs_the_self_test_and_shows_a_miss(null_gpu, monkeypatch):
    null_gpu.set(kernel_us=2000, nvml_percent=50)
    for name in ("clocks", "pairs", "profile"):
        monkeypatch.delitem(checks.CHECKS, name)
    async with workbench(size=LARGE) as pilot:
        await press(pilot, "5", "s")
        await see(pilot, "Self-test", "stop self-test")
        await see(pilot, "3 readings: 2 ok, 1 missed", "NVML", patience_s=120)
        await press(pilot, "y")
        assert "### benchtui selftest" in pilot.app.clipboard

        await press(pilot, "s")
        await see(pilot, "stop self-test")
        await press(pilot, "s")
        await see(pilot, "Stopped after", patience_s=60)
        await until(lambda: not pilot.app.screen.query_one("#selftest").is_testing)
        await press(pilot, "c")
        await see(pilot, "This machine", without=["Stopped after"])
