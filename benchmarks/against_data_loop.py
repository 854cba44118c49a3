"""Does a case on real data agree with a plain loop over all of that data? They take turns.

Each process has a speed of its own, so each round has a fresh one on both sides.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, geometric_mean
from subprocess import PIPE
from typing import Any

import numpy as np
import soundfile
from harness import FOLDER, SETTLE_S, Scorecard, latency_of, run
from PIL import Image

from benchtui.measuring import events
from benchtui.measuring.processes.local_machine import LocalMachine
from benchtui.results.statistics.summary import ratio_interval

# The model, its data, the batch size and the mode.
CASES = {
    "embedding": ("sentence-transformers/all-MiniLM-L6-v2", "sentences.txt", 4, "inference"),
    "images": ("microsoft/resnet-50", "images", 1, "inference"),
    "speech": ("openai/whisper-tiny", "clips", 1, "generate"),
    "prompts": ("HuggingFaceTB/SmolLM2-135M-Instruct", "prompts.txt", 1, "generate"),
}
NEW_TOKENS = 8  # as in the loop
# How often a process gives its heap back to the system is luck, and ResNet-50 feels it most.
ROUNDS = {"embedding": 12, "images": 40, "speech": 12, "prompts": 12}
MEASURE = {"processes": 1, "max_time": 5, "tolerance": 0}
PROMPT_STEPS = 8  # in each process, as those for p99 would take minutes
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


def both_means_s(machine: LocalMachine, kind: str, folder: Path) -> tuple[float, float]:
    """Ours and the loop's. After each of our blocks the loop takes as many steps."""
    repo, data, size, mode = CASES[kind]
    matrix: dict[str, Any] = {"model": f"hf:{repo}", "weights": "pretrained", "mode": mode}
    matrix |= {"data": str(folder / data), "batch_size": size, "new_tokens": NEW_TOKENS}
    script = FOLDER / "peer_drivers/plain_data_loop.py"
    command = map(str, [sys.executable, script, kind, repo, folder / data, size])
    by_batch: dict[int, list[float]] = defaultdict(list)
    with subprocess.Popen([*command], stdin=PIPE, stdout=PIPE, text=True) as loop:
        assert loop.stdin and loop.stdout
        ask, answer, batches = loop.stdin, loop.stdout, int(loop.stdout.readline())

        def plain_step() -> None:
            print(file=ask, flush=True)
            place, time_s = answer.readline().split()
            by_batch[int(place)].append(float(time_s))

        def take_a_turn(event: events.Event) -> None:
            if isinstance(event, events.Samples) and event.phase == "timing":
                time.sleep(SETTLE_S)
                for _ in event.samples_s:
                    plain_step()
                time.sleep(SETTLE_S)

        measure = MEASURE | ({"iterations": PROMPT_STEPS} if kind == "prompts" else {})
        session = run(machine, matrix, take_a_turn, measure=measure, profile={"flops": False})
        while len(by_batch) < batches:
            plain_step()
    return latency_of(session).mean_s, fmean(map(fmean, by_batch.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--rounds", type=int)
    arguments, card = parser.parse_args(), Scorecard()
    with LocalMachine() as machine, tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder))
        for kind in arguments.only:
            ratios = []
            for _ in range(arguments.rounds or ROUNDS[kind]):
                ours_s, plain_s = both_means_s(machine, kind, Path(folder))
                print(f"  {ours_s * 1000:.1f} ms against {plain_s * 1000:.1f}", flush=True)
                ratios.append(ours_s / plain_s)
            ratio = geometric_mean(ratios)
            figure = f"{ratio - 1:+.1%}"
            if interval := ratio_interval(ratios, ratio):
                figure += f" (95% interval {interval.low - 1:+.1%} to {interval.high - 1:+.1%})"
            card.record(CASES[kind][0], figure, "5%", met=abs(ratio - 1) <= 0.05)
    card.exit()


if __name__ == "__main__":
    main()
