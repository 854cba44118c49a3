"""Runs the engine in a subprocess, for a program with an event loop such as the app."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from benchtui.errors import BenchtuiError
from benchtui.measuring.events import Event, RunFinished, decode
from benchtui.preset.schema import Preset
from benchtui.results.session.store import MAX_BYTES

REFUSED = 2  # the engine's exit code when it has printed why it cannot run


@dataclass(frozen=True)
class Request:
    path: Path  # from `destination.claim`, or else the session to resume
    preset: Preset | None = None  # None resumes
    retry: bool = False

    def to_json(self) -> str:
        new = self.preset and {"preset": self.preset.to_table(), "folder": str(self.preset.folder)}
        return json.dumps({"path": str(self.path), "retry": self.retry, **(new or {})})


class EngineProcess:
    """If this program dies, the engine stops its run, saves the session and ends its workers."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    @classmethod
    async def start(cls, request: Request) -> "EngineProcess":
        process = await asyncio.create_subprocess_exec(
            # -P keeps the user's files from shadowing the package.
            *(sys.executable, "-P", "-m", "benchtui.measuring.subprocess_engine.service"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            limit=MAX_BYTES,
            start_new_session=True,
        )
        engine = cls(process)
        engine._send(request.to_json())
        return engine

    async def events(self) -> AsyncIterator[Event]:
        """Ends after `RunFinished`. Raises `BenchtuiError` if the engine dies or breaks."""
        assert self._process.stdout is not None and self._process.stderr is not None
        errors = asyncio.ensure_future(self._process.stderr.read())
        event = None
        async for line in self._process.stdout:
            if line.endswith(b"\n"):  # a killed engine may leave half a line
                event = decode(line)
                yield event
        said = (await errors).decode(errors="replace").strip()
        code = await self._process.wait()
        if code == REFUSED:
            raise BenchtuiError(said)
        if code != 0 or not isinstance(event, RunFinished):
            last_words = said.rpartition("\n")[2]
            raise BenchtuiError(
                f"The engine ended unexpectedly (code {code}). {last_words}".strip()
            )

    def stop(self) -> None:
        self._send("stop")

    def skip(self, case_id: str) -> None:
        self._send(f"skip {case_id}")

    def painted(self) -> None:
        """Answers `Paused`."""
        self._send("painted")

    def _send(self, line: str) -> None:
        pipe = self._process.stdin
        if pipe is not None and not pipe.is_closing():
            pipe.write(line.encode() + b"\n")
