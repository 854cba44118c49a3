"""The five tasks of the DeFormer paper, as shapes and heads."""

from benchtui.worker.terms import Task

TASKS = {
    "squad_v1.1": Task(head="span", labels=2, segments=[27, 293]),
    "mnli": Task(head="classes", labels=3, segments=[87, 33]),
    "qqp": Task(head="classes", labels=2, segments=[42, 58]),
    "boolq": Task(head="classes", labels=2, segments=[17, 303]),
    "race": Task(head="choices", labels=4, segments=[32, 480]),
}


def task_length(name: str) -> int:
    return sum(TASKS[name]["segments"])


def task_at_length(name: str, length: int) -> Task:
    """The task with its segments scaled to another length, each keeping at least one token."""
    task = TASKS[name]
    first = min(max(1, round(task["segments"][0] * length / task_length(name))), length - 1)
    return Task(head=task["head"], labels=task["labels"], segments=[first, length - first])
