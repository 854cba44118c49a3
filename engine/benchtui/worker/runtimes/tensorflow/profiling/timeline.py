"""TensorFlow's own profile of some steps, as trace events."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from benchtui.worker.runtimes.tensorflow import tensorflow_internals

_PICOSECONDS_PER_MICROSECOND = 1e6
# A profile can also hold paths, command lines and whole programs.
_DETAILS = ("shape", "tf_op", "hlo_op", "hlo_module", "kernel_details", "memcpy_details")


def trace_events(run_steps: Callable[[Callable[[str], Any]], None]) -> list[dict[str, Any]]:
    message = tensorflow_internals.PROFILE_MESSAGE.get()
    profiler = tf.profiler.experimental
    with tempfile.TemporaryDirectory() as folder:
        with profiler.Profile(folder, profiler.ProfilerOptions(python_tracer_level=0)):
            run_steps(profiler.Trace)
        (file,) = Path(folder).rglob("*.xplane.pb")
        space = message.FromString(file.read_bytes())
    planes = [plane for plane in space.planes if any(line.events for line in plane.lines)]
    start_ns = min(line.timestamp_ns for plane in planes for line in plane.lines if line.events)
    return [
        event
        for process, plane in enumerate(planes, 1)
        for event in _events_of(plane, process, start_ns)
    ]


def _events_of(plane: Any, process: int, start_ns: int) -> Iterator[dict[str, Any]]:
    yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": plane.name}}
    for thread, line in enumerate(plane.lines, 1):
        place = {"pid": process, "tid": thread}
        name = line.display_name or line.name
        yield {"ph": "M", "name": "thread_name", **place, "args": {"name": name}}
        line_ps = (line.timestamp_ns - start_ns) * 1000
        for event in line.events:
            about = plane.event_metadata[event.metadata_id]
            details = dict(_details(plane, [*about.stats, *event.stats]))
            if about.display_name:
                details["operation"] = about.name
            yield {
                "ph": "X",
                "name": about.display_name or about.name,
                **place,
                "ts": (line_ps + event.offset_ps) / _PICOSECONDS_PER_MICROSECOND,
                "dur": event.duration_ps / _PICOSECONDS_PER_MICROSECOND,
                "args": details,
            }


def _details(plane: Any, stats: list[Any]) -> Iterator[tuple[str, str]]:
    for stat in stats:
        if (name := plane.stat_metadata[stat.metadata_id].name) in _DETAILS:
            is_shared = stat.HasField("ref_value")
            yield name, plane.stat_metadata[stat.ref_value].name if is_shared else stat.str_value
