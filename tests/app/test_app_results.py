from pathlib import Path

import pytest
from app_doubles import LARGE, MARKUP, MARKUP_AS_SHOWN, SMALL, enter, measured, pending_session, see

from benchtui.results import store
from benchtui.results.session import CaseResult, Comparison, Notice
from benchtui_tui.app import Workbench


def save(session, name, *outcomes):
    session.state = "complete"
    session.cases = [
        CaseResult(id=case.id, config=case.config, **outcome)
        for case, outcome in zip(session.cases, outcomes, strict=False)
    ]
    store.save(session, store.claim(Path("benchtui-sessions", name), session.name))


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_a_saved_session_shows_its_rows_details_and_comparisons(make_preset, size):
    session = pending_session(
        make_preset(
            name="[/odd]",
            model="gpt2",
            precision=["fp32", "bf16", "fp16"],
            compare={"axis": "precision"},
        )
    )
    session.comparisons = [
        Comparison(
            baseline="1",
            candidate="2",
            ratio=2,
            ci_low=1.9,
            ci_high=2.1,
            verdict="slower",
            paired=True,
        )
    ]
    noisy = measured(0.05) | {"warnings": [Notice("noisy", "Close other programs.")]}
    failed = {"status": "failed", "reason": MARKUP, "hint": "Read the log."}
    save(session, "one.toml", noisy, measured(0.1), failed)
    async with Workbench().run_test(size=size) as pilot:
        await pilot.press("3", "o", "enter")
        await see(
            pilot,
            *("[/odd]: 2 ok, 1 failed", "gpt2, torch, cpu", "50.0 ms", "100 ms"),
            "bf16 is 2.00x slower than fp32 (1.90-2.10)",
            "! Close other programs.",
            "Saved to benchtui-sessions/one.toml",
        )
        await pilot.press("down", "down")
        assert "Close other" not in await see(pilot, "#3 fp16", MARKUP_AS_SHOWN, "Read the log.")


async def test_long_names_leave_room_for_the_median(make_preset):
    models = [f"hf:someone/{'long-' * 14}{end}" for end in ("first", "second")]
    session = pending_session(make_preset(model=models, mode=["inference", "train"]))
    save(session, "long.json", *(measured(step_s) for step_s in (0.1, 0.2, 0.3, 0.456)))
    async with Workbench().run_test(size=SMALL) as pilot:
        await pilot.press("3", "o", "enter")
        await see(pilot, "long-second", "456 ms")


async def test_an_unreadable_session_is_a_message(make_preset):
    save(pending_session(make_preset(model="gpt2")), "1-empty.json")
    Path("benchtui-sessions/2-[cut].json").write_text('{"format": "benchtui-ses')
    async with Workbench().run_test(size=SMALL) as pilot:
        await pilot.press("3", "o", "enter")
        await see(pilot, "2-[cut].json is cut short")
        await enter(pilot, "nowhere.json")
        await see(pilot, "Cannot read nowhere.json")
        await enter(pilot, "empty")
        await see(pilot, "no cases")
