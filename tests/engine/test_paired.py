"""Paired comparisons through the real engine."""

NET = """
import torch

def build():
    {before}
    return torch.nn.Sequential(torch.nn.Linear(64, 64), {activation}), torch.randn(4, 64)
"""
QUICK = {"max_time": 0.01}


def test_real_workers_take_turns_while_the_other_is_stopped(run, write_builder):
    source = """
        import os, psutil
        def build(side):
            siblings = psutil.Process().parent().children
            return lambda: print(*(p.status() for p in siblings() if p.pid != os.getpid())), ()
    """
    keys = {"options": [{"side": 1}, {"side": 2}], "compare": {"axis": "options", **QUICK}}
    session = run(model=write_builder(source), **keys)
    assert [case.log.split("\n")[-2].count("stopped") for case in session.cases] == [1, 1]
    assert [len(found.round_ratios) for found in session.comparisons] == [1]


def test_sides_that_do_not_fit_together_alternate_whole_processes(run, write_builder):
    source = """
        import torch
        def build(side):
            kept = torch.ones(2**28)
            return (lambda: kept[:side].sum()), ()
    """
    keys = {"options": [{"side": 1}, {"side": 2}], "compare": {"axis": "options", **QUICK}}
    session = run(model=write_builder(source), memory_limit="2.2GiB", **keys)
    assert [case.status for case in session.cases] == ["ok", "ok"]
    assert "took turns" in session.comparisons[0].note


def test_verify_shares_the_weights_and_inputs_between_two_files(run, write_builder):
    models = [
        write_builder(NET.format(before="pass", activation="torch.nn.ReLU()")),
        write_builder(NET.format(before="torch.rand(9)", activation="torch.nn.ReLU()")),
        write_builder(NET.format(before="pass", activation="torch.nn.Tanh()")),
        write_builder(NET.format(before="pass", activation="torch.nn.Linear(64, 2)")),
    ]
    session = run(model=models, compare={"axis": "model", **QUICK}, profile={"verify": True})
    _, reseeded, changed, other = session.cases
    assert reseeded.output_error == 0
    assert changed.warnings[0].code == "output_differs"
    assert (other.status, other.output_error, other.warnings[0].code) == (
        "ok",
        None,
        "not_verified",
    )


def test_verify_expects_the_rounding_of_the_precision(run, write_builder):
    model = write_builder(NET.format(before="pass", activation="torch.nn.ReLU()"))
    keys = {"compare": {"axis": "precision", **QUICK}, "profile": {"verify": True}}
    _, half = run(model=model, mode="train", precision=["fp32", "bf16"], **keys).cases
    assert 1e-4 < half.output_error < 2e-2
    assert "output_differs" not in [warning.code for warning in half.warnings]


VERSIONS = """
    import torch

    class Net(torch.nn.Module):
        def __init__(self, version):
            super().__init__()
            self.version, self.linear = version, torch.nn.Linear(8, 8, bias=False)
            if version == "folded":
                self.linear.weight.data *= 8

        def forward(self, x):
            logits = self.linear(x) * {"folded": 1, "garbage": 0}.get(self.version, 8)
            output = {"mask": x > 0, "same": x + 1, "logits": logits}
            output["zero"] = x * (torch.nan if self.version == "nan" else 0)
            return dict(reversed(output.items())) if self.version == "reordered" else output

    def build(version):
        return Net(version), torch.randn(4, 8)
"""


def test_verify_reads_every_output_by_name_and_keeps_a_fold(run, write_builder):
    options = [{"version": name} for name in ("plain", "folded", "reordered", "garbage", "nan")]
    keys = {"compare": {"axis": "options", **QUICK}, "profile": {"verify": True}}
    _, *candidates = run(model=write_builder(VERSIONS), options=options, **keys).cases
    assert [round(case.output_error, 4) for case in candidates] == [0, 0, 1, 1]
