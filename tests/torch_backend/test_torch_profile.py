"""Time and memory by layer and by line, and the trace."""

import pytest
from doubles.profiles import check_parts, read_trace, row, sound

pytestmark = pytest.mark.usefixtures("cached_peaks")
SLEEPY = """
    import time, torch

    class Wait(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, gradient):
            time.sleep(0.02)
            return gradient * 1

    class Before(torch.nn.Module):
        def forward(self, x):
            time.sleep(0.02)
            return x

    class After(torch.nn.Module):
        def forward(self, x):
            return Wait.apply(x)

    def build():
        layers = torch.nn.Linear(8, 16), Before(), After(), torch.nn.Linear(16, 2)
        return torch.nn.Sequential(*layers), torch.randn(4, 8)
"""
HUNGRY = """\
import torch

def net(x):
    kept = x.repeat(1, 3)
    for _ in range(4):
        x.repeat(2,
                 1)
    return kept.repeat(2, 1)

def build():
    return net, torch.randn(100, 100)
"""
LAYERS = {"flops": True, "layers": True}


def test_time_goes_to_the_layer_and_the_phase_that_spent_it(measure, write_builder):
    keys = {"mode": "train", "optimizer": "sgd", "iterations": 1, "profile": LAYERS}
    case = sound(measure(model=write_builder(SLEEPY), **keys))
    check_parts(case)
    assert case.breakdown.execution == "eager"
    assert case.breakdown.optimizer_s > 0
    assert row(case, "1").forward_s >= 0.02
    assert row(case, "2").backward_s >= 0.02
    assert row(case, "1").backward_s == 0
    # Its output, and the gradients of its weights.
    assert row(case, "0").memory_bytes == 4 * (4 * 16 + 8 * 16 + 16)
    assert {operator.name: operator.calls for operator in case.breakdown.operators}["addmm"] == 2


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_groups_have_time_memory_and_parameters(measure, device):
    profile = LAYERS | {"lines": True}
    case = sound(measure(model="bert-tiny", sequence_length=8, device=device, profile=profile))
    check_parts(case)
    groups = case.breakdown.groups
    assert case.breakdown.backward_s is None
    assert groups["attention_projection"].parameters == 2 * 4 * (128 * 128 + 128)
    assert groups["ffn_matmul"].parameters == 2 * (2 * 128 * 512 + 512 + 128)
    assert groups["ffn_matmul"].memory_bytes == 2 * 4 * 8 * (512 + 128)
    assert groups["embedding"].parameters == (30_522 + 512 + 2) * 128
    assert groups["head"].parameters == 128 * 128 + 128 + 30_522
    assert groups["other"].parameters == 0
    idle = [name for name, group in groups.items() if not group.time_s]
    if device == "cuda":
        idle = [name for name in idle if name not in ("attention_other", "other")]  # only views
    assert idle == ["conv", "recurrent", "fft", "linear", "loss"]
    assert case.lines[0].file == "transformers/models/bert/modeling_bert.py"
    assert "self.decoder(" in case.lines[0].source


def test_a_model_whose_steps_differ_is_still_broken_down(measure, write_builder):
    model = write_builder("""
        import torch

        class Growing(torch.nn.Linear):
            calls = 0

            def forward(self, x):
                self.calls += 1
                for _ in range(self.calls):
                    x = super().forward(x)
                return x

        def build():
            return Growing(4, 4), torch.randn(1, 4)
    """)
    case = measure(model=model, profile={"layers": True})
    check_parts(case)
    calls = {operator.name: operator.calls for operator in case.breakdown.operators}
    assert case.layers[0].flops == 32 * calls["addmm"]


def test_a_profile_that_distorts_the_step_says_so(measure, write_builder):
    model = write_builder("""
        import time, torch

        def net(x):
            if torch._C._len_torch_dispatch_stack():
                time.sleep(0.03)
            return x + 1

        def build():
            return net, torch.randn(1)
    """)
    case = measure(model=model, profile={"layers": True})
    assert "profile_overhead" in [warning.code for warning in case.warnings]


def test_memory_line_by_line(measure, write_builder):
    case = measure(model=write_builder(HUNGRY), profile={"lines": True})
    assert {(line.file, line.function) for line in case.lines} == {("nets0.py", "net")}
    assert [(n.line, n.source, n.calls, n.allocated_bytes, n.kept_bytes) for n in case.lines] == [
        (6, "x.repeat(2,", 4, 320_000, 0),
        (8, "return kept.repeat(2, 1)", 1, 240_000, 240_000),
        (4, "kept = x.repeat(1, 3)", 1, 120_000, 120_000),
    ]


def test_a_model_with_no_code_of_its_own_has_no_lines(measure, write_builder):
    model = write_builder("import torch\nbuild = lambda: (torch.nn.Linear(2, 2), torch.randn(2))")
    case = measure(model=model, profile={"lines": True})
    assert (case.status, case.lines) == ("ok", [])
    assert any("profile.layers" in warning.message for warning in case.warnings)


def test_the_trace_has_steps_layers_and_operators(run, tmp_path):
    keys = {"model": "bert-tiny", "sequence_length": 8, "profile": {"trace": True}}
    (case,) = run(output=tmp_path / "out.json", **keys).cases
    spans = read_trace(tmp_path / case.trace)
    assert 1 <= spans.count("step") == spans.count("bert.encoder.layer.1.output.dense")
    assert "aten::addmm" in spans
    assert str(tmp_path.parent) not in (tmp_path / case.trace).read_text()
