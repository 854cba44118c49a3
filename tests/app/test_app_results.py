import csv
import re
from pathlib import Path

import pytest
from app_doubles import (
    LARGE,
    ScriptedEngine,
    click,
    enter,
    finished_session,
    line_with,
    measured,
    opened_session,
    press,
    see,
    settled,
)

from benchtui.results.session.case import Imported
from benchtui.results.session.serving import Serving
from benchtui.results.session.tuning import Tuning
from benchtui.spec.profile import Flops, Layer
from benchtui.spec.records import Memory
from benchtui.spec.warnings import Notice

FAILED = {"status": "out_of_memory", "reason": "It did not fit.", "log": "last words"}


@pytest.fixture
def sweep(make_preset):
    preset = make_preset(model="gpt2", mode=["inference", "train"], batch_size=[1, 4, 16])
    noisy = measured(0.9, 4, warnings=[Notice("cpu_load", "Close other programs.")])
    profiled = measured(
        0.05,
        flops=Flops(total=2 * 10**9, groups={"ffn_matmul": 2 * 10**9}),
        layers=[Layer(name=name, depth=len(name), kind="Block", flops=10**9) for name in ("", "h")],
    )
    return finished_session(
        preset, profiled, noisy, measured(2.5, 16), measured(0.2), measured(11, 4), FAILED
    )


def listed(shown):
    return re.findall(r"(?m)^│[▸ ] +(\d+)  (?:ok|out of)", shown)


async def test_a_search_opens_at_its_winner_with_its_throughput(make_preset):
    preset = make_preset(model="gpt2", batch_size=list(range(1, 41)))
    outcomes = [measured(0.01, batch) for batch in range(1, 41)]
    tuning = Tuning(goal="throughput", plain="1", outcome="better", winner="37")
    async with opened_session(finished_session(preset, *outcomes, tuning=tuning)) as pilot:
        assert "3,700" in line_with(
            "▸ 37  winner", await see(pilot, "▸ 37  winner", "#37 batch 37")
        )


async def test_rows_are_sorted_by_value_filtered_and_copied(sweep):
    async with opened_session(sweep, (100, 30)) as pilot:
        assert "It did not fit." in line_with("6  out of memory", await settled(pilot))
        await press(pilot, "s")
        await enter(pilot, "median")
        assert listed(await see(pilot, "median▴")) == list("142356")
        await click(pilot, "median▴")
        assert listed(await see(pilot, "median▾")) == list("532416")
        await press(pilot, "/")
        await enter(pilot, "batch = 1")
        assert listed(await see(pilot, "2 shown")) == ["4", "1"]
        await press(pilot, "y")
        assert [line[:5] for line in pilot.app.clipboard.splitlines()[2:]] == ["| 4 |", "| 1 |"]
        await press(pilot, "/")
        await enter(pilot, "nothing")
        await see(pilot, "0 shown", without=["Summary"])
        await press(pilot, "right", "p", "down", "escape")
        assert len(listed(await see(pilot, "Summary"))) == 6


async def test_every_part_of_a_case_is_a_tab_in_a_small_terminal(sweep):
    async with opened_session(sweep) as pilot:
        await press(pilot, "right")
        await see(pilot, "69 samples", "median 50.0 ms")
        await press(pilot, "right")
        await see(pilot, "Step time, s, by batch", "● inference  + train")
        await press(pilot, "m")
        await see(pilot, "Samples a second by batch")
        await press(pilot, "a")
        await see(pilot, "Samples a second by mode", "inference      20.0 ▆", "train          5.00")
        await click(pilot, "FLOPs  Layers")
        await see(pilot, "feed-forward: matmul")
        await press(pilot, "right")
        await see(pilot, "Block")
        await press(pilot, "down")
        await see(pilot, "warning      Close other programs.")
        await press(pilot, "end", "left", "enter")
        await see(pilot, "last words", without=["median"])
        await press(pilot, "escape")
        await see(pilot, "median")


async def test_a_session_is_exported_and_nothing_is_replaced_unasked(sweep):
    Path("saved.csv").write_text("mine")
    async with opened_session(sweep) as pilot:
        await press(pilot, "e")
        await enter(pilot, "csv")
        await see(pilot, "saved.csv")
        await press(pilot, "enter")
        await see(pilot, "saved.csv already exists")
        assert Path("saved.csv").read_text() == "mine"
        await enter(pilot, "benchtui-sessions/saved.json")
        await see(pilot, "is the session itself")
        await enter(pilot, "out/rows.csv")
        await see(pilot, "Wrote out/rows.csv")
    assert len(list(csv.DictReader(Path("out/rows.csv").read_text().splitlines()))) == 6


async def test_a_session_or_one_case_is_run_again(sweep):
    engine = ScriptedEngine()
    async with opened_session(sweep, engine=engine) as pilot:
        for keys, batches in ((["r"], [1, 4, 16] * 2), (["down", "R"], [4])):
            await press(pilot, *keys)
            await see(pilot, "Starting the engine")
            assert [case.config["batch_size"] for case in engine.session.cases] == batches
            assert engine.path.name != "saved.json"
            engine.begin()
            engine.finish()
            await see(pilot, "Summary")


async def test_long_names_and_many_axes_leave_room_for_the_median(make_preset):
    preset = make_preset(
        model=[f"hf:someone/{'long-' * 14}{end}" for end in ("first", "second")],
        mode=["inference", "train"],
        precision=["amp-bf16", "fp32"],
        execution=["compile-reduce-overhead", "eager"],
        weights=["pretrained", "random"],
    )
    async with opened_session(finished_session(preset, *[measured(0.456)] * 32)) as pilot:
        await press(pilot, "end")
        assert re.search(r"second .* 456 ms +±", line_with("▸ 32", await see(pilot, "▸ 32")))


async def test_an_imported_case_with_only_memory_shows_and_cannot_be_repeated(make_preset):
    only_memory = {
        "status": "ok",
        "imported": Imported(file="a.csv"),
        "memory": Memory(host_delta_bytes=2**30),
    }
    preset = make_preset(model="gpt2", batch_size=[1, 2])
    session = finished_session(preset, only_memory, only_memory, source="transformers", preset={})
    async with opened_session(session, LARGE) as pilot:
        await press(pilot, "p", "m", "a", "right")
        await see(pilot, "1.00 GiB", "Host memory, MiB, by batch", without=["run again"])


async def test_names_are_not_cut_where_they_differ(make_preset):
    sizes = ("small", "large")
    names = [f"hf:an-organisation/a-name-{size}-{'and-much-more-' * 4}v2" for size in sizes]
    session = finished_session(make_preset(model=names), measured(0.1), measured(0.2))
    async with opened_session(session) as pilot:
        shown = await see(pilot, "100 ms")
        assert "small" in line_with("1  ok", shown) and "large" in line_with("2  ok", shown)


async def test_a_search_keeps_its_rows_apart_and_marks_its_frontier(
    make_preset,
):
    axes = {"framework": ["onnxruntime", "openvino"], "quantization": ["none", "int8-weights"]}
    axes |= {"precision": ["fp32", "bf16"], "batch_size": [1, 32], "threads": [1, 2]}
    pruned = measured(0.25) | {"status": "pruned", "reason": "It was behind."}
    session = finished_session(make_preset(model="gpt2", **axes), measured(0.5), *[pruned] * 31)
    session.tuning = Tuning(goal="latency", plain="1", outcome="plain", winner="1", frontier=["3"])
    async with opened_session(session) as pilot:
        text = await see(pilot, "winner", "frontier")
        assert "250 ms" in line_with(" frontier ", text)
        rows = re.findall(r"(?:pruned|frontier) (.*) 250 ms", text)
        assert len(rows) == len(set(rows)) > 2


async def test_a_load_opens_on_its_curve(make_preset):
    preset = make_preset(model="gpt2", mode="serve", rate=[10, 20])
    loads = (measured(n / 500, serving=Serving(achieved_per_s=n, requests=99)) for n in (10, 20))
    async with opened_session(finished_session(preset, *loads), size=LARGE) as pilot:
        await see(pilot, "It serves 20.0 requests/s (#2)", "Latency, ms, by requests a second")
