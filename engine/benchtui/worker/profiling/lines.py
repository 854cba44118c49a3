"""Charges each allocation to the line of the model's code that asked for it."""

from __future__ import annotations

import contextlib
import linecache
import sys
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from benchtui.spec.profile import Line
from benchtui.worker.process.model_code import model_path
from benchtui.worker.profiling.operations import Op
from benchtui.worker.profiling.recording import Recording

_TOP_LINES = 20
_SOURCE_CHARACTERS = 200

Place = tuple[CodeType, int]


class LineTracer:
    def __init__(self) -> None:
        self._places: dict[Op, Place] = {}
        self._visits: Counter[tuple[CodeType, int, int]] = Counter()

    @contextlib.contextmanager
    def counting_calls(self) -> Iterator[None]:
        earlier = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def place(self, op: Op) -> None:
        """Called from within the operation, so its line is on the stack."""
        if op.origin is not None:
            return
        frame: FrameType | None = sys._getframe()
        while frame is not None and not model_path(frame.f_code.co_filename):
            frame = frame.f_back
        if frame is not None:
            self._places[op] = frame.f_code, frame.f_lineno

    def top_lines(self, recording: Recording) -> list[Line]:
        allocated: Counter[Place] = Counter()
        for op, place in self._places.items():
            allocated[place] += op.allocated_bytes
        kept: Counter[Place] = Counter()
        for block in recording.lifetimes.at_peak():
            if block.maker in self._places:
                kept[self._places[block.maker]] += block.size_bytes
        # A statement of several lines comes back to its first, at another instruction.
        calls: Counter[Place] = Counter()
        for (code, number, _), visits in self._visits.items():
            calls[code, number] = max(visits, calls[code, number])
        return [
            Line(
                file=model_path(code.co_filename),
                line=number,
                function=getattr(code, "co_qualname", code.co_name),
                source=linecache.getline(code.co_filename, number).strip()[:_SOURCE_CHARACTERS],
                calls=calls[code, number] or 1,
                allocated_bytes=size_bytes,
                kept_bytes=kept[code, number],
            )
            for (code, number), size_bytes in (+allocated).most_common(_TOP_LINES)
        ]

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        return self._on_line if model_path(frame.f_code.co_filename) else None

    def _on_line(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            self._visits[frame.f_code, frame.f_lineno, frame.f_lasti] += 1
        return self._on_line
