"""Proves the GPU path on this machine's card: the self-test, the `gpu` tests and the GPU presets.

It runs the checkout under this interpreter, installs nothing, and needs no network.
"""

import argparse
import importlib.metadata
import os
import re
import subprocess
import sys
import time
import tomllib
from datetime import datetime
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TEST_TOOLS = ["pytest", "pytest-timeout"]
BENCHTUI = [sys.executable, "-m", "benchtui"]
# Less than a user's run spends, since this looks for faults and not for figures.
BRIEFLY = ["--set=measure.max_time=2"]


def missing_packages() -> list[str]:
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = [re.split("[<>=]", one)[0] for one in needed] + TEST_TOOLS
    return [name for name in names if not any(importlib.metadata.distributions(name=name))]


def stages(output: Path) -> dict[str, list[str]]:
    def preset(name: str, *flags: str) -> list[str]:
        saved = ["--output", str(output / f"{name}.json")]
        return [*BENCHTUI, "run", name, "--device=cuda", "--strict", *BRIEFLY, *flags, *saved]

    of_cuda = sorted(map(str, ROOT.glob("tests/gpu/test_cuda*.py")))
    tests = [*of_cuda, "tests/runtimes", "tests/torch_backend"]
    return {
        "selftest": [*BENCHTUI, "selftest", "--device=cuda", "-o", str(output / "selftest.md")],
        "tests": [sys.executable, "-m", "pytest", "-q", "-m", "gpu and not hub", *tests],
        "quickstart": preset("quickstart"),
        "gpu-llm": preset("gpu-llm", "--batch-size=1", "--set=compare.max_time=10"),
    }


def main() -> None:
    default = ROOT / f"benchtui-sessions/{datetime.now():%Y-%m-%d_%H%M%S}-test-gpu"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=default, help="a folder for the results")
    parser.add_argument("--only", nargs="+", choices=list(stages(default)))
    arguments = parser.parse_args()
    if missing := " ".join(missing_packages()):
        sys.exit(f"{sys.executable} lacks some packages. Run: pip install {missing}")
    paths = [str(ROOT / "engine"), str(ROOT / "tui"), os.environ.get("PYTHONPATH")]
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "HF_HUB_OFFLINE": "1"}

    lines, has_failed = [], False
    for name, command in stages(arguments.output.absolute()).items():
        if name in (arguments.only or [name]):
            start = time.monotonic()
            code = subprocess.call(command, cwd=ROOT, env=os.environ | variables)
            has_failed |= code != 0
            said = f"FAILED with {code}" if code else "ok"
            lines.append(f"{name}: {said}, in {time.monotonic() - start:.0f} s")
            if name == "selftest" and code == 2:
                break  # there is no GPU, and the tests would pass by being skipped
    print(*lines, f"The results are in {arguments.output}", sep="\n")
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
