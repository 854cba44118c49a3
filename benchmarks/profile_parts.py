"""Do the parts of a profiled BERT-base step add up to it, and how like a timed step is it?"""

from harness import Scorecard, run

from benchtui.run.templates import Templates

MATRIX = {
    "model": "bert-base",
    "head": "none",
    "framework": ["torch", "tensorflow"],
    "mode": ["inference", "train"],
    "optimizer": "adamw",
}


def main() -> None:
    card = Scorecard()
    with Templates() as templates:
        measure = {"processes": 1, "warmup": 1, "iterations": 3}
        session = run(templates, MATRIX, measure=measure, profile={"flops": False, "layers": True})
    for case in session.cases:
        name, parts = f"{case.config['framework']} {case.config['mode']}", case.breakdown
        assert parts is not None and case.latency is not None, case.warnings
        parts_s = sum(group.time_s for group in parts.groups.values()) + (parts.optimizer_s or 0)
        error = parts_s / parts.step_s - 1
        card.record(
            f"{name}, parts against the step", f"{error:+.1%}", "10%", met=abs(error) <= 0.1
        )
        slowdown = parts.step_s / case.latency.median_s
        print(f"       that step took {slowdown:.2f}x a timed {case.config['execution']} step")
    card.exit()


if __name__ == "__main__":
    main()
