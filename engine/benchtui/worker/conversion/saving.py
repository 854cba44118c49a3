"""Writes a model as it ran, a batch with its answers, and a script that needs only the runtime."""

from __future__ import annotations

import textwrap
from pathlib import Path

import numpy as np

from benchtui.worker.conversion.subject import Subject
from benchtui.worker.job import Job

_SCRIPT = """\
\"\"\"Loads the model beside this file, runs it on the example batch, and checks the answers.\"\"\"

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def load():
    \"\"\"Gives a function from NumPy arrays, by name, to a list of them.\"\"\"
{loader}


if __name__ == "__main__":
    answers = load()(dict(np.load(HERE / "inputs.npz")))
    for pair in zip(answers, np.load(HERE / "answers.npz").values(), strict=True):
        wide = (one.astype(float) for one in pair)
        found, expected = (np.where(abs(one) < 1e30, one, 0) for one in wide)  # without masks
        error = np.linalg.norm(found - expected) / (np.linalg.norm(expected) or 1)
        print(f"{{found.shape}}: {{error:.1e}} from the saved answer")
        assert error < {tolerance}
"""


def save(job: Job, subject: Subject, folder: Path) -> None:
    inputs = subject.inputs()
    np.savez(folder / "inputs.npz", **inputs)
    np.savez(folder / "answers.npz", *subject.answers(inputs).values())
    loader = textwrap.indent(textwrap.dedent(subject.save(folder, inputs)).strip(), "    ")
    is_exact = job.config.precision == "fp32" and job.config.quantization == "none"
    (folder / "run.py").write_text(
        _SCRIPT.format(loader=loader, tolerance=1e-3 if is_exact else 0.05)
    )
