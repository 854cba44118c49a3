"""Only a worker can tell that `auto` is `cpu`, or that a hub model reads no text."""

from collections import defaultdict
from collections.abc import Iterable

from benchtui.preset.axes import Config
from benchtui.preset.cases import Case, identity
from benchtui.preset.values import AUTO

# Any value of these is dropped alike. Another axis may be dropped at one value and refused at
# the next, so those cases run, and merge afterwards.
_SHAPES = ("sequence_length", "image_size")


class Duplicates:
    """Finds the cases that would turn out as one already has, without a look at every case."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._cases = list(cases)
        self._groups: dict[tuple[str, ...], dict[str, list[Case]]] = {}  # by the axes left out

    def of(self, asked: Config, became: Config) -> list[str]:
        dropped = [axis for axis in _SHAPES if axis in asked and axis not in became]
        resolved = [axis for axis in became if asked.get(axis) == AUTO != became[axis]]
        if not (ignored := (*dropped, *resolved)):
            return []
        if ignored not in self._groups:
            self._groups[ignored] = defaultdict(list)
            for case in self._cases:
                self._groups[ignored][identity(case.config, ignored)].append(case)
        return [
            case.id
            for case in self._groups[ignored][identity(asked, ignored)]
            if all(case.config.get(axis) in (AUTO, became[axis]) for axis in resolved)
        ]
