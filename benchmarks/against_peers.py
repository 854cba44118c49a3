"""Wall time for three models at two lengths, with time and memory, each tool at its defaults."""

import argparse
import subprocess
import tempfile
import time
import venv
from pathlib import Path

from harness import BENCHTUI, FOLDER, Scorecard

from benchtui.results.session import store

MODELS = [
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "openai-community/gpt2",
]
ENVIRONMENTS = {
    "optimum": "optimum-benchmark==0.6.0 transformers==4.57.6 datasets==4.1.1 accelerate==1.10.1",
    "transformers": "transformers==4.44.2 psutil",
}
# The environment, the driver with its arguments, and how many times quicker we aim to be.
PEERS = {
    "PyTorchBenchmark": ("transformers", ["with_transformers.py"], 2),
    "optimum-benchmark": ("optimum", ["with_optimum.py", "process"], 5),
    "optimum-benchmark, inline": ("optimum", ["with_optimum.py", "inline"], None),
}


def interpreter(folder: Path, name: str) -> str:
    python, done = folder / name / "bin/python", folder / name / "installed"
    if not done.exists():
        venv.create(folder / name, with_pip=True)
        packages = ["torch==2.13.0", *ENVIRONMENTS[name].split()]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        done.touch()
    return str(python)


def wall_s(command: list[str], folder: str) -> float:
    start = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    took_s = time.monotonic() - start
    if done.returncode:
        raise SystemExit(done.stderr[-3000:])
    for line in done.stdout.splitlines():
        if line.startswith("result:"):
            print(f"  {line}")
    return took_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the peers' environments are kept")
    parser.add_argument("--install-only", action="store_true")
    arguments = parser.parse_args()
    pythons = {name: interpreter(arguments.folder.absolute(), name) for name in ENVIRONMENTS}
    if arguments.install_only:
        return

    card = Scorecard()
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--model", ",".join(MODELS), "--sequence-length=32,128", "--device=cpu"]
        ours_s = wall_s([*BENCHTUI, "run", *flags, "--output=ours.json"], scratch)
        for case in store.load(Path(scratch, "ours.json")).cases:
            assert case.latency is not None
            what = f"{case.config['model']} {case.config['sequence_length']}"
            print(f"  result: {what} {case.latency.median_s * 1000:.0f} ms")
        print(f"       benchtui: {ours_s:.0f} s", flush=True)
        for name, (environment, (driver, *rest), goal) in PEERS.items():
            script = str(FOLDER / "peer_drivers" / driver)
            theirs_s = wall_s([pythons[environment], script, *rest, *MODELS], scratch)
            figure = f"{theirs_s:.0f} s, {theirs_s / ours_s:.1f}x ours"
            if goal is None:
                print(f"       {name}: {figure}")
            else:
                card.record(name, figure, f"{goal}x", met=theirs_s >= goal * ours_s)
    card.exit()


if __name__ == "__main__":
    main()
