"""An estimate in words. Each of its figures has a ~, so that none can pass for a measurement."""

from collections.abc import Iterator, Sequence

from benchtui.results.session.case import CaseResult
from benchtui.spec.estimate import Estimate, Remedy
from benchtui.view.labels import phrase
from benchtui.view.text import MISSING, plain, size

PARTS = {
    "weights": "w",
    "gradients": "g",
    "optimizer": "o",
    "activations": "a",
    "cache": "c",
}
_BAR_WIDTH = 20
_KEY = (
    "These are estimates, and nothing was measured. The peak is of tensors: "
    + ", ".join(f"{letter} {name}" for name, letter in PARTS.items())
    + ". Activations include temporaries and gathered weights"
    + ". To fit, it also needs up to 1 GiB for the runtime, and a tenth of all but the weights."
)


def about(size_bytes: int | None) -> str:
    return MISSING if size_bytes is None else f"~{size(size_bytes)}"


def fits_cell(case: CaseResult) -> str:
    if (found := case.estimate) is None:
        return MISSING
    return f"{'yes' if found.fits else 'no'}, in {size(found.limit_bytes)}"


def parts_bar(case: CaseResult, full_bytes: int) -> str:
    if (found := case.estimate) is None:
        return MISSING
    bar, so_far = "", 0
    for name, letter in PARTS.items():
        so_far += getattr(found, f"{name}_bytes")
        bar = bar.ljust(round(_BAR_WIDTH * so_far / max(1, full_bytes)), letter)
    return bar or "."


def parts_line(found: Estimate) -> str:
    sizes = {name: getattr(found, f"{name}_bytes") for name in PARTS}
    parts = ", ".join(f"{name} {about(part)}" for name, part in sizes.items() if part)
    return f"{about(found.peak_bytes)} at the peak: {parts}"


def allowance_line(found: Estimate) -> str:
    return f"{about(found.allowance_bytes)} more, for the runtime and the allocator's gaps"


def answer(found: Estimate) -> str:
    needed = about(found.peak_bytes + found.allowance_bytes)
    room = f"the {size(found.limit_bytes)} of {plain(found.limit_of)}"
    reach = [f"batch ~{found.largest_batch:,}"] if found.largest_batch else []
    if found.longest_context:
        is_full = found.longest_context == found.positions
        context = "its full context of " if is_full else "a context of ~"
        reach.append(f"{context}{found.longest_context:,} tokens")
    if found.fits:
        return f"It should fit: with the allowance it needs {needed} of {room}" + (
            f", and has room for {' or '.join(reach)}." if reach else "."
        )
    ways = [*reach, *map(_remedy, found.remedies)]
    helps = f"It should with {'; or '.join(ways)}." if ways else "No change that was tried helps."
    return f"It should not fit: with the allowance it needs {needed}, against {room}. {helps}"


def estimate_notes(cases: Sequence[CaseResult]) -> Iterator[str]:
    """What stands under a table of estimates."""
    estimated = [(case.id, case.estimate) for case in cases if case.estimate]
    for case_id, found in estimated:
        if len(cases) > 1 and not found.fits:
            yield f"#{plain(case_id)}: {answer(found)}"
    if estimated:
        yield _KEY


def _remedy(remedy: Remedy) -> str:
    changes = {k: v for k, v in remedy.changes.items() if k != "adapter_rank"}
    named = ", ".join(phrase(*change) for change in changes.items())
    return f"{named} (peak {about(remedy.peak_bytes)})"
