"""Faults that other tools shipped, where no test of a feature covers them."""

import pytest

SAVES_T5 = """
import transformers

def build(folder):
    config = transformers.T5Config(
        d_model=32, d_ff=32, num_layers=1, vocab_size=99, decoder_start_token_id=0
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return int, ()
"""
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


def test_t5_runs_in_every_mode(run, measure, write_builder, tmp_path):
    measure(model=write_builder(SAVES_T5), options={"folder": str(tmp_path / "t5")})
    modes = ["inference", "train", "generate", "load"]
    session = run(model="hf:./t5", mode=modes, sequence_length=4, new_tokens=2, iterations=1)
    assert [(case.status, case.reason) for case in session.cases] == [("ok", None)] * 4


@pytest.mark.slow
def test_a_ninth_shape_is_never_timed_eagerly_as_compiled(measure, write_builder):
    case = measure(model=write_builder(NEW_SHAPE_EACH_STEP), execution="compile", warmup=12)
    assert case.status == "failed"
    assert "keeps recompiling" in case.reason
