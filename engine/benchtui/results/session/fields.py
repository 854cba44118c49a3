"""The fields of a record, be it a struct or one of the dataclasses that workers share."""

from dataclasses import is_dataclass
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict


def is_record(value: object) -> bool:
    return isinstance(value, Struct) or is_dataclass(value)


def fields_of(record: object) -> dict[str, Any]:
    return asdict(record) if isinstance(record, Struct) else dict(vars(record))
