"""Do a known step time, a known pattern of steps and a known allocation read true?"""

from statistics import fmean

from harness import Scorecard, latency_of, run

from benchtui.measuring.processes.local_machine import LocalMachine

ALLOCATION_BYTES = 400_000_000
PATTERNS_MS = {
    "8 and 40 ms by turns": [8, 40],
    "248 ms in every 15 of 8 ms": [8] * 14 + [248],
    "500 ms in every 100 of 2 ms": [2] * 99 + [500],
    "900 ms in every 4 of 300 ms": [300] * 3 + [900],
    "1 to 20 ms in order": [*range(1, 21)],
}


def main() -> None:
    card = Scorecard()
    with LocalMachine() as machine:
        for seconds in (0.001, 0.01, 0.1):
            matrix = {"model": "builders/known.py:waiting", "options": {"seconds": seconds}}
            error = latency_of(run(machine, matrix)).median_s / seconds - 1
            card.record(
                f"{seconds * 1000:g} ms step", f"{error:+.2%}", "2%", met=abs(error) <= 0.02
            )

        # Together, so that they take turns.
        patterns = [{"pattern_ms": pattern} for pattern in PATTERNS_MS.values()]
        uneven = {"model": "builders/uneven.py:repeating"}
        together = run(machine, uneven | {"options": patterns}).cases
        for (name, pattern), in_turns in zip(PATTERNS_MS.items(), together, strict=True):
            (alone,) = run(machine, uneven | {"options": {"pattern_ms": pattern}}).cases
            rates = (one.throughput.samples_per_s for one in (alone, in_turns) if one.throughput)
            errors = [(rate or 0) * fmean(pattern) / 1000 - 1 for rate in rates]
            figure = f"{errors[0]:+.1%} alone, {errors[1]:+.1%} in turns"
            card.record(f"Throughput of {name}", figure, "5%", met=max(map(abs, errors)) <= 0.05)

        options = {"size_bytes": ALLOCATION_BYTES}
        (case,) = run(machine, {"model": "builders/known.py:allocating", "options": options}).cases
        assert case.memory is not None and case.memory.host_delta_bytes is not None
        error = case.memory.host_delta_bytes / ALLOCATION_BYTES - 1
        card.record("400 MB inside a step", f"{error:+.1%}", "10%", met=abs(error) <= 0.1)
    card.exit()


if __name__ == "__main__":
    main()
