"""The ways in which only a PyTorch builder can run as other than its label."""

import pytest
from runtimes.test_label_checks import agrees, outcome

NET = """
import contextlib, threading, time, torch

@contextlib.contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    yield
    torch.set_num_threads(before)

class Net(torch.nn.Linear):
    def forward(self, x):
        layer = super().forward
        {step}

def build(batch_size):
    model, x = Net(8, 8), torch.ones(batch_size, 8)
    {built}
    return model, x
"""
LAYER = "return layer(x)"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def net(measure, write_builder):
    def net(step=LAYER, built="pass", **keys):
        return measure(model=write_builder(NET.format(step=step, built=built)), **keys)

    return net


def test_autocast_that_a_builder_leaves_on_is_turned_off(net):
    case = net("print(layer(x).dtype)", built="torch.set_autocast_enabled('cpu', True)")
    assert (outcome(case), set(case.log.split())) == ({"settings_restored"}, {"torch.float32"})


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("torch.set_num_threads(2); return layer(x)", "changes the number of threads"),
        ("with threads(2): return layer(x)", "ran with threads = 2, not 1"),
        slow("torch.set_autocast_enabled('cpu', True); return layer(x)", "changes autocast"),
        slow("with torch.autocast('cpu'): return layer(x)", "is in bfloat16, not fp32"),
        slow("x.to('meta') @ self.weight.to('meta')", "ran on meta, not cpu"),
        slow("return torch.futures.Future()", "returns a Future object"),
        slow("return layer(x.unsqueeze_(0)).view(1, 1, 8)", set()),
        slow("with torch.inference_mode(): return layer(x)", set()),
        slow("return torch.nested.as_nested_tensor([layer(x)])", set()),
        slow("self.n = getattr(self, 'n', 0) + 1; assert self.n < 5", {"label_unchecked"}),
    ],
)
def test_what_a_step_does_is_held_against_its_label(net, step, expected):
    case = net(step)
    assert agrees(case, expected), outcome(case)


@pytest.mark.slow
def test_a_setting_that_only_the_first_step_changes_is_put_back(net):
    step = "print(torch.get_num_threads()); self.once(); self.once = int; return layer(x)"
    case = net(step, built="model.once = lambda: torch.set_num_threads(2)")
    assert (outcome(case), set(case.log.split())) == ({"settings_restored"}, {"1"})


@pytest.mark.slow
@pytest.mark.parametrize("owner", ["torch.backends", "torch.backends.cudnn"])
def test_tf32_that_a_builder_sets_by_the_newer_flags_is_turned_off(net, owner):
    step = "print(torch.backends.cudnn.conv.fp32_precision == 'tf32'); return layer(x)"
    case = net(step, built=f"{owner}.fp32_precision = 'tf32'")
    assert (outcome(case), set(case.log.split())) == ({"settings_restored"}, {"False"})


@pytest.mark.slow
def test_a_model_that_the_builder_compiled_is_not_quietly_called_eager(net):
    assert outcome(net(built="model = torch.compile(model, backend='eager')")) == {"not_eager"}


@pytest.mark.slow
@pytest.mark.parametrize("execution", ["export", "compile"])
def test_a_captured_model_is_checked_too(net, execution):
    lazy = net("return layer(x), (layer(row) for row in x)", execution=execution)
    narrow = net("return x.bfloat16() @ self.weight.bfloat16()", execution=execution)
    assert "returns a generator" in outcome(lazy)
    assert "is in bfloat16, not fp32" in outcome(narrow)


def test_a_model_that_changes_its_input_has_all_its_flops_counted(net, cached_peaks):
    case = net("return layer(x[x.sub_(0.6)[:, 0] > 0])", batch_size=4, profile={"flops": True})
    assert (outcome(case), case.flops.total) == (set(), 2 * 4 * 8 * 8)


@pytest.mark.parametrize(("kept", "said"), [(":4", set()), ("1:", {"inputs_changed"})])
def test_a_cache_that_is_cropped_back_is_the_same_input(net, kept, said):
    grown = "torch.cat([x[0], layer(x[0][:1])])"
    step = f"x[0] = {grown}[{kept}]; return layer(x[0])"
    case = net(step, built="x = ([torch.randn(batch_size, 8)],)", batch_size=4)
    assert outcome(case) == said


@pytest.mark.slow
def test_packed_rows_and_a_data_loader_are_a_batch(run, write_builder):
    packed = """
        import torch
        def build(batch_size, sequence_length):
            rows = [torch.ones(sequence_length - row, 6) for row in range(batch_size)]
            return torch.nn.LSTM(6, 8), (torch.nn.utils.rnn.pack_sequence(rows),)
    """
    loader = """
        import torch
        def build(batch_size):
            batches = iter(torch.utils.data.DataLoader(torch.ones(999, 4), batch_size))
            layer = torch.nn.Linear(4, 4)
            return (lambda batches: layer(next(batches)).sum()), batches
    """
    models = [write_builder(packed), write_builder(loader)]
    session = run(model=models, batch_size=5, mode=["inference", "train"])
    assert [outcome(case) for case in session.cases] == [set()] * 4


@pytest.mark.slow
def test_an_input_too_large_to_copy_is_still_seen_to_change(net):
    case = net("x.add_(1)", built="x = torch.ones(1, 2**26 + 1)", iterations=1)
    assert outcome(case) == {"inputs_changed"}


@pytest.mark.slow
def test_the_copy_of_the_batch_is_not_the_models_memory(net):
    case = net("x.add_(1)", built="x = torch.ones(1, 2**24)", iterations=1)
    assert 2**26 <= case.memory.host_delta_bytes < 1.5 * 2**26


@pytest.mark.slow
def test_only_a_cases_first_process_runs_the_extra_step(net, tmp_path):
    calls = tmp_path / "calls"
    net(f"with open({str(calls)!r}, 'a') as file: file.write('.')", processes=3, iterations=3)
    assert len(calls.read_text()) == 3 * (1 + 3) + 1


@pytest.mark.slow
def test_a_builder_that_ignores_its_batch_size_has_no_largest_batch(measure, write_builder):
    source = "import torch\ndef build(batch_size): return torch.nn.Linear(9, 9), torch.ones(1, 9)"
    case = measure(model=write_builder(source), profile={"max_batch": True})
    assert (case.max_batch.confirmed, case.max_batch.is_largest) == (1, False)
    assert any("never reads batch_size" in warning.message for warning in case.warnings)
