"""Latency and memory with optimum-benchmark at its defaults: LAUNCHER MODEL..."""

import sys

import optimum_benchmark as peer


def main(launcher: str, *models: str) -> None:
    for model in models:
        for length in (32, 128):
            shapes = {"batch_size": 1, "sequence_length": length}
            config = peer.BenchmarkConfig(
                name="peer",
                launcher=peer.ProcessConfig() if launcher == "process" else peer.InlineConfig(),
                scenario=peer.InferenceConfig(latency=True, memory=True, input_shapes=shapes),
                backend=peer.PyTorchConfig(model=model, device="cpu", no_weights=True),
            )
            report = peer.Benchmark.launch(config)
            # For a decoder it times generation, of which the prefill is one forward pass.
            section = getattr(report, "forward", None) or report.prefill
            print(f"result: {model} {length} {section.latency.p50 * 1000:.0f} ms", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
