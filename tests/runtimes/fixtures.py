"""Fixtures for the tests of every runtime. Each folder's conftest.py imports them."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from runtimes.references import TIMM_MODELS

_HOST = Path(__file__).parent / "nets/probe_host.py"


@pytest.fixture
def in_worker(measure, machine, tmp_path_factory):
    """Calls `module:function` in a fresh worker, so no test process imports a framework.

    The worker is on the CPU with one thread, and has imported what this kind of `source` needs.
    """

    def call(framework, target, *args, source="transformers", **kwargs):
        template, kind = machine.templates.get(sys.executable, framework), {"kind": source}
        if template.needs_preload(kind, "inference"):
            template.preload(kind, "inference", lambda: None)
        folder = tmp_path_factory.mktemp("probe")
        (folder / "call").write_bytes(pickle.dumps((*target.split(":"), args, kwargs)))
        case = measure(model=f"{_HOST}:build", framework=framework, options={"folder": str(folder)})
        if not (folder / "result").exists():
            pytest.fail(f"{case.reason} {case.hint}\n{case.log}", pytrace=False)
        return pickle.loads((folder / "result").read_bytes())

    return call


@pytest.fixture
def reference(in_worker, tmp_path_factory):
    """Gives the folder of a model in references.py, and what PyTorch computed with it."""

    def reference(name):
        folder = tmp_path_factory.getbasetemp() / "references" / name
        if not (folder / "expected.npz").exists():
            source = "timm" if name in TIMM_MODELS else "transformers"
            in_worker("torch", "runtimes.references:save", name, folder, source=source)
        return folder, dict(np.load(folder / "expected.npz"))

    return reference
