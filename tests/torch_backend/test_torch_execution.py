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


@pytest.fixture
def net(write_builder):
    return lambda body="pass": write_builder(NET.format(body=body))


def test_compile_reports_its_time_cache_and_graph_breaks(measure, net):
    model = net("x = x @ self.weight; torch._dynamo.graph_break()")
    first, again = (measure(model=model, execution="compile") for _ in range(2))
    assert first.status == "ok", first.log
    assert first.setup.compile_s == first.setup.first_step_s - first.latency.median_s
    assert (first.setup.graphs, first.setup.graph_breaks, first.setup.recompiles) == (2, 1, 0)
    assert "graph_breaks" in [warning.code for warning in first.warnings]
    assert again.setup.compile_cache == "warm"


def test_a_model_that_keeps_recompiling_is_not_timed_as_compiled(measure, net):
    case = measure(model=net("self.calls += 1; x = x * self.calls"), execution="compile")
    assert case.status == "failed"
    assert "keeps recompiling" in case.reason


def test_a_model_with_no_graph_is_not_timed_as_compiled(measure, write_builder):
    source = "import torch\ndef build(): return (lambda x: x), torch.ones(1)"
    case = measure(model=write_builder(source), execution="compile")
    assert "no graph" in case.reason


@pytest.mark.parametrize("mode", ["inference", "train"])
def test_an_exported_model_runs_its_python_only_once(measure, net, mode):
    case = measure(model=net("print('in python')"), execution="export", mode=mode, iterations=5)
    assert case.status == "ok", case.log
    assert case.log.count("in python") == 1


def test_torchscript_runs_where_torch_has_it(measure, net):
    case = measure(model=net(), execution="torchscript")
    has_it = tuple(map(int, case.versions["torch"].split(".")[:2])) < (2, 16)
    assert case.status == ("ok" if has_it else "unsupported")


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
