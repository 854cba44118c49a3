"""The part of a session that describes a machine."""

from typing import Any

from msgspec import Struct


class Gpu(Struct, frozen=True, kw_only=True):
    name: str | None = None
    uuid: str | None = None
    memory_bytes: int | None = None


class Environment(Struct, frozen=True, kw_only=True):
    cpu: str | None = None
    cores: int | None = None
    memory_bytes: int | None = None
    gpus: list[Gpu] = []
    driver: str | None = None
    os: str | None = None
    python: str | None = None
    libraries: dict[str, str] = {}
    variables: dict[str, str] = {}
    git_commit: str | None = None
    git_dirty: bool | None = None


class Node(Struct, frozen=True, kw_only=True):
    """The machine of a cluster on which a case ran."""

    name: str
    job_id: str | None = None
    environment: Environment


def facts_of(found: Environment) -> dict[str, Any]:
    """Those that are known, by the names that reports give them."""
    facts = {
        "CPU": found.cpu,
        "cores": found.cores,
        "memory": found.memory_bytes and f"{found.memory_bytes / 2**30:.0f} GiB",
        "GPUs": ", ".join(gpu.name or "unknown" for gpu in found.gpus) or None,
        "driver": found.driver,
        "OS": found.os,
        "python": found.python,
        **found.libraries,
        **found.variables,
        "git commit": found.git_commit and found.git_commit[:12] + ("+" if found.git_dirty else ""),
    }
    return {name: value for name, value in facts.items() if value is not None}
