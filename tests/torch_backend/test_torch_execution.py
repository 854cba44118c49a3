"""Compiled, exported and traced cases."""

import pytest

NET = """
import torch

class Net(torch.nn.Linear):
    calls = 0

    def forward(self, x):
        {body}
        return super().forward(x)

def build():
    return Net(4, 4), torch.randn(2, 4)
"""
BREAK = "x = x @ self.weight; torch._dynamo.graph_break()"


@pytest.fixture
def net(write_builder):
    return lambda body="pass": write_builder(NET.format(body=body))


def test_compile_reports_its_time_and_graph_breaks(measure, net):
    case = measure(model=net(BREAK), execution="compile")
    assert case.status == "ok", case.log
    assert case.setup.compile_s == case.setup.first_step_s - case.latency.median_s
    assert (case.setup.graphs, case.setup.graph_breaks, case.setup.recompiles) == (2, 1, 0)
    assert case.setup.compile_cache in ("cold", "partly warm", "warm")
    assert "graph_breaks" in [warning.code for warning in case.warnings]


@pytest.mark.slow
def test_a_second_compile_finds_its_cache_warm(measure, net):
    _, again = (measure(model=net(BREAK), execution="compile") for _ in range(2))
    assert again.setup.compile_cache == "warm"


def test_a_model_that_keeps_recompiling_is_not_timed_as_compiled(measure, net):
    case = measure(model=net("self.calls += 1; x = x * self.calls"), execution="compile")
    assert case.status == "failed"
    assert "keeps recompiling" in case.reason


def test_a_model_with_no_graph_is_not_timed_as_compiled(measure, write_builder):
    source = "import torch\ndef build(): return (lambda x: x), torch.ones(1)"
    case = measure(model=write_builder(source), execution="compile")
    assert "no graph" in case.reason


def test_an_exported_model_trains_and_runs_its_python_only_once(measure, net):
    case = measure(model=net("print('in python')"), execution="export", mode="train")
    assert case.status == "ok", case.log
    assert case.log.count("in python") == 1


@pytest.mark.slow
@pytest.mark.parametrize("execution", ["compile-reduce-overhead", "compile-max-autotune", "export"])
@pytest.mark.parametrize("mode", ["inference", "train"])
def test_bert_runs_under_each_execution(measure, execution, mode):
    options = {"num_hidden_layers": 1, "vocab_size": 99}
    case = measure(model="bert-tiny", options=options, execution=execution, mode=mode, warmup=2)
    assert case.status == "ok", case.log
    assert case.setup.compile_s > 0


@pytest.mark.slow
@pytest.mark.parametrize("cache", ["static", "dynamic", "none"])
def test_compiled_decoding_gives_the_eager_logits(run, cache):
    _, compiled = run(
        model="llama-tiny",
        options={"num_hidden_layers": 1},
        mode="generate",
        cache=cache,
        sequence_length=4,
        new_tokens=4,
        execution=["eager", "compile"],
        compare={"axis": "execution", "max_time": 0.01},
        profile={"verify": True},
    ).cases
    assert compiled.status == "ok", compiled.log
    assert compiled.output_error < 1e-4
