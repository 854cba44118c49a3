"""Does a known step time, and a known allocation inside a step, read true?"""

from harness import Scorecard, latency_of, run

from benchtui.measuring.processes.local_machine import LocalMachine

ALLOCATION_BYTES = 400_000_000


def main() -> None:
    card = Scorecard()
    with LocalMachine() as machine:
        for seconds in (0.001, 0.01, 0.1):
            matrix = {"model": "builders/known.py:waiting", "options": {"seconds": seconds}}
            error = latency_of(run(machine, matrix)).median_s / seconds - 1
            card.record(
                f"{seconds * 1000:g} ms step", f"{error:+.2%}", "2%", met=abs(error) <= 0.02
            )

        options = {"size_bytes": ALLOCATION_BYTES}
        (case,) = run(machine, {"model": "builders/known.py:allocating", "options": options}).cases
        assert case.memory is not None and case.memory.host_delta_bytes is not None
        error = case.memory.host_delta_bytes / ALLOCATION_BYTES - 1
        card.record("400 MB inside a step", f"{error:+.1%}", "10%", met=abs(error) <= 0.1)
    card.exit()


if __name__ == "__main__":
    main()
