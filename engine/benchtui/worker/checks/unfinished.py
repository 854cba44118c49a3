"""Refuses an output that only promises its work, such as a generator or a future."""

from __future__ import annotations

import concurrent.futures
import inspect
import sys
import threading
from collections.abc import Iterable, Iterator

from benchtui.spec.refusal import Unsupported
from benchtui.worker.checks.arrays import ArrayKind, Part, parts_of

# Another library's promises, by module and class. They are looked up only if it is loaded.
_PROMISES = (("torch", "Future"), ("multiprocessing.pool", "AsyncResult"))


def refuse_unfinished(output: object, kind: ArrayKind, inputs: Iterable[Part] = ()) -> None:
    given = {id(part.value) for part in inputs}
    parts = [part for part in parts_of(output, kind) if part.is_data]
    is_bare = all(part.kind is None for part in parts)
    for value in (part.value for part in parts if id(part.value) not in given):
        if fix := _how_to_finish(value, is_bare):
            if inspect.iscoroutine(value):
                value.close()  # or Python would complain of it in the log
            raise Unsupported(
                f"The model returns a {type(value).__name__} object, so its work is not done when "
                "the step ends.",
                f"Have the builder return a function that finishes it, as {fix} does.",
            )


def _how_to_finish(value: object, is_bare: bool) -> str | None:
    if isinstance(value, concurrent.futures.Future):
        return "model(x).result()"
    if isinstance(value, threading.Thread):
        return "model(x).join()"
    if any(isinstance(value, getattr(sys.modules.get(m), name, ())) for m, name in _PROMISES):
        return "model(x).wait()"
    if inspect.isawaitable(value) or inspect.isasyncgen(value):
        return "asyncio.run()"
    # Beside a result, an iterator may be a source of batches that is handed on.
    if inspect.isgenerator(value) or (is_bare and isinstance(value, Iterator)):
        return "list(model(x))"
    return None
