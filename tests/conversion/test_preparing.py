"""Which cases share a converted file."""

from types import SimpleNamespace

from benchtui.measuring.conversion_store import ConversionStore
from benchtui.measuring.scenarios.steps import conversion
from benchtui.preset.cases import expand
from benchtui.spec.protocol import Build


def test_a_load_does_not_get_the_file_of_one_fixed_batch(make_preset, monkeypatch):
    def prepare(context, side, order):
        return SimpleNamespace(converted="any batch" if order.serves else "one batch", data="")

    monkeypatch.setattr(conversion, "_prepare", prepare)
    (case,) = expand(make_preset(model="bert-tiny", framework="onnxruntime", batch_size=4))
    context = SimpleNamespace(conversions=ConversionStore())
    orders = (Build(case.config, case.model, serves=serves) for serves in (False, True))
    made = [conversion.prepared(context, SimpleNamespace(), order).converted for order in orders]
    assert made == ["one batch", "any batch"]
