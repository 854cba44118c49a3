"""Faults that other tools shipped, where no test of a feature covers them."""

import pytest

NEW_SHAPE_EACH_STEP = """
import torch

def build():
    rows = []

    @torch.compiler.disable
    def grown():
        rows.append([1.0, 2.0])
        return torch.tensor(rows)

    def work(x):
        return (x * 2).sum()

    return (lambda: work(grown())), ()
"""


@pytest.mark.slow
def test_t5_runs_in_every_mode(run, reference):
    model = f"hf:{reference('t5')[0]}"
    modes = ["inference", "train", "generate", "load"]
    session = run(model=model, mode=modes, sequence_length=4, new_tokens=2, iterations=1)
    assert [(case.status, case.reason) for case in session.cases] == [("ok", None)] * 4


@pytest.mark.slow
def test_a_ninth_shape_is_never_timed_eagerly_as_compiled(measure, write_builder):
    case = measure(model=write_builder(NEW_SHAPE_EACH_STEP), execution="compile", warmup=12)
    assert case.status == "failed"
    assert "keeps recompiling" in case.reason
