"""A framework's global settings that a case's label rests on, and that any code can change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.job import Job


@dataclass(frozen=True)
class Setting:
    name: str
    axis: str
    read: Callable[[], object]
    write: Callable[[Any], object]
    wanted: object
    has_effect: bool = True  # on this device


class Settings:
    def __init__(self, job: Job, settings: Sequence[Setting]) -> None:
        self._job = job
        self._settings = settings
        self._restored: dict[str, None] = {}

    def restore(self) -> None:
        """Model files often set these once, as they are imported."""
        for setting in self._changed():
            setting.write(setting.wanted)
            self._restored[setting.name] = None
            self._job.warn(Warn.SETTINGS_RESTORED, settings=" and ".join(self._restored))

    def check(self) -> None:
        """Refuse a model that has changed one yet again."""
        for setting in self._changed():
            if setting.has_effect:
                raise Unsupported(
                    f"The model changes {setting.name} as it runs, so its steps did not have "
                    f"{setting.axis} = {self._job.config.table[setting.axis]}.",
                    f"Remove that call, and use the {setting.axis} axis.",
                )

    def _changed(self) -> list[Setting]:
        return [setting for setting in self._settings if setting.read() != setting.wanted]
