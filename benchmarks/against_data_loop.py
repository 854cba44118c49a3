"""Does a case on real data agree with a plain loop over all of that data?"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import soundfile
from harness import FOLDER, Scorecard, latency_of, run
from PIL import Image

from benchtui.measuring.processes.local_machine import LocalMachine

# The model, its data, the batch size and the mode.
CASES = {
    "embedding": ("sentence-transformers/all-MiniLM-L6-v2", "sentences.txt", 4, "inference"),
    "images": ("microsoft/resnet-50", "images", 1, "inference"),
    "speech": ("openai/whisper-tiny", "clips", 1, "generate"),
    "prompts": ("HuggingFaceTB/SmolLM2-135M-Instruct", "prompts.txt", 1, "generate"),
}
NEW_TOKENS = 8  # as in the loop
WORDS = "a model reads each long sentence while the engineer waits for an honest answer"


def write_data(folder: Path) -> None:
    draw, noise = random.Random(0), np.random.default_rng(0)
    lengths = (max(2, round(draw.lognormvariate(2.6, 0.8))) for _ in range(320))
    sentences = [
        " ".join(draw.choices(WORDS.split(), k=length)).capitalize() + "." for length in lengths
    ]
    (folder / "sentences.txt").write_text("\n".join(sentences))
    (folder / "prompts.txt").write_text("\n".join(sentences[:4]))
    for name in ("images", "clips"):
        (folder / name).mkdir()
    for number in range(16):
        pixels = noise.integers(256, size=(300 + 9 * number, 400, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"images/{number}.jpg")
    for seconds in (3, 7, 12, 20):
        soundfile.write(
            folder / f"clips/{seconds}.wav", noise.normal(0, 0.1, 16_000 * seconds), 16_000
        )


def ratios(machine: LocalMachine, kind: str, folder: Path, rounds: int) -> list[float]:
    """One process of ours between each two passes of the loop, against the mean of those."""
    repo, data, size, mode = CASES[kind]
    matrix = {"model": f"hf:{repo}", "weights": "pretrained", "data": str(folder / data)}
    sizes = {"batch_size": size, "mode": mode, "new_tokens": NEW_TOKENS}
    command = [
        sys.executable,
        FOLDER / "peer_drivers/plain_data_loop.py",
        kind,
        repo,
        folder / data,
        str(size),
    ]
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as loop:
        assert loop.stdin and loop.stdout and loop.stdout.readline()
        ask, answer = loop.stdin, loop.stdout

        def plain_s() -> float:
            print(file=ask, flush=True)
            return float(answer.readline())

        def ours_s() -> float:
            tables: dict[str, Any] = {
                "measure": {"processes": 1, "max_time": 1},
                "profile": {"flops": False},
            }
            return latency_of(run(machine, matrix | sizes, **tables)).mean_s

        passes_s, found = [plain_s()], []
        for _ in range(rounds):
            own_s = ours_s()
            passes_s.append(plain_s())
            found.append(own_s / fmean(passes_s[-2:]))
            print(f"   {own_s * 1000:.1f} ms against {fmean(passes_s[-2:]) * 1000:.1f}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--rounds", type=int, default=15)
    arguments, card = parser.parse_args(), Scorecard()
    with LocalMachine() as machine, tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder))
        for kind in arguments.only:
            found = ratios(machine, kind, Path(folder), arguments.rounds)
            change = median(found) - 1
            figure = f"{change:+.1%} ({min(found) - 1:+.0%} to {max(found) - 1:+.0%})"
            card.record(CASES[kind][0], figure, "5%", met=abs(change) <= 0.05)
    card.exit()


if __name__ == "__main__":
    main()
