"""A combination that cannot run, as data. Modes and runtimes each list their own."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from benchtui.spec.kinds import LARGEST


class AllBut:
    """Every value but these."""

    def __init__(self, *values: object) -> None:
        self._values = values

    def __contains__(self, value: object) -> bool:
        return value not in self._values


ANY = AllBut()
SEVERAL = range(2, LARGEST)


@dataclass(frozen=True)
class Rule:
    """Holds for a case that has one of the listed values for each key of `when`.

    A key is an axis, or a fact of the model: `source`, `family`, `is_catalogued` or
    `has_weights`. `device` is without its number. `reason` may name a key in braces.
    """

    when: Mapping[str, Container[object]]
    reason: str
    hint: str
    if_used: str | None = None  # an axis that the model may turn out to have no use for
    since: tuple[int, int] | None = None  # the first version of the runtime for which it holds
