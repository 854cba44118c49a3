"""What needs no card: the plan's refusals, and the advice that fits a driver."""

import subprocess
from pathlib import Path

import pytest

from benchtui.preset.cases import expand
from benchtui.spec.support import obstacles
from benchtui.system.torch_builds import install_advice

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("device", "cache", "hints"),
    [("cuda", "auto", ['Use cache = "static".']), ("cuda", "static", []), ("cpu", "dynamic", [])],
)
def test_the_plan_refuses_cuda_graphs_over_a_dynamic_cache(make_preset, device, cache, hints):
    keys = {"mode": "generate", "execution": "compile-reduce-overhead", "cache": cache}
    (case,) = expand(make_preset(model="llama-tiny", device=device, **keys))
    assert [one.hint for one in obstacles(case.config, case.model, (), runs_here=True)] == hints


@pytest.mark.parametrize(
    ("driver", "said"),
    [
        ((13, 1), "=cu130"),
        ((12, 9), "=cu128"),
        ((12, 2), "=cu126"),
        ((11, 8), "Upgrade the driver"),
    ],
)
def test_the_advice_fits_the_driver(driver, said):
    assert said in install_advice(driver, (8, 0))


def test_make_installs_torchs_build_without_the_pins_of_another(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    (tmp_path / ".venv/bin").mkdir(parents=True)
    for program, script in ((".venv/bin/python", ""), ("uv", 'echo "$@" >> calls')):
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)

    def install(*variables):
        command = ["make", f"UV={tmp_path}/uv", "install", *variables]
        subprocess.run(command, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}, check=True)
        return (tmp_path / "calls").read_text().splitlines()

    assert "--torch-backend" not in install()[0]
    _, call = install("TORCH_BACKEND=cu128")
    assert "--torch-backend=cu128" in call and "--reinstall-package torch " in call
    pins = (tmp_path / call.partition(" -c ")[2].split()[0]).read_text()
    assert "\ntransformers==" in pins and "\nnvidia-ml-py==" in pins
    assert "\ntorch==" not in pins and "\ncuda-toolkit" not in pins
    assert len(install()) == 2  # the choice is kept
