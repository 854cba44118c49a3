"""The null GPU has no recurrent layers, so cuDNN's arguments are laid out here as on a card."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchtui.worker.profiling.operations import PER_GATE, Op, OpKind
from benchtui.worker.runtimes.torch.profiling.rules import cost_recurrence

STEPS, BATCH, HIDDEN, LAYERS = 5, 3, 20, 2


def unfused_flops(model, sequence):
    with torch.backends.mkldnn.flags(enabled=False), FlopCounterMode(display=False) as counter:
        model(sequence)[0].sum().backward()
    return counter.get_total_flops()


@pytest.mark.parametrize("is_autocast", [False, True])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"bias": False},
        {"bidirectional": True},
        {"proj_size": 7},
        {"proj_size": 7, "bias": False},
    ],
    ids=str,
)
def test_it_counts_the_products_of_the_unfused_layer(keys, is_autocast):
    model, sequence = torch.nn.LSTM(10, HIDDEN, LAYERS, **keys), torch.randn(STEPS, BATCH, 10)
    cells = LAYERS * (1 + model.bidirectional)
    given = {
        "input": sequence,
        "weight": [one.view(-1, 1) if is_autocast else one for one in model.parameters()],
        "hx": torch.zeros(cells, BATCH, model.proj_size or HIDDEN),
        "num_layers": LAYERS,
        "bidirectional": model.bidirectional,
    }
    op = Op("_cudnn_rnn", OpKind.RECURRENCE)
    gradient_flops = cost_recurrence(op, given)
    assert op.flops + gradient_flops == unfused_flops(model, sequence)
    assert op.elementwise == PER_GATE * STEPS * BATCH * cells * 4 * HIDDEN
