from pathlib import Path

import pytest

NETS = Path(__file__).with_name("cuda_nets.py")


@pytest.fixture
def on_gpu(measure):
    """Measures one case, which must end as `status`. A model without a colon or a dash is ours."""

    def on_gpu(model, status="ok", **keys):
        name = f"{NETS}:{model}" if model.isidentifier() else model
        case = measure(**{"model": name, "device": "cuda"} | keys)
        assert case.status == status, f"{case.reason}\n{case.log}"
        return case

    return on_gpu


@pytest.fixture
def nets():
    return NETS
