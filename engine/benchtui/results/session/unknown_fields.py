"""Carries the fields that this version does not know from a session's file to its rewrite."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from benchtui.results.session.case import CaseResult
from benchtui.results.session.fields import is_record
from benchtui.results.session.model import Session
from benchtui.spec.axes import AXES


class Unknown(Struct):
    fields: dict[str, Any] = {}  # of this record
    inside: dict[str, "Unknown"] = {}  # of the records in it, by name or by place in a list


class _ExtendedSession(Session, kw_only=True):
    unknown: Unknown


def carrying_unknown(session: Session, table: dict[str, Any]) -> Session:
    """The session that was read from the table, with what it had no place for."""
    unknown = _find(session, table)
    return session if unknown is None else _ExtendedSession(**asdict(session), unknown=unknown)


def split_unknown(session: Session) -> tuple[Session, Unknown]:
    """A plain, shallow copy of the session, and the rest."""
    fields = asdict(session)
    unknown = fields.pop("unknown", None) or Unknown()
    return Session(**fields), unknown


def restore(table: Any, unknown: Unknown) -> None:
    """Puts the fields back into those records that are still there."""
    if unknown.inside:
        for key, item in _items(table):
            if key in unknown.inside:
                restore(item, unknown.inside[key])
    if isinstance(table, dict):
        for name, value in unknown.fields.items():
            table.setdefault(name, value)


def _find(record: Any, table: Any) -> Unknown | None:
    found = Unknown()
    if is_record(record):
        known = record.__struct_fields__ if isinstance(record, Struct) else vars(record)
        found.fields = {k: v for k, v in table.items() if k not in known}
        parts = [(k, getattr(record, k), v) for k, v in table.items() if k not in found.fields]
    elif isinstance(record, dict):
        parts = [(key, record[key], item) for key, item in table.items()]
    else:
        parts = [(key, part, item) for part, (key, item) in zip(record, _items(table), strict=True)]
    for key, part, item in parts:
        if _holds_records(part) and (inner := _find(part, item)):
            found.inside[key] = inner
    # A result replaces the whole config of its pending case.
    if isinstance(record, CaseResult) and record.config.keys() - AXES.keys():
        found.inside["config"] = Unknown({k: v for k, v in record.config.items() if k not in AXES})
    return found if found.fields or found.inside else None


def _holds_records(value: object) -> bool:
    if isinstance(value, dict | list):
        value = next(iter(value.values() if isinstance(value, dict) else value), None)
    return is_record(value)


def _items(table: Any) -> Iterator[tuple[str, Any]]:
    """Cases and comparisons go by their ids, since their lists change."""
    if isinstance(table, dict):
        yield from table.items()
        return
    for index, item in enumerate(table):
        if "config" in item and "id" in item:
            yield f"#{item['id']}", item
        elif "baseline" in item and "candidate" in item:
            yield f"#{item['baseline']} #{item['candidate']}", item
        else:
            yield str(index), item
