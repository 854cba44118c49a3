"""The session that the Results screen has open."""

from dataclasses import dataclass
from pathlib import Path

from benchtui.results.session import Session


@dataclass(frozen=True)
class ShownSession:
    session: Session
    path: Path
    error: str | None = None  # why its run ended early, if not by request
