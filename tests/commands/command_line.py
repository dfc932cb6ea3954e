"""Running the commands in this process, and generating their files."""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
from svmrs.commands import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def attempt(line):
    out, err = io.TextIOWrapper(io.BytesIO(), newline="\n"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(shlex.split(line))
    out.flush()
    return Outcome(status, out.buffer.getvalue().decode(), err.getvalue())


def run(line):
    """The standard output of a command that must succeed."""
    outcome = attempt(line)
    assert outcome.status == 0, outcome.err
    return outcome.out


def write_rows(name, labels, rows, first=1, keep_zeros=False):
    def entries(row):
        return "".join(f" {i}:{v!r}" for i, v in enumerate(row, first) if v or keep_zeros)

    pairs = zip(np.asarray(labels).tolist(), rows.tolist(), strict=True)
    Path(name).write_text("".join(f"{label}{entries(row)}\n" for label, row in pairs))


def generate(*, regression=False, precomputed=False, first=1):
    """Writes `train`, and `test`, which lacks the first feature and has one more at the end."""
    rng = np.random.default_rng(0)
    X = np.round(rng.normal(size=(150, 6)), 3) * (rng.random((150, 6)) < 0.8)
    # Off centre, or the linear one-class problem would have no margin.
    X[:, 4] = 1 + np.abs(X[:, 4])
    X[:90, -1] = X[90:, 0] = 0
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=150)
    if not regression:
        y = np.array([7, -2, 3])[np.digitize(y, [-0.5, 0.5])]
    if precomputed:
        table = np.c_[np.arange(1, 151), (1 + X @ X[:90].T / 5) ** 2]
        # Training rows may be reordered or left out.
        kept = rng.permutation(90)[:80]
        write_rows("train", y[kept], table[kept], 0, keep_zeros=True)
        write_rows("test", y[90:], table[90:], 0, keep_zeros=True)
    else:
        write_rows("train", y[:90], X[:90], first)
        write_rows("test", y[90:], X[90:], first)
