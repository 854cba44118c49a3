"""Which of a worker's memory and build time is the model's, on every runtime."""

import sys

import pytest
from runtimes.entries import each

from benchtui.results.session.records import record
from benchtui.view.terminal.details import detail_lines
from benchtui.worker.process import footprint

MIB = 2**20
HEAVY = f"kept = b'x' * {64 * MIB}\n"


@pytest.fixture
def memory(measure, write_builder, framework):
    def memory(source):
        case = measure(model=write_builder(source), framework=framework, execution="eager")
        assert case.status == "ok", case.log
        return case.memory

    return memory


@each()
def test_what_a_builders_own_files_make_as_they_are_imported_is_counted(memory, tmp_path):
    (tmp_path / "neighbour.py").write_text(HEAVY)
    found = memory(HEAVY + "import neighbour\ndef build(): return int, ()")
    assert 128 * MIB <= found.host_delta_bytes < 144 * MIB


@pytest.mark.parametrize(
    "source",
    [
        "import heavy\ndef build(): return int, ()",
        "def build():\n import heavy\n return int, ()",
        "def build(): return __import__, ('heavy',)",
    ],
    ids=["file", "builder", "step"],
)
@pytest.mark.parametrize("framework", ["torch"])
def test_a_librarys_import_is_not_counted_wherever_it_comes(memory, tmp_path, source):
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "heavy.py").write_text(HEAVY)
    own = f"import sys\nsys.path.append({str(installed)!r})\nown = b'x' * {16 * MIB}\n"
    assert 15 * MIB <= memory(own + source).host_delta_bytes < 32 * MIB


def test_the_build_time_holds_the_users_imports_and_no_librarys(measure, write_builder, tmp_path):
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "slow.py").write_text("import clock\nclock.now += 1000")
    (tmp_path / "clock.py").write_text(
        "import sys, time\nnow = 0\n"
        "footprint = sys.modules['benchtui.worker.process.footprint']\n"
        "footprint.perf_counter = lambda: time.perf_counter() + now"
    )
    source = f"""
        import sys, clock
        sys.path.append({str(installed)!r})
        clock.now += 100
        def build():
            import slow
            return int, ()
    """
    assert 100 < measure(model=write_builder(source)).setup.build_s < 1000


@pytest.mark.slow
def test_equal_cases_take_equal_memory_though_the_first_imports_a_library(run, write_builder):
    source = """
        import torch
        def build(tag):
            from transformers import AutoModel, AlbertConfig
            config = AlbertConfig(hidden_size=64, num_attention_heads=2, intermediate_size=64)
            return AutoModel.from_config(config), torch.ones(1, 8, dtype=torch.long)
    """
    cases = run(model=write_builder(source), options=[{"tag": 1}, {"tag": 2}], processes=2).cases
    first, second = (case.memory.host_delta_bytes for case in cases)
    assert first == pytest.approx(second, abs=2 * MIB)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
def test_children_show_their_own_memory_and_not_what_they_share(measure, write_builder):
    source = f"""
        import os, time
        def build():
            shared = b"x" * {128 * MIB}
            ready, says = os.pipe()
            for _ in range(2):
                if os.fork() == 0:
                    own = b"y" * {32 * MIB}
                    os.write(says, b".")
                    time.sleep(99)
                os.read(ready, 1)
            return len, (shared,)
    """
    case = measure(model=write_builder(source))
    assert 64 * MIB <= case.memory.children_bytes < 96 * MIB
    assert record(case)["children_bytes"] == case.memory.children_bytes
    assert "in child processes" in dict(detail_lines(case))["host memory"]


def test_what_is_set_apart_twice_is_subtracted_once(monkeypatch):
    now = {"s": 0, "bytes": 100}
    monkeypatch.setattr(footprint, "perf_counter", lambda: now["s"])
    monkeypatch.setattr(footprint.host_memory, "resident_bytes", lambda: now["bytes"])
    own = footprint.Footprint()
    with own.building():
        with own.apart(), own.apart():
            now.update(s=2, bytes=120)
        now.update(s=7, bytes=170)
    assert (own.build_s, own.of_peak(170)) == (5, 50)
