"""The contract's builders on PyTorch."""

import builtins
import json

import torch


def spy(batch_size, execution, loss="loss_fn"):
    """One product of rows (0.5, 0.25) with zero weights, which prints what it sees of each call.

    Its loss is 3 times the output's sum by `loss_fn`, 2 times by its `own`, or left to the `mean`.
    """
    modes, seed = [], torch.initial_seed()
    report = _report
    if execution.startswith("compile"):
        report, compile_ = torch.compiler.disable(_report), torch.compile
        torch.compile = lambda *args, **how: modes.append(how["mode"]) or compile_(*args, **how)

    class Spy(torch.nn.Linear):
        def forward(self, x):
            out = super().forward(x)
            report(self, out, _execution(modes), seed)
            return {"logits": out, "loss": 2 * out.sum()} if loss == "own" else out

    model, rows = Spy(2, 1, bias=False), torch.tensor([[0.5, 0.25]] * batch_size)
    torch.nn.init.zeros_(model.weight)
    return (model, rows, lambda out: 3 * out.sum()) if loss == "loss_fn" else (model, rows)


def perceptron(batch_size, seed=0, scale=1):
    """100 inputs, 200 rectified units and one output, with random weights and no biases."""
    torch.manual_seed(seed)
    layers = torch.nn.Linear(100, 200, False), torch.nn.ReLU(), torch.nn.Linear(200, 1, False)
    model = torch.nn.Sequential(*layers)
    if scale != 1:
        model.register_forward_hook(lambda _, __, out: scale * out)
    return model, torch.randn(batch_size, 100)


def given(form):
    """Gives its inputs as a `tensor`, a `tuple` or a `dict`, and prints those that it gets."""

    def model(x, scale=1):
        print(json.dumps({"shape": list(x.shape), "scale": scale}))
        return x * scale

    x = torch.ones(2)
    return model, {"tensor": x, "tuple": (x, 3), "dict": {"scale": 4, "x": x}}[form]


def raising(error):
    """Raises the built-in error of that name from a layer."""

    class Broken(torch.nn.Module):
        def forward(self, x):
            raise getattr(builtins, error)("no such thing")

    return Broken(), torch.ones(2)


def hungry():
    """Asks for more memory than any machine has."""
    return lambda x: x.repeat(2**24, 2**24), torch.ones(1)


def non_finite():
    return torch.log, torch.zeros(2)


def _execution(compile_modes):
    if torch.compiler.is_dynamo_compiling():
        return f"compile-{compile_modes[0]}".removesuffix("-default")
    if torch.compiler.is_exporting():
        return "export"
    return "torchscript" if hasattr(torch.jit, "is_tracing") and torch.jit.is_tracing() else "eager"


def _report(layer, out, execution, seed):
    assert layer.training == torch.is_grad_enabled()
    seen = {
        "execution": execution,
        "training": layer.training,
        "batch": int(out.shape[0]),
        "stored": str(layer.weight.dtype).removeprefix("torch."),
        "computed": str(out.dtype).removeprefix("torch."),
        "threads": torch.get_num_threads(),
        "tf32": torch.backends.cudnn.allow_tf32,
        "seed": seed,
        "weights": layer.weight[0].tolist() if execution == "eager" else None,
    }
    print(json.dumps(seen))
