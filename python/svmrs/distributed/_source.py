"""The training set as runs of rows, each of which can be put on any worker, again if need be."""

from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future
from sklearn.utils import check_array

from svmrs._matrices import ARRAY_OPTIONS
from svmrs.distributed._worker import count_rows, take_rows


def row_blocks(X: Any) -> Any:
    """A Dask array with whole rows in each chunk, or a Dask DataFrame."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, samples by features; it has {X.ndim}")
    if isinstance(X, da.Array) and np.isnan(X.shape[1]):
        raise ValueError("X's number of features is unknown; call X.compute_chunk_sizes() first")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def header_of(X: Any) -> Any:
    """No rows, but X's width and its columns' names."""
    if not hasattr(X, "columns"):
        return np.empty((0, X.shape[1]))
    import pandas as pd

    return pd.DataFrame(columns=X.columns)


class Source:
    """X in parts: a Dask collection's partitions, or one that is in this process's memory."""

    def __init__(self, client: Client, X: Any) -> None:
        self._client = client
        self._is_lazy = dask.is_dask_collection(X)
        # They spare a second pass over the graph until the shards are built.
        self._held: list[Future[Any]] = []
        if self._is_lazy:
            X = row_blocks(X)
            self._parts = list(np.ravel(np.array(X.to_delayed(), dtype=object)))
            self._held = client.compute(self._parts)
            lengths = client.gather(client.map(count_rows, self._held))
        else:
            self._parts = [check_array(X, input_name="X", **ARRAY_OPTIONS)]
            lengths = [self._parts[0].shape[0]]
        self.header = header_of(X if hasattr(X, "columns") or self._is_lazy else self._parts[0])
        self._bounds = [0, *accumulate(lengths)]
        self.rows = self._bounds[-1]
        if not self.rows:
            raise ValueError("X has no samples; at least one is needed")

    def gather(self, *columns: Any) -> tuple[Any, ...]:
        """The columns in this process's memory."""
        return tuple(
            self._client.compute(column).result() if dask.is_dask_collection(column) else column
            for column in columns
        )

    def place(self, rows: range, worker: str) -> list[Future[Any]]:
        """Starts to make the pieces of `rows`, for a shard on `worker`."""
        if not self._is_lazy:
            piece = self._parts[0][rows.start : rows.stop]
            return list(self._client.scatter([piece], workers=[worker], hash=False))
        pieces = [
            dask.delayed(take_rows)(part, max(rows.start - start, 0), rows.stop - start)
            for part, (start, stop) in zip(self._parts, pairwise(self._bounds), strict=True)
            if max(start, rows.start) < min(stop, rows.stop)
        ]
        return list(self._client.compute(pieces))

    def close(self) -> None:
        """Lets the workers drop the partitions. The graph can make them again."""
        while self._held:
            self._held.pop().release()
