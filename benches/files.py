"""Time reading data files and the commands, side by side with scikit-learn and LIBSVM.

    python benches/files.py FOLDER [--large FILE] [--only read train predict start]

FOLDER holds w8a, a9a.t and heart_scale from LIBSVM's collection. Without --large, a file of 200 MB
is generated. svm-train, svm-predict, svmrs-train and svmrs-predict must be on the PATH.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import svmrs
from sklearn.datasets import load_svmlight_file

type Job = Callable[[], object]
LARGE_BYTES = 200_000_000


def command(*arguments: str | Path) -> Job:
    return lambda: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)


def compare(title: str, ours: Job, theirs: Job, repeats: int, target: float) -> None:
    """Prints each side's best wall-clock time. They take turns, so that noise falls on both."""
    times = np.empty((repeats, 2))
    for repeat in range(repeats):
        for side, job in enumerate((ours, theirs)):
            start = time.perf_counter()
            job()
            times[repeat, side] = time.perf_counter() - start
    mine, other = times.min(axis=0)
    verdict = "met" if other / mine >= target else "MISSED"
    print(
        f"{title}: {mine:.3f} s against {other:.3f} s, {other / mine:.2f}x as fast "
        f"(target {target:g}x, {verdict})",
        flush=True,
    )


def generate(path: Path) -> None:
    """Rows with a tenth of 1,000 features, to the six digits that svm-scale writes."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        while file.tell() < LARGE_BYTES:
            X = rng.uniform(-1, 1, (2000, 1000)).round(6) * (rng.random((2000, 1000)) < 0.1)
            svmrs.write_svmlight(file, X, rng.choice([-1, 1], len(X)))


def time_reading(path: Path, repeats: int) -> None:
    compare(
        f"Reading {path.stat().st_size / 1e6:.0f} MB, against load_svmlight_file",
        lambda: svmrs.read_svmlight(path, zero_based=True),
        lambda: load_svmlight_file(str(path), zero_based=True),
        repeats,
        target=5,
    )


def time_training(data: Path, scratch: Path, repeats: int) -> None:
    # LIBSVM refuses the blank line at the end.
    trimmed = scratch / data.name
    trimmed.write_bytes(data.read_bytes().rstrip() + b"\n")
    ours, theirs = (command(it, trimmed, scratch / "model") for it in ("svmrs-train", "svm-train"))
    compare(f"Training on {data.name}, against svm-train", ours, theirs, repeats, target=10)


def time_prediction(data: Path, scratch: Path, repeats: int) -> None:
    model, programs = scratch / "model", ("svmrs-predict", "svm-predict")
    command("svm-train", data, model)()
    ours, theirs = (command(it, data, model, scratch / it) for it in programs)
    compare(f"Predicting {data.name}, against svm-predict", ours, theirs, repeats, target=10)
    if len({(scratch / it).read_bytes() for it in programs}) > 1:
        sys.exit("The predictions differ.")


def time_start(data: Path, scratch: Path, repeats: int) -> None:
    ours = command("svmrs-train", data, scratch / "model")
    theirs = command(sys.executable, "-c", "import numpy")
    compare(f"Training on {data.name}, against importing NumPy", ours, theirs, repeats, target=0.5)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = ["read", "train", "predict", "start"]
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", type=Path, help="the file to read; generated if it is absent")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if "read" in options.only:
            large = options.large or scratch / "large"
            if not large.exists():
                generate(large)
            time_reading(large, options.repeats)
        if "train" in options.only:
            time_training(options.folder / "w8a", scratch, options.repeats)
        if "predict" in options.only:
            time_prediction(options.folder / "a9a.t", scratch, options.repeats)
        if "start" in options.only:
            time_start(options.folder / "heart_scale", scratch, 7 * options.repeats)


if __name__ == "__main__":
    main()
