"""Time and memory with transformers 4.44's PyTorchBenchmark at its defaults: MODEL..."""

import sys

from transformers import PyTorchBenchmark, PyTorchBenchmarkArguments


def main(*models: str) -> None:
    arguments = PyTorchBenchmarkArguments(
        models=list(models), batch_sizes=[1], sequence_lengths=[32, 128]
    )
    times = PyTorchBenchmark(arguments).run().time_inference_result
    for model in models:
        for length, seconds in times[model]["result"][1].items():
            print(f"result: {model} {length} {seconds * 1000:.0f} ms", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
