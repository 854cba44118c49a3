"""Holds the precision, the threads and the device of a step's products against its label."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from benchtui.spec.refusal import Unsupported
from benchtui.spec.warnings import Warn
from benchtui.worker.checks.watched_step import Product, WatchedStep
from benchtui.worker.job import Job
from benchtui.worker.sources.builder import Builder

# Models keep a few layers in fp32 on purpose, so a small share of another type is as asked.
STRAY_SHARE = 0.1
MOST = 0.5


def check_precision(job: Job, builder: Builder, step: WatchedStep, dtype: str) -> None:
    """`dtype` is the one that the case computes in."""
    # Attention may widen its own products, whatever it was given.
    layers = [product for product in step.products if product.has_weight]
    share, types = _unlike(layers or step.products, lambda product: product.dtype, dtype)
    precision = job.config.precision
    if "precision" not in builder.arguments:
        is_untrue, is_doubtful = share > MOST, share > STRAY_SHARE
        hint = "Remove its casts or autocast, or take `precision` in the builder and apply it."
    else:
        # It may mix types on purpose, or use one that has no label, such as float64.
        is_doubtful = share == 1
        is_untrue = is_doubtful and "precision" in builder.unread and precision != "fp32"
        hint = f"{builder.name}() takes `precision`, so it must apply it."
    if is_untrue and layers:
        raise Unsupported(f"{share:.0%} of the model's work is in {types}, not {precision}.", hint)
    if is_doubtful and Warn.PRECISION_PARTIAL.code not in job.findings.warnings:
        facts = {"share": share, "types": types, "precision": precision, "advice": hint}
        job.warn(Warn.PRECISION_PARTIAL, what="work", **facts)


def check_threads(job: Job, builder: Builder, step: WatchedStep) -> None:
    """Finds a change that the step undoes itself."""
    if job.config.device != "cpu" or "threads" in builder.applies:
        return
    share, threads = _unlike(step.products, lambda product: product.threads, job.config.threads)
    if share > MOST:
        raise Unsupported(
            f"{share:.0%} of the model's work ran with threads = {threads}, "
            f"not {job.config.threads}.",
            "Remove the call that sets them, or take `threads` in the builder and apply it.",
        )


def check_device(job: Job, builder: Builder, step: WatchedStep) -> None:
    wanted = job.config.device.partition(":")[0]
    share, devices = _unlike(step.products, lambda product: product.device, wanted)
    if share > MOST and "device" not in builder.applies:
        raise Unsupported(
            f"{share:.0%} of the model's work ran on {devices}, not {job.config.device}.",
            "Choose that device, or take `device` in the builder and use it.",
        )


def _unlike(
    products: list[Product], fact: Callable[[Product], object], wanted: object
) -> tuple[float, str]:
    """The share of the work whose fact is known to be another, and those others."""
    work: Counter[object] = Counter()
    for product in products:
        work[fact(product)] += round(product.work)
    others = {found: size for found, size in work.items() if found not in (wanted, None)}
    return sum(others.values()) / (work.total() or 1), ", ".join(sorted(map(str, others)))
