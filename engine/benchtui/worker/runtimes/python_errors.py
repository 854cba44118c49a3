"""What Python's own errors mean, whether raised as they are or wrapped by a framework."""

from __future__ import annotations

from benchtui.spec.refusal import OutOfMemory, Unsupported


def not_implemented(message: str) -> Unsupported:
    return Unsupported(
        message or "The model raised NotImplementedError.",
        "Choose other settings, or drop this case with [[exclude]].",
    )


def allocation_refused(message: str) -> OutOfMemory:
    return OutOfMemory(f"An allocation was refused. {message}".strip())
