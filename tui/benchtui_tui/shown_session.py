"""A saved session, and what may be done with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from benchtui.errors import InputError
from benchtui.opening import preset_of
from benchtui.preset.cases import planned_cases, with_only
from benchtui.preset.schema import Preset
from benchtui.preset.secrets import reveal
from benchtui.results.session import store
from benchtui.results.session.model import Session
from benchtui.view.history import listed_cases
from benchtui.view.lead import lead_sentence
from benchtui_tui.case_rows import CaseRows


@dataclass(frozen=True)
class ShownSession:
    session: Session
    path: Path
    error: str | None = None  # why its run ended early, if not by request

    @classmethod
    def load(cls, path: Path) -> "ShownSession":
        """Reads a session and makes its rows. That is slow if it is large, so use a thread."""
        shown = cls(store.load(path), path)
        shown.rows  # noqa: B018 (worked out now, and kept)
        return shown

    @cached_property
    def rows(self) -> CaseRows:
        return CaseRows(listed_cases(self.session), tuning=self.session.tuning)

    @cached_property
    def lead(self) -> str | None:
        return lead_sentence(self.session, self.rows.labels)

    @property
    def can_repeat(self) -> bool:
        return self.session.source is None

    def preset(self) -> Preset:
        """What would repeat its run. Raises `InputError`."""
        return preset_of(self.session, self.path)

    def preset_for(self, case_id: str) -> Preset:
        """What would measure one of its cases again, alone."""
        whole = self.preset()
        configs = {case.id: case.config.table for case in planned_cases(whole)}
        configs |= {case.id: reveal(case.added_as) for case in self.session.cases if case.added_as}
        if (config := configs.get(case_id)) is None:
            raise InputError(f"The session's preset no longer makes a case {case_id}.")
        return replace(with_only(whole, config), profile=replace(whole.profile, verify=False))
