"""Keeps a case's number from pooling the steps of two versions of its builder."""

from collections.abc import Iterable

from benchtui.measuring.control import CaseEnded
from benchtui.preset.secrets import redact
from benchtui.spec.code_hashes import differing, named
from benchtui.spec.protocol import Findings


def mixed_code(processes: Iterable[Findings]) -> CaseEnded | None:
    """Why the case fails, if its processes or their ranks loaded different code."""
    loaded = []
    for found in processes:
        loaded += [found.code_hashes, *(rank.code_hashes for rank in found.ranks)]
    if not (files := differing(loaded)):
        return None
    return CaseEnded(
        "failed",
        f"{named(files)} changed while this case was measured, so its processes ran two programs.",
        "Leave the builder's files alone during a run. Then: benchtui run --resume SESSION --retry",
    )


def pooled_hashes(processes: Iterable[Findings]) -> dict[str, str]:
    return {redact(f): digest for found in processes for f, digest in found.code_hashes.items()}
