"""Has a case's data made into batches, once, by a process that is not timed."""

from benchtui.errors import InputError
from benchtui.measuring.activity import Activity, Observations
from benchtui.measuring.context import RunContext
from benchtui.measuring.control import CaseEnded
from benchtui.measuring.scenarios.steps.measurements import Measurements
from benchtui.spec.axes import Config
from benchtui.spec.identity import identity
from benchtui.spec.protocol import Build

# None of these changes a batch, so cases that differ only in them share theirs.
_PLAIN = {"device": "cpu", "precision": "fp32", "weights": "random", "workers": 1, "threads": 1}
_LEFT_OUT = ("execution", "attention", "optimizer", "cache", "max_cache_length", "python")


def data_for(context: RunContext, side: Measurements, config: Config, seen: Observations) -> str:
    """What `Build.data` is. The log of a failure goes to `seen`."""
    try:
        side.data_hash = context.data.hash_of(side.case)
        if side.case.model.kind == "builder":
            return str(context.data.path(config))
        context.data.items(config)
    except InputError as error:
        raise CaseEnded("failed", str(error), "Then run the case again.") from None
    plain = config.changed(**_PLAIN, **dict.fromkeys(_LEFT_OUT))
    # Tokenizers and processors need torch, which must stay out of TensorFlow's processes.
    plain = plain if side.case.model.kind == "keras" else plain.changed(framework="torch")
    if (key := identity(plain.table)) not in context.data.feeds:
        context.data.feeds[key] = _prepare(context, side, plain, seen)
    return context.data.feeds[key]


def _prepare(context: RunContext, side: Measurements, config: Config, seen: Observations) -> str:
    case, data, own = side.case, context.data, Observations()
    order = Build(
        config,
        case.model,
        trust_remote_code=context.preset.trust_remote_code,
        data=data.new_folder(),
        items=data.items(config),
    )
    activity = Activity(context.emit, case.id, side.config, 1, side.started_s, own, "data")
    worker, started_s = context.machine.worker(context, activity), context.pace.action_s
    try:
        worker.ask(order)
    finally:
        worker.close()
        seen.log = own.log
        context.pace.leave_out(context.pace.action_s - started_s)
    return order.data
