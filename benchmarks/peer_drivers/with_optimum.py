"""Latency and memory with optimum-benchmark at its defaults: LAUNCHER MODEL..."""

import sys
from typing import Any

import optimum_benchmark as peer
import transformers


def _without_position_ids(forward: Any) -> Any:
    return lambda self, position_ids=None, **inputs: forward(self, **inputs)


# The peer gives position_ids to every model, and DistilBERT takes none. This runs at import, so
# that its spawned processes have it too.
_MODEL: Any = transformers.DistilBertForMaskedLM
_MODEL.forward = _without_position_ids(_MODEL.forward)


def main(launcher: str, *models: str) -> None:
    for model in models:
        # Left to itself it would time 100 generated tokens for GPT-2, and not one forward pass.
        task = "feature-extraction" if "gpt2" in model else "fill-mask"
        for length in (32, 128):
            shapes = {"batch_size": 1, "sequence_length": length}
            config = peer.BenchmarkConfig(
                name="peer",
                launcher=peer.ProcessConfig() if launcher == "process" else peer.InlineConfig(),
                scenario=peer.InferenceConfig(latency=True, memory=True, input_shapes=shapes),
                backend=peer.PyTorchConfig(
                    model=model, task=task, library="transformers", device="cpu", no_weights=True
                ),
            )
            report = peer.Benchmark.launch(config)
            print(
                f"result: {model} {length} {report.forward.latency.p50 * 1000:.0f} ms", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
