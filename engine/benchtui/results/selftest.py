"""What the self-test finds: our readings, each beside a known answer."""

from dataclasses import dataclass, field
from typing import Literal

from benchtui.results.session.environment import Environment

CheckName = Literal["clocks", "memory", "pairs", "profile"]
Outcome = Literal["ok", "missed", "unclear", "not read"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    what: str
    unit: Literal["seconds", "bytes", "ratio"] = "seconds"
    known: float | None = None
    found: float | None = None
    tolerance: float = 0.0  # a share of the known value
    doubt: float = 0.0  # what this machine's noise could add to that
    is_optional: bool = False  # so it is no miss if nothing was found
    note: str = ""  # why nothing was found
    device: str = ""

    @property
    def error(self) -> float | None:
        return None if self.found is None or not self.known else self.found / self.known - 1

    @property
    def outcome(self) -> Outcome:
        if self.error is None:
            return "not read" if self.is_optional else "missed"
        if abs(self.error) <= self.tolerance:
            return "ok"
        # A shared CPU is noisy. On a card, that much noise is itself a finding.
        most_doubt = self.tolerance * (3 if self.device == "cpu" else 1)
        return (
            "unclear"
            if abs(self.error) <= self.tolerance + min(self.doubt, most_doubt)
            else "missed"
        )


@dataclass(kw_only=True)
class SelfTest:
    framework: str
    environment: Environment
    devices: dict[str, str] = field(default_factory=dict)  # names, by `device` value
    readings: list[Reading] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)  # about the machine, by code
    is_complete: bool = False

    @property
    def passed(self) -> bool:
        """It ran to its end, and no reading missed. Some may be unclear, or not read."""
        return self.is_complete and all(one.outcome != "missed" for one in self.readings)
