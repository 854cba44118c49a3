"""What the process's exit code says. Scripts depend on these."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    SLOWER = 3
    INTERRUPTED = 130
