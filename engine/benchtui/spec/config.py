"""What an axis is, and how a case holds its values. `axes.py` declares the axes themselves."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, ClassVar, Generic, NoReturn, TypeVar, overload

from benchtui.spec.kinds import AUTO, Kind, OrAuto
from benchtui.spec.models import Model

T = TypeVar("T")
Values = TypeVar("Values", bound="AxisValues")
AxisTable = Mapping[str, Any]  # as in a file, which may lack axes or have unknown ones


class Role(enum.Flag):
    NONE = 0
    DEFINING = enum.auto()  # only an imported case can lack it
    SIZE = enum.auto()  # a number that sets the work of a step
    RESOURCE = enum.auto()  # a number that sets the hardware for a step
    CIRCUMSTANCE = enum.auto()  # two saved cases may differ in it, if that leaves one match
    NEVER_ASSUMED = enum.auto()  # an imported case that lacks it matches none that has it
    OF_MODEL = enum.auto()  # only a builder can apply it to the model that it builds
    DROPPABLE = enum.auto()  # a model with no use for it runs without, whatever its value
    KEEPS_AUTO = enum.auto()  # `auto` is a value like any other, which nothing resolves


@dataclass(frozen=True)
class Setting:
    """What decides an `auto`, besides the case's other axes."""

    model: Model
    cores: int | None  # None where another machine will run the case


@dataclass(eq=False)
class Axis(Generic[T]):
    """One axis and all its traits. On a config, it reads as that case's value."""

    kind: Kind
    default: Any
    help: str
    roles: Role = Role.NONE
    # Both see the axes above this one as they are settled.
    applies: Callable[[Any, Model], bool] = lambda *_: True
    auto: Callable[[Any, Setting], Any] | None = None  # without it, a worker resolves `auto`
    stand_in: tuple[T, T] | None = None  # a value, and what a worker always resolves it to
    # The value of a case that lacks the axis, such as one saved before the axis existed.
    implied: T | None = None
    is_left_out: bool = False  # of a case that has the implied value
    usual: T | None = None  # what `auto` mostly is, which is no news in a title
    follows: tuple[str, ...] = ()  # axes that may change its value by themselves
    heading: str = ""  # if not its name
    phrase: str | Callable[[str], str] = ""  # in a sentence, if not its heading and its value
    phrase_without: str = ""
    name: str = ""

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name
        self.heading = self.heading or name

    @overload
    def __get__(self, config: None, _: type) -> Axis[T]: ...
    @overload
    def __get__(self, config: AxisValues, _: type) -> T: ...
    def __get__(self, config: AxisValues | None, _: type) -> Axis[T] | T:
        if config is None:
            return self
        value = config.get(self)
        if value is None:
            raise LookupError(f"{self.name} does not apply to this case")
        return value

    def has(self, role: Role) -> bool:
        return role in self.roles

    def is_unresolved(self, value: object) -> bool:
        return value == AUTO and not self.has(Role.KEEPS_AUTO)

    def telling(self, values: list[T]) -> list[T]:
        """Without those that differ from the rest only because their case has not run."""
        if self.stand_in and self.stand_in[1] in values:
            values = [value for value in values if value != self.stand_in[0]]
        return [*filterfalse(self.is_unresolved, values)] or values


class AxisValues:
    """A value for each axis that applies. It cannot change, or hold what no axis declares."""

    axes: ClassVar[dict[str, Axis[Any]]]
    _values: dict[str, Any]

    def __init_subclass__(cls) -> None:
        cls.axes = {name: axis for name, axis in vars(cls).items() if isinstance(axis, Axis)}

    def __init__(self, table: AxisTable) -> None:
        for name, value in table.items():
            if name not in self.axes or not self.axes[name].kind.admits(value):
                raise ValueError(f"{value!r} is no value of an axis {name}")
        vars(self)["_values"] = {name: table[name] for name in self.axes if name in table}

    @classmethod
    def settled(cls: type[Values], chosen: AxisTable, setting: Setting) -> Values:
        """From one value of every axis: those that apply, with `auto` worked out if it can be."""
        config = cls(chosen)
        values = config._values
        for name, axis in cls.axes.items():
            if not axis.applies(config, setting.model):
                del values[name]
            elif axis.auto and values[name] == AUTO:
                values[name] = axis.auto(config, setting)
            elif axis.is_left_out and values[name] == axis.implied:
                del values[name]
        return config

    @property
    def table(self) -> dict[str, Any]:
        """A copy, for what treats all axes alike: files, labels and matching."""
        return dict(self._values)

    def get(self, axis: Axis[T]) -> T | None:
        """None if the case has no value for it, and none is implied."""
        value: T | None = self._values.get(axis.name, axis.implied)
        if value == AUTO and isinstance(axis.kind, OrAuto):
            raise LookupError(f"{axis.name} is not resolved yet")
        return value

    def has(self, axis: Axis[Any]) -> bool:
        return axis.name in self._values

    def is_auto(self, axis: Axis[Any]) -> bool:
        return self._values.get(axis.name) == AUTO

    def changed(self: Values, **changes: Any) -> Values:
        """None drops an axis."""
        changed = type(self)({name: value for name, value in changes.items() if value is not None})
        merged = {**self._values, **changes}
        values = {name: merged[name] for name in self.axes if merged.get(name) is not None}
        vars(changed)["_values"] = values  # only the changes needed a check
        return changed

    def __setattr__(self, name: str, _: object) -> NoReturn:
        raise AttributeError(f"A config is frozen, so {name} cannot be set")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AxisValues) and self._values == other._values

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values})"
