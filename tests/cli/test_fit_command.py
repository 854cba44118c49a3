"""`benchtui fit`, and its function."""

import benchtui

SMALL = ("--model", "bert-tiny", "--sequence-length", "8")


def test_it_answers_and_a_miss_is_no_failure(cli):
    code, out, _ = cli("fit", *SMALL, "--memory", "100MiB", "-o", "s.json")
    assert code == 0 and "should not fit" in out and "estimated" in out
    details = cli("show", "s.json", "--case", "1").out
    assert "weights ~" in details and "~1.00 GiB more, for the runtime" in details
    assert "Every case has a result" in cli("run", "--resume", "s.json").err


def test_it_takes_any_preset_and_keeps_that_ones_own_room(cli):
    assert "compare with" not in cli("fit", "gpu-llm", "--gpu", "L4", "--dry-run").out
    cli("fit", "will-it-fit", "--framework", "onnxruntime", "-o", "s.json")
    assert benchtui.load("s.json").preset["fit"]["memory"] == 12 * 2**30


def test_a_mistake_names_the_fix(cli):
    assert "a100-80gb" in cli("fit", *SMALL, "--gpu", "a100-8").err
    assert "8GiB" in cli("fit", *SMALL, "--memory", "24").err
    assert cli("fit").code == 2


def test_the_function_gives_the_estimates(cli):
    preset = {"matrix": {"model": "bert-tiny", "device": "cpu"}}
    (case,) = benchtui.fit(preset, memory="100MiB").cases
    assert case.estimate.weights_bytes // 4 >= case.parameters > 4e6
