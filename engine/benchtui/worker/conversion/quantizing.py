"""What holds for a quantisation on any runtime: it must reach the weights that do the work."""

from __future__ import annotations

from dataclasses import dataclass

from benchtui.spec.conversion import Quantized
from benchtui.spec.refusal import Unsupported

_LEAST_SHARE = 0.1


@dataclass
class Census:
    """Numbers of weights."""

    total: int = 0
    quantized: int = 0
    multiplied: int = 0  # in products and convolutions, and so not those of an embedding
    multiplied_quantized: int = 0
    convolved: int = 0

    @property
    def is_convnet(self) -> bool:
        return 2 * self.convolved > self.multiplied

    def judged(self, quantization: str, recipe: str) -> Quantized:
        share = self.multiplied_quantized / max(1, self.multiplied)
        if share >= _LEAST_SHARE:
            return Quantized(recipe=recipe, share=self.quantized / self.total, working_share=share)
        reason = f"{quantization} would reach only {share:.0%} of the weights that do the work."
        if self.is_convnet:
            raise Unsupported(
                f"{reason} Here it is for linear layers, and the rest are convolutions.",
                "Use int8-static, on onnxruntime or openvino.",
            )
        if quantization == "int4-weights":
            reason += " It takes linear layers whose sizes are whole blocks."
        elif quantization != "int8-static":
            reason += " It takes linear layers."
        raise Unsupported(reason, "Try another quantization or framework.")
