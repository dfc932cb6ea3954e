"""Fitting an estimator on shards."""

from contextlib import ExitStack, closing
from os import PathLike
from typing import Any

from distributed import Client

from svmrs.distributed._client import current_or_local
from svmrs.distributed._shards import Shards
from svmrs.distributed._source import Source
from svmrs.estimators._base import BaseSVM


def fit[Estimator: BaseSVM](
    estimator: Estimator,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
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
    estimator : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        With a built-in kernel. `cache_size` applies to each worker, and `n_jobs` to this process.
    X : Dask array or DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
        The samples. A Dask array's chunks may be sparse. They never gather in one process.
    y : Dask array or Series, or array-like of shape (n_samples,), default=None
        Class labels or regression targets, matched to the rows by position.
    sample_weight : Dask array or Series, or array-like of shape (n_samples,), default=None
        Weight k counts a sample k times, and 0 leaves it out.
    client : distributed.Client, default=None
        By default the current client, or else a cluster on this machine for this one fit.
    checkpoint : str or path-like, default=None
        A file on this machine to save the coefficients in. If it exists, the fit resumes from it.
    checkpoint_interval : float, default=60.0
        The seconds between saves.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM
        `estimator` itself, fitted. It needs no cluster from then on.
    """
    if not isinstance(estimator, BaseSVM):
        raise TypeError(
            f"estimator must be svmrs's SVC, NuSVC, SVR, NuSVR or OneClassSVM; got {estimator!r}"
        )
    if callable(estimator.kernel) or estimator.kernel == "precomputed":
        raise ValueError("kernel must be 'linear', 'poly', 'rbf' or 'sigmoid' on a cluster")
    if not checkpoint_interval >= 0:
        raise ValueError(f"checkpoint_interval must be at least 0; got {checkpoint_interval!r}")
    with ExitStack() as stack:
        client = client or stack.enter_context(current_or_local())
        stack.enter_context(client.as_current())
        source = stack.enter_context(closing(Source(client, X)))
        y, sample_weight = source.gather(y, sample_weight)
        shards = stack.enter_context(closing(Shards(client, source)))
        shards.checkpoint = None if checkpoint is None else (checkpoint, checkpoint_interval)
        return estimator.fit(shards, y, sample_weight)
