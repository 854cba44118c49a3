"""A model's layers, and which of them is running."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from benchtui.worker.profiling.weights import Weight


@dataclass(frozen=True)
class Anatomy:
    """How a framework's layers are taken apart."""

    children: Callable[[Any], Iterable[tuple[str, Any]]]
    weights: Callable[[Any], Iterable[Weight]]  # without its children's


@dataclass(eq=False)
class Row:
    name: str
    kind: str
    layer: Any
    parent: Row | None = None
    depth: int = 0
    parameters: int = 0  # without its children's
    children: dict[str, Row] = field(default_factory=dict)
    weight_keys: list[int] = field(default_factory=list)  # of those parameters

    def lineage(self) -> Iterator[Row]:
        row: Row | None = self
        while row is not None:
            yield row
            row = row.parent

    def descent(self) -> Iterator[Row]:
        """This row and all below it, parents first."""
        yield self
        for child in self.children.values():
            yield from child.descent()


class LayerTree:
    """A layer that several parents hold has a row under each, and its parameters in the first."""

    def __init__(self, model: Any, owner: Any, anatomy: Anatomy) -> None:
        """`owner` is the layer that the model is, or is a method of. A function has none."""
        self.weights: dict[int, Weight] = {}  # by key
        self._anatomy = anatomy
        self._places: dict[int, list[Row]] = {}
        kind = getattr(model, "__name__", None) if owner is None else None
        self.root = Row("", kind or type(model if owner is None else owner).__name__, owner)
        self._running = [self.root]
        if owner is not None:
            self._fill(self.root)

    @property
    def current(self) -> Row:
        return self._running[-1]

    def enter(self, layer: Any) -> None:
        places = self._places.get(id(layer)) or [self._adopt(layer)]
        self._running.append(places[0] if len(places) == 1 else self._nearest(places))

    def leave(self) -> None:
        self._running.pop()

    def claim(self, row: Row, weight: Weight) -> None:
        if weight.key not in self.weights:
            self.weights[weight.key] = weight
            row.parameters += weight.values or 0
            row.weight_keys.append(weight.key)

    def _fill(self, row: Row) -> None:
        self._places.setdefault(id(row.layer), []).append(row)
        for weight in self._anatomy.weights(row.layer):
            self.claim(row, weight)
        for name, layer in self._anatomy.children(row.layer):
            is_new = id(layer) not in self._places
            if is_new or not any(layer is above.layer for above in row.lineage()):
                self._add(row, name, layer)

    def _add(self, parent: Row, name: str, layer: Any) -> Row:
        label, repeats = name.replace(".", "_"), 0
        unique = label
        while unique in parent.children:
            repeats += 1
            unique = f"{label}_{repeats}"
        path = f"{parent.name}.{unique}" if parent.name else unique
        row = Row(path, type(layer).__name__, layer, parent, parent.depth + 1)
        parent.children[unique] = row
        self._fill(row)
        return row

    def _adopt(self, layer: Any) -> Row:
        """A layer that the model does not list: a function calls it, or it is made on the way."""
        kind = type(layer).__name__
        holds_nothing = not [*self._anatomy.weights(layer), *self._anatomy.children(layer)]
        if holds_nothing and kind in self.current.children:
            return self.current.children[kind]
        return self._add(self.current, kind, layer)

    def _nearest(self, places: list[Row]) -> Row:
        for caller in self.current.lineage():
            if below := [row for row in places if caller in row.lineage()]:
                return min(below, key=lambda row: row.depth)
        return places[0]
