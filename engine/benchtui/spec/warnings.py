"""Each reason to doubt a number: its code, when it is raised, and what it says to do."""

import enum
from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """A warning, as a case holds it."""

    code: str
    message: str


class Warn(enum.Enum):
    """A member's name, in lower case, is its code in sessions."""

    WARMUP_UNSETTLED = (
        "Warm-up gave up",
        "Steps were still getting faster when warm-up ended. Set measure.warmup to a number.",
    )
    DRIFT = (
        "The later half of a typical process is over 10% from the earlier",
        "Later steps took {share:.0%} {more_or_less} time than earlier ones. {advice}.",
    )
    OUTLIERS = (
        "Over 10% of the samples are outliers",
        "{outliers} of {count} steps were far from the rest. The median resists "
        "them, and the mean does not. Look for other load, or periodic work in the model.",
    )
    STALLS = (
        "A few slow steps put the mean over 25% above the median, and did not recur",
        "A few slow steps put the mean {share:.0%} above the median, and throughput counts them. "
        "Look for other load, or raise measure.warmup if the model has a one-off cost.",
    )
    FEW_SAMPLES = (
        "There are under 10 samples",
        "Too few steps were timed: {count}. Raise measure.{key}.",
    )
    FEW_STEPS_IN_A_ROW = (
        "No process of a builder's case ran 16 steps, so work that it does more rarely is unseen",
        "No process ran more than {steps} steps. If the model does some work less often, as "
        "gradient accumulation does, that is left out. To see it, raise {key}.",
    )
    ONE_PROCESS = (
        "There is no interval",
        "One process gives no interval. Raise measure.processes.",
    )
    WIDE_INTERVAL = (
        "The median's interval is over 10% each way, and a setting is the reason",
        "The median's interval is over 10% each way. {advice}",
    )
    UNEVEN_STEPS = (
        "Some steps take far longer than others, so the median hides work",
        "The steps are uneven: {levels}. Go by the mean, {mean}, and not by the median.{advice}",
    )
    CPU_LOAD = (
        "Other processes, or the hypervisor, used cores that the case needed",
        "Other work kept {cores:.1f} cores busy during timing. "
        "Stop it, or lower threads, and run again.",
    )
    GPU_LOAD = (
        "Another process was on the card",
        "Another process used this GPU. Run again when it is free.",
    )
    GPU_PASSED_OVER = (
        "`auto` chose another device, since the framework cannot use the machine's GPU",
        "This did not run on the GPU. {reason} {hint}",
    )
    OTHER_CARDS = (
        "The model also used other GPUs than the case's",
        "The model also used {cards}. The time and the tensors' memory count every card, and the "
        "other readings only {device}.",
    )
    THROTTLING = (
        "The card's clocks were held down",
        "The GPU lowered its clocks ({reasons}). "
        "Check its cooling and power limit, or lock its clocks.",
    )
    SWAPPING = (
        "The machine swapped over 16 MiB",
        "The machine swapped {mebibytes} MiB during timing. Free some memory, or lower batch_size.",
    )
    TOO_MANY_THREADS = (
        "`threads` is above the physical cores",
        "{threads} threads shared {cores} physical cores. "
        "Unless that is the question, set threads = {cores}.",
    )
    OTHER_RUN = (
        "Another benchtui run was on the device",
        "Another benchtui run used this device during timing. Run again when it is free.",
    )
    ENVIRONMENT_CHANGED = (
        "The case was measured by a resume, after the machine or the model had changed",
        "The environment has changed since the session began: {changes}. "
        "For numbers that all compare, run the whole preset again.",
    )
    CODE_CHANGED = (
        "Another case ran another version of the builder, or of a file that it imports",
        "Case #{other} ran another version of {files}, so the two are different programs. "
        "For numbers that all compare, run the whole preset again.",
    )
    INSTALLED_COPY = (
        "A package of the builder's repository was imported from somewhere else",
        "{package} was imported from {origin}, so this is not the time of the repository's {own}. "
        "Use `revision`, or have the builder put that folder's parent on sys.path.",
    )
    BORROWED_CODE = (
        "A revision lacks some Python files, besides the builder, that it imported",
        "This commit has no {files}, so the working tree's ran.",
    )
    OWN_WEIGHTS_DIFFER = (
        "A revision gives its baseline's output only with the baseline's weights",
        "It gives the baseline's output only with the baseline's weights. Its own are drawn in "
        "another order, or come from another checkpoint.",
    )
    NOT_REBUILT = (
        "A revision has other C, C++, CUDA, Cython or Rust sources than the working tree",
        "This commit has another {sources}. Unless your code compiles it when it runs, the "
        "installed build was timed.",
    )
    NON_FINITE = (
        "The output or the loss holds NaN or infinity",
        "The {what} holds NaN or infinity, so a healthy model may run at another speed. {advice}",
    )
    UPDATES_SKIPPED = (
        "An overflow of fp16 skipped an update",
        "Some timed steps overflowed fp16, and skipped the optimizer's update. "
        "Give measure.warmup more steps, or use amp-bf16.",
    )
    GRAPH_BREAKS = (
        "Parts of a compiled model ran eagerly",
        "Parts of the model ran eagerly between its graphs. The first cause: {cause}. "
        "Run with TORCH_LOGS=graph_breaks to see each one in the log.",
    )
    NO_CUDA_GRAPHS = (
        "A compiler mode ran without some or all of its CUDA graphs",
        "{mode} ran without CUDA graphs {where}.",
    )
    LATE_CUDA_GRAPHS = (
        "A CUDA graph was recorded during the timed steps",
        "CUDA graphs were recorded inside the timed steps, {count} in all, and slowed them. "
        "Give measure.warmup more steps, and keep the model's tensors at fixed addresses.",
    )
    WEIGHTS_MISSING = (
        "Some weights were not in the checkpoint",
        "{missing:,} of {total:,} parameters are not in the checkpoint, and are random "
        "(such as {example}).",
    )
    GENERIC_LOSS = (
        "A head trained without its own loss",
        "{head} gave no loss of its own, so the loss is the "
        "mean of its outputs. Write a builder to time the real loss.",
    )
    PARTS_UNUSED = (
        "A part of the model that has weights never ran",
        "These never ran, and hold {share:.1%} of the parameters: {parts}. They are in the memory, "
        "and not in the time.{advice}",
    )
    LENGTH_CHANGED = (
        "`sequence_length` had no room for the model's image or audio",
        "The {media} takes {tokens} tokens, which leaves no text in {asked}, so the length is "
        '{length}. For text alone, use inputs = "text".',
    )
    DATA_TRUNCATED = (
        "Some items of `data` were cut short",
        "{count:,} of {items:,} items were cut to {limit}, and only what was kept is counted.",
    )
    DATA_REPEATED = (
        "`data` has fewer items than a batch",
        "The data has only {items:,} items, so a batch of {batch:,} repeats them.",
    )
    DATA_UNEVENLY_SAMPLED = (
        "The batches that there was time for are over 3% from the mean length of all",
        "There was time for {steps} of {count:,} batches, which are {share:.0%} "
        "{longer_or_shorter} than the mean. Raise {key}.",
    )
    TAIL_UNKNOWN = (
        "The steps are uneven, and too slow for the samples that p99 needs",
        "There was no time for the 200 steps, of every length, that p99 needs. For it, {advice}.",
    )
    WAITS_HIDDEN = (
        "Over a tenth of a loader's batches had a new shape, and so ran once off the clock",
        "{share:.0%} of the batches had a new shape, and were first run off the clock. A loader "
        "that works ahead gained from that. Pad to fewer lengths, or raise measure.warmup.",
    )
    INPUT_BOUND = (
        "A step spends over a quarter of its time waiting for its loader",
        "Input is the bottleneck: a step waits {wait} of {mean} for its loader. Give the loader "
        "more workers, or less to do for each sample.",
    )
    OPTION_IGNORED = (
        "A builder does not take an option",
        "{builder}() does not take {options}, so it ran without. {suggestion}",
    )
    OWN_DEFAULT = (
        "A builder turns on by default what the case's label leaves out",
        "{builder}() ran with its own default, {axis} = {value}. To choose, give it both values.",
    )
    SETTINGS_RESTORED = (
        "A builder changed a setting that an axis decides, such as TF32 or the threads",
        "The builder changed {settings}, and that was undone. "
        "Use the precision, threads and execution axes.",
    )
    INPUTS_CHANGED = (
        "A builder's model changed its inputs, and they could not be put back",
        "The model changed its inputs, so later steps did not see the builder's batch. "
        "Have it work on a copy.",
    )
    SIZE_UNSEEN = (
        "A builder's step shows no sign of its batch size, sequence length or image size, or "
        "looks up under half of its tokens",
        "The step may not have run with {axis} = {size}, and then its label and its throughput "
        "are wrong.{inputs} Check that the builder and the model use all of it.",
    )
    NO_WORK = (
        "A builder's step seems not to compute its answer",
        "The step {sign}. Check that the work to be timed is done inside it.",
    )
    THREADS_EXCEEDED = (
        "A builder's steps used more cores than `threads`",
        "The steps kept {cores:.1f} cores busy, with threads = {threads}. That axis reaches only "
        "the framework: take `threads` in the builder, and pass it on to other libraries.",
    )
    NOT_EAGER = (
        "An `eager` case's builder compiled the model itself",
        "The case says eager, but the builder runs some or all of the model through {how}. "
        "Return the plain model, and use the execution axis.",
    )
    LABEL_UNCHECKED = (
        "The step that confirms a builder's label raised an error",
        "The timing stands, but its precision and sizes are unconfirmed, as a watched step "
        "raised {problem}",
    )
    ARCHITECTURE_DIFFERS = ("TensorFlow's model is not quite PyTorch's", "{differences}")
    PRECISION_PARTIAL = (
        "Part of a builder's model keeps a type of its own",
        "The model has {share:.0%} of its {what} in {types}, not {precision}. {advice}",
    )
    UNLIKE_NODES = (
        "The case ran on a node unlike that of other cases",
        "Node {node} is unlike {other}, where other cases ran: {differences}. Do not "
        "compare numbers across them. slurm.constraint keeps the jobs on like nodes.",
    )
    UNLIKE_RANKS = (
        "The ranks ran on unlike devices",
        "The ranks ran on unlike devices: {devices}. The slowest sets the time. "
        "Keep them alike with CUDA_VISIBLE_DEVICES or slurm.constraint.",
    )
    PROFILE_FAILED = (
        "A part of the profile could not be taken",
        "The timing stands, without {part}: {problem}",
    )
    PROFILE_OVERHEAD = (
        "The profiled step took over twice as long as a timed one",
        "The step that was profiled, eagerly, took {slowdown:.1f} times as long as a "
        "plain {execution} step, so small operations look slower than "
        "they are. profile.trace shows the real execution.",
    )
    RANDOM_WORK = (
        "Chance decides what a step runs, as with LayerDrop, so its FLOPs are an estimate",
        "The model chooses its work at random. Its FLOPs are the mean of {steps} steps, which had "
        "from {least:.3g} to {most:.3g}. For the same work in each step, turn LayerDrop or the "
        "like off.",
    )
    TRACE_HOST_ONLY = (
        "The device cannot be traced",
        "torch cannot trace {device}, only the host's side.",
    )
    OUTPUT_DIFFERS = (
        "The output is further from the baseline's than rounding explains",
        "The output differs from the baseline's by {error:.1e} (relative), and rounding "
        "explains up to {expected:.0e}. The two may not be doing the same work.",
    )
    ANSWERS_CHANGED = (
        "A converted or quantised model's answers are further from the original's than is usual",
        "Its answers are not the original's: {figures}. {advice}",
    )
    CHECK_IS_WEAK = (
        "A quantised model was checked on random weights or inputs, or on too few",
        "Its answers were checked {how}, which says little about real work. {advice}",
    )
    RANDOM_CALIBRATION = (
        "`int8-static` had no data to be calibrated on",
        "It was calibrated on {inputs}. Its speed stands, but do not ship it. {advice}",
    )
    PARTLY_QUANTIZED = (
        "Under 80% of the weights in products and convolutions were quantised",
        "Only {share:.0%} of the weights in its products and convolutions are quantised.",
    )
    INT4_UNPACKED = (
        "`int4-weights` ran on torch in another precision than bf16",
        "In {precision}, torch holds each 4-bit weight in a byte, and has no quick kernel for it. "
        'For the size and the speed of int4, use precision = "bf16".',
    )
    FILE_AS_IT_IS = (
        "An `onnx:` file holds its weights in another type than the case's precision",
        "The file has {share:.0%} of its weights in {types}, and runs as it is.",
    )
    LOADER_LEFT_OUT = (
        "A converted builder has a loader, which its runtime cannot run",
        "Each step has the loader's first batch, and no wait for it. The check used later ones.",
    )
    REQUESTS_FAILED = (
        "Some requests got no whole answer",
        "{count:,} of {total:,} requests failed: {kinds}. Percentiles count them as slowest. "
        "The first: {message}",
    )
    SATURATED = (
        "A load was more than the system can keep up with",
        "It served {achieved} of the {offered} requests a second, so its queue grew without end, "
        "and it has no steady latency.",
    )
    NO_RATE_MEETS = (
        '`rate = "max"` found no rate that meets `[require]`',
        "No rate that was tried meets the requirements. These are the figures of the lowest.",
    )
    RATE_OF_THE_CLIENT = (
        '`rate = "max"` reached the limit of the client first',
        "The client could send no faster, so the server may take more than this rate.",
    )
    CLIENT_BEHIND = (
        "The client could not keep the schedule",
        "1 request in 100 was sent {late} late or more, which is in its latency. Run benchtui on a "
        "core or a machine of its own.",
    )
    TOKENS_DIFFER = (
        "A server read or made another number of tokens than was asked for",
        "The mean {what} had {count:.0f} tokens, and not {asked}.",
    )
    TOKENS_UNREPORTED = (
        "A server does not report its usage",
        "The server reports no usage, so each chunk, and each word of a prompt, is one token.",
    )
    TOKENS_LUMPED = (
        "A server streams several tokens at once",
        "Tokens came {count:.1f} to a chunk, so the first token and the gaps are those of chunks.",
    )
    PROMPTS_CACHED = (
        "A server found much of each prompt in its cache",
        "{share:.0%} of the prompts' tokens came from the server's cache, as a template's may.",
    )
    VALUES_GUESSED = (
        "An estimated step looked at values, which an estimate does not have",
        "The step reads a tensor's value in Python, at {place}, and got 0. If that decides what "
        "it runs, the real memory may differ.",
    )
    NOT_VERIFIED = (
        "`profile.verify` could not compare the outputs",
        "The outputs could not be compared: {reason} {hint}",
    )
    NO_TIME = (
        "An imported case has memory and no time",
        "The file has no time for this case, so its steps may have failed.",
    )

    def __init__(self, when: str, message: str) -> None:
        self.when = when
        self._message = message

    @property
    def code(self) -> str:
        return self.name.lower()

    def notice(self, **facts: object) -> Notice:
        return Notice(self.code, self._message.format(**facts).strip())
