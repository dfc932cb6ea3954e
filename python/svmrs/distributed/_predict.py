"""Applying a model to each chunk of a Dask collection."""

import copy

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from svmrs._data.types import Labels, Table
from svmrs.distributed._source import Collection, partitions, row_blocks


def predict(estimator: object, X: Collection, method: str = "predict") -> da.Array:
    """Apply a fitted estimator to a Dask collection, lazily and a chunk at a time.

    Parameters
    ----------
    estimator : estimator
        It is copied now, so a later fit does not change the result.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        The samples.
    method : str, default="predict"
        The method to call, such as "decision_function" or "predict_proba".

    Returns
    -------
    dask.array.Array
        The method's result, in X's chunks of rows.
    """
    if not dask.is_dask_collection(X):
        raise TypeError(f"X must be a Dask array or DataFrame; for others, call estimator.{method}")
    X = row_blocks(X)
    # One row shows the result's type and width, and fails now if the model does not fit X.
    example = getattr(estimator, method)(_row_of_zeros(X))
    model, empty = dask.delayed(copy.copy(estimator), traverse=False), example[:0]
    # An array is optimised later, with whatever it is compared to, so shared tasks run once.
    parts = partitions(X, optimize=not isinstance(X, da.Array))
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    results = [
        da.from_delayed(
            dask.delayed(_apply)(model, method, part, empty), (length, *empty.shape[1:]), meta=empty
        )
        for part, length in zip(parts, lengths, strict=True)
    ]
    return da.concatenate(results)


def _row_of_zeros(X: Collection) -> object:
    if isinstance(X, da.Array):
        return np.zeros((1, X.shape[1])) if X.shape[1] < 2**20 else sp.csr_array((1, X.shape[1]))
    import pandas as pd

    return pd.DataFrame(0.0, index=[0], columns=X.columns)


def _apply(estimator: object, method: str, part: Table, empty: Labels) -> object:
    if not part.shape[0]:
        return empty
    return getattr(estimator, method)(part.tocsr() if hasattr(part, "tocsr") else part)
