"""What one job is to do. It reaches the job as a JSON file, and its secrets as a variable."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from benchtui.preset.secrets import Secrets
from benchtui.results.session.case import CaseResult

_SECRETS = "BENCHTUI_JOB_SECRETS"


class Order(msgspec.Struct, frozen=True, kw_only=True):
    preset: dict[str, Any]
    preset_folder: str
    output: str
    configs: dict[str, dict[str, Any]]  # by case id
    pairs: list[tuple[str, str]]
    size: int
    planned_pairs: int  # of the whole session, since they all share one error rate
    kept: list[CaseResult]  # earlier results, whose cases run only as one side of a pair


def write_order(order: Order, path: Path) -> dict[str, str]:
    """Gives the variables without which the job cannot read it in full."""
    plain = msgspec.to_builtins(order)
    hidden = Secrets(order.preset).hide(plain)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(hidden))
    draft.replace(path)
    return {_SECRETS: json.dumps(dict(_differences(hidden, plain)))}


def read_order(path: Path) -> Order:
    """Outside its job, it has stand-ins for its secrets."""
    secrets = json.loads(os.environ.pop(_SECRETS, "{}"))
    return msgspec.convert(_restored(json.loads(path.read_text()), secrets), Order)


def _differences(hidden: Any, plain: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(hidden, dict):
        hidden, plain = list(hidden.values()), list(plain.values())
    if isinstance(hidden, list | tuple):
        for items in zip(hidden, plain, strict=True):
            yield from _differences(*items)
    elif isinstance(hidden, str) and hidden != plain:
        yield hidden, plain


def _restored(value: Any, secrets: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _restored(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_restored(item, secrets) for item in value]
    return secrets.get(value, value) if isinstance(value, str) else value
