"""The part of a session that describes a machine."""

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
