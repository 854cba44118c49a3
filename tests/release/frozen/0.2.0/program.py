"""A user's program, written against release 0.2.0. It runs in a copy of this folder."""

from pathlib import Path

import benchtui

matrix = {"model": "nets.py:build", "device": "cpu", "threads": 1}

(estimated,) = benchtui.fit({"matrix": matrix}, memory="1GiB", output="fits.json").cases
assert estimated.status == "estimated" and estimated.time_s is None
assert 1088 <= estimated.estimate.peak_bytes < 2**30

space = {"framework": "torch", "execution": "eager", "precision": "fp32", "quantization": "none"}
heard = []
searched = benchtui.tune(
    {"matrix": matrix | space | {"batch_size": [1, 64]}},
    goal="throughput",
    budget="5m",
    save=Path("mine"),
    output="mine.json",
    on_event=heard.append,
)
tuning = searched.tuning
assert (tuning.goal, tuning.plain, searched.state) == ("throughput", "1", "complete")
assert (tuning.outcome, tuning.winner) in (("better", "2"), ("plain", "1"))
assert Path(tuning.saved_to, "winner.toml").is_file() and Path(tuning.saved_to, "run.py").is_file()
assert "TuningChanged" in {type(event).__name__ for event in heard}

(served,) = benchtui.load("served.json").cases
assert served.serving.requests > 0 and served.serving.errors == 0
assert served.serving.offered_per_s > 0 and served.serving.saturated is False

original, converted = benchtui.load("converted.json").cases
assert (original.config["framework"], converted.config["framework"]) == ("torch", "onnxruntime")
assert converted.output.cosine_min > 0.99 and original.output is None

assert benchtui.load("gated.json").gate.verdict == "failed"
assert benchtui.check("gated.json", fail_on=["flops"]).gate.verdict == "failed"
checked = benchtui.check("on-data.toml", require={"median": "1us"})
assert checked.gate.verdict == "failed" and checked.gate.reasons
assert [(one.name, one.verdict) for one in checked.cases[0].requirements] == [("median", "missed")]

found = benchtui.compare("on-data.toml", "on-data.toml", fail_on=["flops"], require={"mean": "1m"})
assert found.gate.verdict == "passed" and found.comparisons[0].figures["flops"].ratio == 1

Path("times.csv").write_text("model,batch_size,sequence_length,result\ngpt2,1,8,0.02\n")
imported = benchtui.import_results("times.csv", output="old.json", mode="inference", metric="time")
assert imported.path.name == "old.json" and isinstance(imported.notes, list)
assert [case.time_s for case in imported.session.cases] == [0.02]

for entries in (benchtui.cached_models, benchtui.clear_cache):
    assert all(entry.title and entry.folder and entry.size_bytes for entry in entries())

tested = benchtui.selftest(devices=["cpu"], checks=["memory"], framework="torch")
assert tested.readings and isinstance(tested.passed, bool)
assert all(
    one.what and one.outcome and None not in (one.known, one.found) for one in tested.readings
)
print("done", benchtui.__version__)
