"""Times `diagnose` beside the fit that it examines: ``python benches/diagnose.py DATA_FOLDER``.

See workloads.py for the folder.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from svmrs import SVC, SVR, diagnose
from workloads import Workload

ROWS = 30_000
CASES: dict[str, tuple[str, Any]] = {
    "adult": ("adult", SVC()),
    "a9a": ("a9a", SVC()),
    "ijcnn1-linear": ("ijcnn1", SVC(kernel="linear", C=0.1)),
    "ijcnn1-memorising": ("ijcnn1", SVC(gamma=10.0)),
    "letter": ("letter", SVC()),
    "kin40k": ("kin40k", SVR()),
    "imdb-linear": ("imdb", SVC(kernel="linear")),
}


def timed(work: Callable[[], object]) -> str:
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return f"{time.perf_counter() - wall:.2f} s ({time.process_time() - processor:.2f} s CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    arguments = parser.parse_args()
    for case in arguments.cases:
        name, model = CASES[case]
        X, y = Workload("diagnose", name, type(model).__name__, rows=ROWS).load(arguments.folder)[
            :2
        ]
        fit = timed(partial(model.fit, X, y))
        full = timed(partial(diagnose, model, X, y))
        quick = timed(partial(diagnose, model, X, y, radius=False))
        print(f"{case}, {len(y)} rows: fit {fit}, diagnose {full}, without the radius {quick}")


if __name__ == "__main__":
    main()
