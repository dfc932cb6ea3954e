"""Spreading a search over the workers of joblib's Dask backend, which alone imports Dask."""

import os
from collections.abc import Sequence

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from svmrs._data.types import Features, Floats, Labels
from svmrs.estimators._base import BaseSVM
from svmrs.selection._axes import Point
from svmrs.selection._prepared import Prepared, Split
from svmrs.selection._scoring import GridScorer, Scoring

# Large gammas take far longer than small ones, so one task for each thread would leave most idle.
_TASKS_PER_THREAD = 2


def cluster_threads() -> int:
    """The tasks that the active Dask backend can run at once, or 0 if there is none."""
    backend, _ = get_active_backend()
    is_dask = any(kind.__name__ == "DaskDistributedBackend" for kind in type(backend).__mro__)
    return int(backend.effective_n_jobs(-1)) if is_dask else 0


def score_on_cluster(grid: GridScorer, scoring: Scoring, threads: int) -> tuple[Floats, int]:
    """`grid`'s scores by point and split, and the number of problems that stopped short."""
    parts = _divide(grid.points, len(grid.splits), _TASKS_PER_THREAD * threads)
    estimator = clone(grid.job.estimator).set_params(verbose=False)
    # As arguments of their own, joblib sends the arrays once for all the tasks.
    shared = type(grid.job), estimator, grid.job.X, grid.job.y, grid.job.weights, scoring
    tasks = (
        delayed(_score_part)(
            *shared, [grid.points[at] for at in points], [grid.splits[at] for at in splits]
        )
        for points, splits in parts
    )
    results = Parallel(n_jobs=-1, batch_size=1, pre_dispatch="all", return_as="generator")(tasks)
    scores, unconverged, done = np.empty((len(grid.points), len(grid.splits))), 0, 0
    for (points, splits), (block, short) in zip(parts, results, strict=True):
        scores[np.ix_(points, splits)] = block
        unconverged, done = unconverged + short, done + block.size
        if grid.on_progress:
            grid.on_progress(done, scores.size, 0, 0, 0)
    return scores, unconverged


def _divide(points: Sequence[Point], splits: int, wanted: int) -> list[tuple[list[int], list[int]]]:
    """Each task's points and splits.

    A gamma's points stay together, to walk up C. Its splits share kernel values, so they are
    parted only as far as it takes to reach the wanted number of tasks.
    """
    by_gamma: dict[str, list[int]] = {}
    for place, point in enumerate(points):
        by_gamma.setdefault(repr(point.get("gamma")), []).append(place)
    groups = np.array_split(np.arange(splits), min(splits, -(-wanted // len(by_gamma))))
    # Last first: grids end with their largest gamma, which takes longest.
    return [(path, group.tolist()) for path in reversed(by_gamma.values()) for group in groups]


def _score_part(
    kind: type[Prepared],
    estimator: BaseSVM,
    X: Features,
    y: Labels,
    sample_weight: Floats | None,
    scoring: Scoring,
    points: Sequence[Point],
    splits: Sequence[Split],
) -> tuple[Floats, int]:
    # A worker runs a task on each of its cores, so a task takes more only if it is told to.
    n_jobs = None if "OMP_NUM_THREADS" in os.environ else 1
    job = kind(clone(estimator).set_params(n_jobs=n_jobs), X, y, sample_weight)
    grid = GridScorer(job, points, splits, None)
    scores = grid.scores(scoring)
    # The warnings of ordinary fits stay on the worker, so they are counted too.
    return scores, grid.unconverged + grid.unconverged_fits
