"""Model sources from other packages."""

import os

import pytest
from doubles.packages import install, on_path

from benchtui.cli.main import invoke
from benchtui.errors import PresetError
from benchtui.machine.doctor import framework_findings
from benchtui.measuring.runner import run_preset
from benchtui.preset.plugins import plugins

ZOO = """
import os, pathlib, torch

with pathlib.Path(__file__).with_name("importers").open("a") as log:
    print(os.getpid(), file=log)

def find(name):
    width = {"net-v1.5": 3}[name]
    return lambda batch_size: (torch.nn.Linear(width, width), torch.ones(batch_size, width))
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    with on_path(tmp_path / "site", monkeypatch) as site:
        (site / "my_zoo.py").write_text(ZOO)
        (site / "my_wreck.py").write_text("raise SystemExit('no licence')")
        install(site, "my_zoo", zoo="my_zoo:find", wreck="my_wreck:find")
        install(site, "odd", hf="my_zoo:find", gone="not_there:find", bare="my_zoo", two="a:b")
        install(site, "rival", two="my_zoo:find")
        yield site


def test_listing_and_planning_run_none_of_their_code(site, capsys):
    install(site, "damaged")
    (site / "damaged-1.0.dist-info/entry_points.txt").write_bytes(b"[x]\nno equals sign")
    problems = {prefix: plugin.problem for prefix, plugin in plugins().items()}
    assert [prefix for prefix, problem in problems.items() if not problem] == ["wreck", "zoo"]
    assert {"hf", "gone", "bare", "two"} < problems.keys()
    assert invoke(["run", "--model=zoo:net-v1.5,wreck:x,hf:org/name,gpt2", "--dry-run"]) == 0
    assert "4 cases" in capsys.readouterr().out
    assert invoke(["models"]) == 0
    assert "zoo:name" in capsys.readouterr().err
    broken = [finding.summary for finding in framework_findings([]) if finding.remedy]
    assert len(broken) == 4
    assert not (site / "importers").exists()


@pytest.mark.parametrize(
    ("model", "said"),
    [("gone:x", "of odd 1.0, is broken.*not_there"), ("zooo:a-b", "Did you mean zoo")],
)
def test_a_plugin_that_cannot_work_is_refused_by_name(site, make_preset, model, said):
    with pytest.raises(PresetError, match=said):
        make_preset(model=model)


def test_only_workers_import_one_and_a_broken_one_fails_only_its_cases(
    site, make_preset, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    preset = make_preset(model=["wreck:x", "zoo:other", "zoo:net-v1.5"], processes=2)
    broken, unknown, good = run_preset(preset).cases
    assert (broken.status, unknown.status, good.status) == ("failed", "failed", "ok")
    assert "plugin wreck cannot be loaded: SystemExit: no licence" in broken.reason
    assert "no builder for other" in unknown.reason
    assert good.parameters == 12
    importers = set((site / "importers").read_text().split())
    assert len(importers) == 3 and str(os.getpid()) not in importers
