"""Time the workloads with each strategy forced off, and print a Markdown table.

    python benches/ablation.py DATA_FOLDER                 # each on the workload that needs it
    python benches/ablation.py DATA_FOLDER --all newton    # one on every workload that uses it

A strategy that gains under 5% everywhere, and rescues no fit, should be deleted.
"""

import argparse
import pickle
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import svmrs
import svmrs.distributed
from cluster import local_workers
from compare import best_time
from sklearn.exceptions import ConvergenceWarning
from svmrs._core import Experiment
from workloads import ILL_CONDITIONED, LINEAR_SVMS, SEVERAL_OUTPUTS, WORKLOADS, Split, Workload

PROBABILITY = {"C": 10, "probability": True, "random_state": 0}
LABELLED = "arcene", "banking77-linear", "sst2"
ALL = {
    **WORKLOADS,
    **ILL_CONDITIONED,
    **SEVERAL_OUTPUTS,
    **LINEAR_SVMS,
    "magic-search": Workload("search", "magic", "SVCCV", {"gammas": [0.1]}, 6_000),
    "mnist-parity-proba": replace(WORKLOADS["mnist-parity"], params=PROBABILITY),
    **{f"{name}-labels": replace(WORKLOADS[name], group="labels") for name in LABELLED},
    "prostate-first-labels": replace(WORKLOADS["prostate"], group="first labels"),
    "assays-long-linear": replace(WORKLOADS["assays-linear"], data="assays-1000"),
    "letter-cluster": replace(WORKLOADS["letter"], group="cluster", rows=4_000),
    "adult-crowded": replace(WORKLOADS["adult"], params={"n_jobs": 500}),
    **{f"{name}-one-row": replace(WORKLOADS[name], group="one row") for name in ("mnist", "imdb")},
}
# The clusters that jobs have started.
WORKERS = ExitStack()


@cache
def job(name: str, folder: Path) -> Callable[[], Any]:
    """What to time: a fit, or a prediction."""
    workload = ALL[name]
    data: Split = workload.load(folder)
    model = getattr(svmrs, workload.estimator)(**workload.params)
    if workload.group == "one row":
        model.fit(data.X, data.y)
        return lambda: model.predict(data.X_test[:1])
    if workload.group == "first labels":
        return lambda: model.fit(data.X, data.y).predict(data.X_test)
    if workload.group == "cluster":
        client = WORKERS.enter_context(local_workers(2))
        return lambda: svmrs.distributed.fit(model, data.X, data.y, client=client)
    if workload.group == "labels":
        # A model is arranged for prediction only once, so each run has a copy, and uses it often.
        saved = pickle.dumps(model.fit(data.X, data.y))
        return lambda: [*map(pickle.loads(saved).predict, [data.X_test] * 30)]
    return lambda: model.fit(data.X, data.y)


def compare(run: Callable[[], Any], strategy: str, seconds: float) -> str | None:
    """A table's cells for the best times with and without a strategy, unless it is not used."""
    on: list[float] = []
    off: list[float] = []
    deadline = time.perf_counter() + seconds
    while not on or time.perf_counter() < deadline:
        with Experiment() as experiment:
            on.append(best_time(run, 0.05))
        if strategy not in experiment.trace:
            return None
        try:
            with Experiment(**{strategy: False}):
                off.append(best_time(run, 0.05))
        except ConvergenceWarning:
            return f"{min(on):.3g} | does not converge"
    return f"{min(on):.3g} | {min(off) / min(on):.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    needs = dict(Experiment.strategies())
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    parser.add_argument("strategies", nargs="*", choices=needs, help="by default, all")
    parser.add_argument("--all", action="store_true", help="try every workload")
    parser.add_argument("--seconds", type=float, default=3, help="to repeat each pair of runs for")
    args = parser.parse_args()
    warnings.simplefilter("error", ConvergenceWarning)
    print("| strategy | workload | with it, s | without it |\n|---|---|--:|--:|")
    for strategy in args.strategies or needs:
        for name in ALL if args.all else [needs[strategy]]:
            cells = compare(job(name, args.folder), strategy, args.seconds)
            if cells or not args.all:
                print(f"| `{strategy}` | {name} | {cells or '| not used'} |", flush=True)


if __name__ == "__main__":
    with WORKERS:
        main()
