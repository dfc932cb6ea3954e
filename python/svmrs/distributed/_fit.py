"""Fitting an estimator on shards."""

from contextlib import ExitStack, closing, suppress
from os import PathLike
from typing import Any

import dask
from distributed import Client
from numpy.typing import ArrayLike

from svmrs._config import thread_count
from svmrs._data.graphs import compute_together
from svmrs._names import KERNELS
from svmrs.distributed._local import LocalShard
from svmrs.distributed._shards import Shards
from svmrs.distributed._source import Source, row_blocks
from svmrs.estimators._base import BaseSVM
from svmrs.linear._base import BaseLinear


def fit[Estimator: BaseSVM | BaseLinear](
    estimator: Estimator,
    X: Any,
    y: Any = None,
    sample_weight: ArrayLike | None = None,
    client: Client | None = None,
    *,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_interval: float = 60.0,
) -> Estimator:
    """Fit an estimator on rows that are spread over a cluster's workers.

    The result is the optimum of the same problem as ``estimator.fit``, to the same tolerance.
    A worker that is lost is replaced, and the fit goes on.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        With a built-in kernel. `cache_size` applies to each worker, and `n_jobs` to this process.
    X : Dask array or DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
        The samples. A Dask array's chunks may be sparse. On a cluster, they never gather in
        one process.
    y : Dask array or Series, or array-like of shape (n_samples,), default=None
        Class labels or regression targets, matched to the rows by position. Tasks that y shares
        with X run once for both, so the rows of a table may come in any order. An array or a
        DataFrame with several columns gives several outputs.
    sample_weight : Dask array or Series, or array-like of shape (n_samples,), default=None
        Weight k counts a sample k times, and 0 leaves it out.
    client : distributed.Client, default=None
        By default the current client, or else none: the fit runs in this process.
    checkpoint : str or path-like, default=None
        A file on this machine to save the coefficients in. If it exists, the fit resumes from it.
    checkpoint_interval : float, default=60.0
        The seconds between saves.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        `estimator` itself, fitted. It needs no cluster from then on.
    """
    if not isinstance(estimator, BaseSVM | BaseLinear):
        raise TypeError(
            f"estimator must be svmrs's SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or "
            f"LinearSVR; got {estimator!r}"
        )
    if callable(estimator.kernel) or estimator.kernel == "precomputed":
        *others, last = (repr(name) for name, kernel in KERNELS.items() if not kernel.is_given)
        raise ValueError(f"kernel must be {', '.join(others)} or {last} on a cluster")
    if checkpoint is not None and isinstance(estimator, BaseLinear):
        raise ValueError(
            "a linear SVM has no checkpoints; to train in stages, set max_time and "
            "warm_start=True, and fit repeatedly"
        )
    if estimator.preprocess:
        raise ValueError(
            "preprocess=True is not available in distributed.fit; scale and encode the Dask "
            "collection first, or call the estimator's own fit, which gathers the rows"
        )
    if not checkpoint_interval >= 0:
        raise ValueError(f"checkpoint_interval must be at least 0; got {checkpoint_interval!r}")
    X = row_blocks(X) if dask.is_dask_collection(X) else X
    with suppress(ValueError):
        client = client or Client.current()
    with ExitStack() as stack:
        shards: Shards | LocalShard
        if client is None:
            X, y, sample_weight = compute_together(X, y, sample_weight)
            shards = LocalShard(X, thread_count(estimator.n_jobs))
        else:
            stack.enter_context(client.as_current())
            source = stack.enter_context(closing(Source(client, X, y, sample_weight)))
            y, sample_weight = source.columns
            shards = Shards(client, source)
        stack.callback(shards.close)
        shards.checkpoint = None if checkpoint is None else (checkpoint, checkpoint_interval)
        return estimator.fit(shards, y, sample_weight)
