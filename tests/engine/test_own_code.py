"""Which of the user's files a worker reports, and that it runs what it reports."""

import os
import py_compile

import pytest

from benchtui.spec.code_hashes import hash_of

BUILDER = """
import colorsys, pathlib, sys, importlib.util
here = pathlib.Path(__file__).parent
sys.path += [str(here / "../checkout"), str(here / ".venv/site-packages")]
import installed, layers, package.part

spec = importlib.util.spec_from_file_location("config", here / "config.py")
spec.loader.exec_module(importlib.util.module_from_spec(spec))

def step():
    import late

def build():
    print(layers.WIDTH)
    return step, ()
"""
OWN = ("my/layers.py", "my/late.py", "my/config.py", "checkout/package/part.py")


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name in (*OWN, "my/.venv/site-packages/installed.py", "my/unused.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("WIDTH = 1")
    (tmp_path / "my/nets.py").write_text(BUILDER)


@pytest.mark.parametrize("model", ["my/nets.py:build", "my.nets:build"])
def test_it_reports_what_it_loaded_but_for_libraries(measure, tmp_path, model):
    (tmp_path / "my/nets.py").write_text(BUILDER.replace("+= [", "+= [str(here), "))
    expected = {name: hash_of((tmp_path / name).read_bytes()) for name in ("my/nets.py", *OWN)}
    assert measure(model=model).code_hashes == expected


def test_cached_bytecode_hides_no_edit_of_a_neighbour(measure, tmp_path):
    layers = tmp_path / "my/layers.py"
    py_compile.compile(layers, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = layers.stat()
    for width in (2, 3, 3):
        layers.write_text(f"WIDTH = {width}")
        os.utime(layers, ns=(before.st_atime_ns, before.st_mtime_ns))
        case = measure(model="my/nets.py:build")
        assert case.log == f"{width}\n"
        assert case.code_hashes["my/layers.py"] == hash_of(layers.read_bytes())
