import functools
import importlib.util
import itertools
import os
import textwrap

import doubles.null_gpu
import pytest
from doubles.scripted import ScriptedMachine

from benchtui.machine.peak_cache import CachedPeak
from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.measuring.runner import run_preset
from benchtui.preset.problems import Problems
from benchtui.preset.validation import TOP_LEVEL, validate
from benchtui.spec.axes import AXES
from benchtui.system import cuda_driver
from benchtui.system.interpreters import NO_TELEMETRY

os.environ.update(NO_TELEMETRY)


@functools.cache
def hub_is_reachable():
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("google-t5/t5-small", "config.json")
    except OSError:
        return False
    return True


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and cuda_driver.device_uuid(0) is None:
        pytest.skip("there is no NVIDIA GPU")
    if item.get_closest_marker("null_gpu") and not doubles.null_gpu.is_loaded():
        pytest.skip("`make test-null-gpu` runs it")
    if item.get_closest_marker("tensorflow") and not importlib.util.find_spec("tensorflow"):
        pytest.skip("the tensorflow extra is not installed")
    if item.get_closest_marker("hub") and not hub_is_reachable():
        pytest.skip("huggingface.co cannot be reached")


@pytest.fixture(scope="session", autouse=True)
def own_user_folders(tmp_path_factory):
    """Runs here must not notice those of another test process, or leave rescued sessions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("runtime")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("BENCHTUI_CACHE", str(tmp_path_factory.mktemp("cache")))
        if doubles.null_gpu.is_loaded():
            card = doubles.null_gpu.NullGpu(tmp_path_factory.mktemp("null-gpu"))
            patch.setenv("NULL_GPU", str(card.folder))
        yield


@pytest.fixture(autouse=True)
def null_gpu():
    """As new for each test, where the tests run on it."""
    if doubles.null_gpu.is_loaded():
        return doubles.null_gpu.NullGpu(os.environ["NULL_GPU"])
    return None


@pytest.fixture(scope="session")
def local_machine():
    """Shared by all tests, so that each framework is imported once."""
    with LocalMachine() as running:
        yield running


@pytest.fixture(scope="session")
def machine(local_machine):
    """Where `run` measures. A module about the engine's logic makes this `scripted`."""
    return local_machine


@pytest.fixture
def scripted():
    machine = ScriptedMachine()
    yield machine
    assert not machine.alive


@pytest.fixture
def make_preset(tmp_path):
    """A preset from axes, [measure] keys and whole tables, by default as quick as can be."""

    def make(**keys):
        top = {*TOP_LEVEL} - {"matrix", "measure"}
        table = {key: keys.pop(key) for key in top if key in keys}
        axes = {axis: keys.pop(axis) for axis in AXES if axis in keys}
        table["matrix"] = {"device": "cpu", "threads": 1} | axes
        table["measure"] = {"processes": 1, "iterations": 3, "warmup": 0} | keys
        table["profile"] = {"flops": False} | table.get("profile", {})
        return validate(table, tmp_path, Problems())

    return make


@pytest.fixture
def run(make_preset, machine):
    """Runs a preset through the engine, and gives its session."""

    def run(on_event=lambda event: None, output=None, control=None, **keys):
        return run_preset(make_preset(**keys), output, on_event, control, machine)

    return run


@pytest.fixture
def measure(run):
    """Runs one case, and gives its result."""

    def measure(**keys):
        (case,) = run(**keys).cases
        return case

    return measure


@pytest.fixture
def write_builder(tmp_path):
    """Saves a builder's source, and gives the model's name."""
    numbers = itertools.count()

    def write(source):
        path = tmp_path / f"nets{next(numbers)}.py"
        path.write_text(textwrap.dedent(source))
        return f"{path}:build"

    return write


@pytest.fixture
def cached_peaks(monkeypatch):
    """Spares a counted case the second that measuring the device's peaks takes."""
    monkeypatch.setattr(CachedPeak, "read", lambda _: 1e15)
