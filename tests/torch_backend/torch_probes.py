"""What these tests run inside a torch worker."""

import collections

import torch

from benchtui.spec.protocol import Findings
from benchtui.worker.job import Job
from benchtui.worker.runtimes.torch.backend import BACKEND
from benchtui.worker.runtimes.torch.model import map_tensors
from benchtui.worker.runtimes.torch.sources.mapped_weights import file_mappings, read_into_memory
from benchtui.worker.runtimes.torch.sources.random_weights import (
    open_residual_branches,
    tiled_random_fill,
)


def mapped_weights(folder):
    """How many are views of a file before and after they are read, and whether they are equal."""
    import transformers

    model = transformers.AutoModel.from_pretrained(folder)

    def mapped():
        spans = file_mappings()
        return sum(p.data_ptr() in span for p in model.parameters() for span in spans)

    before, total = mapped(), sum(p.sum() for p in model.parameters())
    read_into_memory(model)
    return before, mapped(), bool(total == sum(p.sum() for p in model.parameters()))


def random_weights():
    import timm

    with tiled_random_fill():
        weight = torch.nn.init.normal_(torch.full((500, 200), torch.nan), std=0.02)
        resnet = timm.create_model("resnet10t")
    was_closed = not resnet.layer1[0].bn2.weight.any()
    open_residual_branches(resnet)
    is_open = all(p.all() for name, p in resnet.named_parameters() if name.endswith("weight"))
    return weight.numpy(), was_closed, is_open


def doubled_in_containers():
    """The text of some nested inputs, once each tensor is a number twice its own."""
    one, pair = torch.ones(()), collections.namedtuple("Pair", "a b")
    inputs = [one, {"x": (one, None, "s")}, pair(one, 3), collections.OrderedDict(k=one), range(2)]
    return repr(map_tensors(lambda tensor: 2 * int(tensor), inputs))


def static_cache_on_an_old_release(order):
    """The cache's slots and the text's tokens, where no setting gives a cache its length."""
    import transformers

    from benchtui.worker.runtimes.torch import generation

    generation._SIZES_A_CACHE = False
    workload, caches = BACKEND.prepare(Job(order, Findings(), print))(), []

    def note(_, args, kwargs):
        caches.extend(v for v in kwargs.values() if isinstance(v, transformers.StaticCache))

    workload.model.register_forward_pre_hook(note, with_kwargs=True)
    tokens = workload.step()
    return caches[-1].layers[0].keys.shape[2], tokens.shape[1]


def counts(order):
    """The count, that of every token, and how many tokens the count chose for each recording."""
    job = Job(order, Findings(), print)
    workload = BACKEND.prepare(job)()
    workload.step()
    profiler, chosen = BACKEND.profiler(job, workload), []
    whole, record = profiler.count_from(profiler.record()), profiler.record
    profiler.record = lambda tokens=(): chosen.append(len(tokens)) or record(tokens=tokens)
    return profiler.count(), whole, chosen


def attention_kernel_fetches(order):
    """How many there were before the build, and in it. The fetch is a stand-in."""
    from transformers import modeling_utils

    fetched = []
    modeling_utils.lazy_import_flash_attention = lambda name, **_: (
        name in fetched or fetched.append(name)
    )
    modeling_utils.ALL_ATTENTION_FUNCTIONS[order.config.attention] = None
    build = BACKEND.prepare(Job(order, Findings(), print))
    before = len(fetched)
    build()
    return before, len(fetched) - before


def static_caches(order):
    """Whether two steps had the same one, and gave the same tokens."""
    workload = BACKEND.prepare(Job(order, Findings(), print))()
    caches = []
    workload.model.register_forward_hook(lambda _, __, output: caches.append(output[1]))
    first, second = workload.step(), workload.step()
    return caches[0] is caches[-1], torch.equal(first, second)
