"""What these tests run inside a worker of any runtime."""

import importlib

from benchtui.spec.refusal import Unsupported
from benchtui.worker.runtimes import loader
from benchtui.worker.runtimes.internals import Attribute, Private


def devices(framework):
    return loader.load(framework).devices()


def moved_parts(framework, modules):
    """By module, why each of its parts that is not where it says cannot be used."""
    owners = importlib.import_module(f"runtimes.{framework}_owners").owners()
    moved = {name: [] for name in modules}
    for name in modules:
        module = importlib.import_module(f"benchtui.worker.runtimes.{framework}.{name}")
        for label, part in vars(module).items():
            try:
                if isinstance(part, Private):
                    part.get()
                elif isinstance(part, Attribute):
                    part.of(owners[label]())
            except Unsupported as refusal:
                moved[name].append(f"{label}: {refusal.reason}")
    return moved
