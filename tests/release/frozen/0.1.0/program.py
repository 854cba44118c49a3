"""A user's program, written against release 0.1.0. It runs in a copy of this folder."""

import shutil
from pathlib import Path

import benchtui

preset = {
    "name": "mine",
    "matrix": {"model": "nets.py:build", "device": "cpu", "threads": 1, "batch_size": (1, 2)},
    "measure": {"processes": 2, "iterations": 3, "warmup": 1},
}
heard = []
session = benchtui.run(preset, output=Path("mine.json"), force=False, on_event=heard.append)
assert isinstance(session, benchtui.Session)
assert (session.name, session.state, session.format) == ("mine", "complete", "benchtui-session")
assert [type(event).__name__ for event in (heard[0], heard[-1])] == ["RunStarted", "RunFinished"]
assert {e.result.id for e in heard if type(e).__name__ == "CaseFinished"} == {"1", "2"}

first, second = session.cases
assert (second.id, second.status, second.config["batch_size"]) == ("2", "ok", 2)
assert isinstance(second.config, dict) and second.config["precision"] == "fp32"
assert (first.time_s, first.statistic) == (first.latency.median_s, "median")
assert [len(process) for process in first.latency.samples_s] == [3, 3]
assert first.latency.ci_low_s <= first.latency.median_s <= first.latency.ci_high_s
assert (first.parameters, first.flops.total, first.memory.weights_bytes) == (272, 512, 1088)
assert first.layers[0].flops == 512 and first.roofline.flops_per_s > 0
assert first.setup.build_s > 0 and first.throughput.samples_per_s > 0
assert "few_samples" in [warning.code for warning in first.warnings if warning.message]
assert session.environment.libraries["torch"] and session.preset["measure"]["processes"] == 2

rows = session.records()
assert [(row["id"], row["batch_size"], row["flops"]) for row in rows] == [
    ("1", 1, 512),
    ("2", 2, 1024),
]
assert rows[0]["median_s"] == first.time_s
assert benchtui.load("mine.json") == session

found = benchtui.compare("killed.json", session, threshold=0.05, gated=False)
assert [match.candidate.config["batch_size"] for match in found.matches] == [1, 2]
assert [match.baseline.status for match in found.matches] == ["ok", "ok"]
assert [case.id for case in found.only_in_baseline] == ["3", "4"] and not found.only_in_candidate
assert all(difference.name for difference in found.differences)
for comparison in found.comparisons:
    assert comparison.ratio > 0 and comparison.verdict in ("faster", "slower", "same", "unclear")

control = benchtui.Control()


def stop_at_the_second_case(event):
    if type(event).__name__ == "CaseStarted" and event.case_id == "2":
        control.stop()


stopped = benchtui.run(
    preset, output="part.toml", on_event=stop_at_the_second_case, control=control
)
assert stopped.state == "interrupted" and stopped.cases[1].status != "ok"
assert [case.status for case in benchtui.resume("part.toml", retry=True).cases] == ["ok", "ok"]

shutil.copy("mine.json", "again.json")
assert len(benchtui.run("again.json", output="again.json", force=True).cases) == 2

for mistake in (
    lambda: benchtui.run({"matrix": {"model": "bert-tiny", "precision": "fp7"}}),
    lambda: benchtui.run(preset, output="mine.json"),
    lambda: benchtui.load("nets.py"),
):
    try:
        mistake()
    except benchtui.BenchtuiError as error:
        assert str(error)
    else:
        raise AssertionError("It was accepted.")
print("done", benchtui.__version__)
