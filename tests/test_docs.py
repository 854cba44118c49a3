"""The manual says what the product does."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from benchtui.cli.main import invoke
from benchtui.preset.cases import expand
from benchtui.preset.files import read_preset

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in pages for block in pattern.findall(page.read_text())]


def run_commands():
    lines = "".join(blocks("sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if re.match("benchtui (--)?run (?!.*SESSION)", line)]


def test_the_reference_is_current():
    maker = runpy.run_path(ROOT / "docs/make_reference.py")
    assert maker["PAGE"].read_text() == maker["page"](), "Run `make reference`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("text", blocks("toml"))
def test_each_preset_has_cases(text, tmp_path):
    (tmp_path / "example.toml").write_text(text)
    assert expand(read_preset(tmp_path / "example.toml"))


@pytest.mark.parametrize("command", run_commands())
def test_each_run_command_makes_a_plan(command, tmp_path, monkeypatch):
    (builder,) = blocks("python", [ROOT / "docs/models.md"])
    for name in (
        "here/nets.py",
        "here/bench/nets.py",
        "base/bench/nets.py",
        "torch-2.13/bin/python",
    ):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(builder)
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path / "here")
    assert invoke([*shlex.split(command, comments=True)[1:], "--dry-run"]) == 0


def test_the_example_builder_runs(measure, write_builder):
    (builder,) = blocks("python", [ROOT / "docs/models.md"])
    assert measure(model=write_builder(builder), options={"width": 4}).parameters == 20
