"""Runs the backend in forked processes, since TensorFlow can be set up only once in each."""

import importlib.util
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from tf_cases import call_probe


@pytest.fixture(scope="session")
def probe():
    """Calls a function of tf_probes.py in a fresh process that has TensorFlow imported."""
    if importlib.util.find_spec("keras_hub") is None:
        pytest.skip("needs the tensorflow extra")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "benchtui.worker.runtimes.tensorflow.sources.hf"])

    def call(name, *args, **kwargs):
        with ProcessPoolExecutor(1, context) as pool:
            return pool.submit(call_probe, name, args, kwargs).result()

    return call
