"""Gets a converted or quantised case ready: its file, and the check of its answers."""

from dataclasses import replace
from pathlib import Path

from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.scenarios.steps.data_feed import data_for
from benchtui.measuring.scenarios.steps.errand import Errand
from benchtui.measuring.scenarios.steps.measurements import Measurements, Preparation
from benchtui.measuring.scenarios.steps.originals import File, Original, exported, run_original
from benchtui.preset.cases import settle
from benchtui.preset.models import own_framework
from benchtui.spec import protocol
from benchtui.spec.axes import AXES, ONE_RANK, Config
from benchtui.spec.conversion import FINDINGS_FILE, Conversion, Converted, Output, Target
from benchtui.spec.identity import identity
from benchtui.spec.originals import is_quantized, needs_own_file, original_of, target_of
from benchtui.spec.wire import decode


def prepared(context: RunContext, side: Measurements, order: protocol.Build) -> protocol.Build:
    """The order for a process that is to be timed."""
    # A replica has the config of a step, and needs a file that takes any number of rows.
    key = f"{'replica' if order.serves else 'case'} {identity(order.config.table)}"
    ready = side.preparation = context.conversions.once(key, lambda: _prepare(context, side, order))
    return replace(
        order, converted=ready.converted, data=ready.data if ready.converted else order.data
    )


def _prepare(context: RunContext, side: Measurements, order: protocol.Build) -> Preparation:
    order = replace(order, config=_as_checked(context, order.config))
    config, model = order.config, order.model
    if side.config.mode == "train" and config.has(Config.data):
        order = replace(order, data=data_for(context, side, config))  # with no labels
    plain, target = original_of(config, model, own_framework(model)), target_of(config, model)
    # A package is compiled from the quantised model, and checked against the plain one.
    has_two = target == "aot" and is_quantized(config)
    original = source = _original(
        context, side, replace(order, config=plain), None if has_two else target
    )
    if has_two:
        quantized = replace(order, config=plain.changed(quantization=config.quantization))
        source = run_original(context, side, quantized, target)
    files = [source.exported] if source.exported else []
    if target or model.kind == "onnx":
        graph = files[0].path if files else _own_file(original)
        order = replace(order, converted=Converted(source.folder, graph))
        if needs_own_file(config, model):
            files.append(_derive(context, side, order))
        file = files[-1].path if files else graph
        order = replace(order, converted=Converted(source.folder, graph, file))
    if target and model.kind != "builder" and config.has(Config.data):
        order = replace(order, data=source.folder)  # the same batches, as the graph takes them
    return Preparation(
        order.converted,
        order.data,
        _check(context, side, order, original),
        _conversion(files),
        files[-1].entry.made if files else None,
    )


def _as_checked(context: RunContext, config: Config) -> Config:
    """What is loaded or trained is checked by running it."""
    if config.mode in ("inference", "generate"):
        return config.changed(**ONE_RANK)
    defaults = {name: axis.default for name, axis in AXES.items()}
    return settle({**defaults, **config.table, "mode": "inference", "workers": 1}, context.preset)


def _original(
    context: RunContext, side: Measurements, order: protocol.Build, target: Target | None
) -> Original:
    try:
        return run_original(context, side, order, target)
    except CaseEnded as ending:
        # Its quantised copy may still fit the card. Random weights differ between devices.
        is_same_on_a_cpu = order.config.get(Config.weights) == "pretrained" and not target
        if ending.status != "out_of_memory" or order.config.device == "cpu" or not is_same_on_a_cpu:
            raise
    precision = order.config.precision.replace("tf32", "fp32")
    on_the_cpu = order.config.changed(device="cpu", precision=precision)
    return run_original(context, side, replace(order, config=on_the_cpu), target)


def _own_file(original: Original) -> str:
    finished: protocol.Finished = decode(Path(original.folder, FINDINGS_FILE).read_bytes())
    return finished.findings.model_files[0]


def _derive(context: RunContext, side: Measurements, order: protocol.Build) -> File:
    config = order.config
    how = config.quantization if is_quantized(config) else config.precision
    with Errand(context, side, "quantize" if is_quantized(config) else "convert") as errand:
        errand.ask(order, protocol.Built)
        recorded = errand.ask(protocol.Record("", None), protocol.Recorded)
        title = f"{config.model}, {config.framework}, {how}"
        return exported(context, side, errand, recorded, title)


def _check(
    context: RunContext, side: Measurements, order: protocol.Build, original: Original
) -> Output:
    with Errand(context, side, "verify") as errand:
        # A timed load runs no product, so what it would fall back to shows only here.
        errand.run_once(replace(order, confirms_label=side.config.mode == "load"))
        return errand.ask(protocol.CheckAnswers(original.folder), protocol.Checked).output


def _conversion(files: list[File]) -> Conversion | None:
    if not files:
        return None
    recipes = (file.entry.made.recipe for file in files if file.entry.made)
    return Conversion(
        recipe=", then ".join(filter(None, recipes)) or None,
        convert_s=sum(file.entry.convert_s for file in files),
        file_bytes=files[-1].entry.size_bytes,
        was_cached=all(file.was_cached for file in files),
        entry=files[-1].entry.name,
    )
