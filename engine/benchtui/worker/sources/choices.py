"""The axes that every source of a library's models must act on."""

from benchtui.spec.axes import Config
from benchtui.spec.refusal import unhandled
from benchtui.worker.job import Job


def is_pretrained(job: Job) -> bool:
    match weights := job.apply(Config.weights):
        case "pretrained":
            return True
        case "random":
            return False
        case _:
            raise unhandled(weights)


def keeps_head(job: Job) -> bool:
    match head := job.apply(Config.head):
        case "auto":
            return True
        case "none":
            return False
        case _:
            raise unhandled(head)
