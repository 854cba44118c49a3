"""A case as one flat row, for data frames and spreadsheets."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from benchtui.results.session.fields import fields_of, is_record

# Their fields' names say what they are, without the part's own name.
_PLAIN_PARTS = ("latency", "setup", "throughput", "generation", "loading", "memory")
_LEFT_OUT = ("config", "added_as", "hint", "log", "versions", "code_hashes")


def record(case: Struct) -> dict[str, Any]:
    """The axes, the status and every single figure. Unknown values and lists are left out."""
    fields = asdict(case)
    row = {"id": fields["id"], **fields["config"], "status": fields["status"]}
    for name in _PLAIN_PARTS:
        row.update(_singles(fields.pop(name), ""))
    if flops := fields.pop("flops"):
        row.update(flops=flops.total, flops_elementwise=flops.elementwise)
        row.update((f"flops_{group}", count) for group, count in flops.groups.items())
    if other := fields.pop("imported"):
        row[f"{other.statistic}_s"] = other.time_s  # beside our own mean_s, say
        row.update(imported_memory_bytes=other.memory_bytes, imported_file=other.file)
    for name, value in fields.items():
        if is_record(value):
            row.update(_singles(value, f"{name}_"))
        elif name not in _LEFT_OUT and not isinstance(value, list):
            row[name] = value
    row.update((f"require_{one.name}", one.verdict) for one in fields["requirements"])
    row["warnings"] = " ".join(warning.code for warning in fields["warnings"])
    row.update(fields["config"])  # an axis outranks a result of the same name
    return {key: value for key, value in row.items() if value is not None}


def _singles(part: object, prefix: str) -> dict[str, Any]:
    fields = fields_of(part) if part else {}
    return {prefix + k: v for k, v in fields.items() if isinstance(v, str | int | float)}
