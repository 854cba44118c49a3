"""DeFormer (Cao et al., ACL 2020): BERT whose lower layers encode two segments apart."""

from benchtui.spec.axes import Config
from benchtui.spec.refusal import Refusal
from benchtui.worker.inputs.shapes import segment_lengths
from benchtui.worker.job import Job


def check_lower_layers(lower: object, layers: int) -> None:
    if not isinstance(lower, int) or not 0 <= lower <= layers:
        raise Refusal(
            f"sep_layers is {lower}, and the model has {layers} layers.",
            f"Set options.sep_layers between 0 and {layers}.",
        )


def first_length(job: Job) -> int:
    """0 in a mode with no input."""
    return segment_lengths(job)[0] if job.config.has(Config.sequence_length) else 0
