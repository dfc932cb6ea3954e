"""The training set as runs of rows, each of which can be put on any worker, again if need be."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future
from numpy.typing import ArrayLike

from svmrs._data.graphs import Columns
from svmrs._data.types import Table
from svmrs.distributed._worker import describe, take_rows, to_rows

if TYPE_CHECKING:
    from dask.dataframe import DataFrame

_MOST_READS = 4

type Collection = da.Array | DataFrame


def row_blocks(X: Collection) -> Collection:
    """A Dask array with whole rows in each chunk, or a Dask DataFrame."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, samples by features; it has {X.ndim}")
    if isinstance(X, da.Array) and np.isnan(X.shape[1]):
        raise ValueError("X's number of features is unknown; call X.compute_chunk_sizes() first")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def partitions(X: Collection, *, optimize: bool) -> list[Delayed]:
    """The row blocks."""
    return list(np.ravel(np.array(X.to_delayed(optimize_graph=optimize), dtype=object)))


def header_of(X: Table) -> Table:
    """No rows, but X's width and its columns' names."""
    if not hasattr(X, "columns"):
        return np.empty((0, X.shape[1]))
    import pandas as pd

    header: Table = pd.DataFrame(columns=X.columns)
    return header


def require_rows(count: int) -> int:
    if not count:
        raise ValueError("X has no samples; at least one is needed")
    return count


class Source:
    """X in parts: a Dask collection's partitions, or one that is in this process's memory.

    `columns` has the labels and the weights, in memory and in the order of X's rows.
    """

    def __init__(self, client: Client, X: Any, *columns: ArrayLike | None) -> None:
        self._client = client
        self._is_lazy = dask.is_dask_collection(X)
        # They spare a second pass over the graph until the shards are built.
        self._held: list[Future[object]] = []
        self._descriptions: list[tuple[int, str]] = []
        if self._is_lazy:
            self._parts = [dask.delayed(to_rows)(part) for part in partitions(X, optimize=False)]
            try:
                self._read(columns)
            except BaseException:
                self.close()
                raise
            lengths = [length for length, _ in self._descriptions]
        else:
            self._parts = [to_rows(X)]
            self.columns = Columns({}, columns).compute(client.get, [])
            lengths = [self._parts[0].shape[0]]
        self.header = header_of(X if hasattr(X, "columns") or self._is_lazy else self._parts[0])
        self._bounds = [0, *accumulate(lengths)]
        self.rows = require_rows(self._bounds[-1])

    def _read(self, columns: Sequence[ArrayLike | None]) -> None:
        """Computes the parts on the workers, and the columns from the same run of their graph."""
        client, keys = self._client, [part.key for part in self._parts]
        graph = HighLevelGraph.merge(*(part.dask for part in self._parts))
        rest = Columns(graph, columns)
        for _ in range(_MOST_READS):
            # This round trip also lets an earlier attempt's release take effect.
            workers = client.nthreads().keys()
            parts, shared = client.get(graph, [keys, rest.shared], sync=False)
            self._held = [*parts, *shared]
            self.columns = rest.compute(client.get, shared)
            self._descriptions = client.gather(client.map(describe, parts))
            # Dask runs a lost worker's tasks again, so X and y might be from different runs.
            if workers <= client.nthreads().keys():
                self._release(keep=len(parts))
                return
            self.close()
        raise RuntimeError(
            f"a worker was lost each of the {_MOST_READS} times that X was read; if they run out "
            "of memory, use smaller partitions or more workers; otherwise see their logs"
        )

    def place(self, rows: range, worker: str) -> list[Future[object]]:
        """Starts to make the pieces of `rows`, for a shard on `worker`."""
        if not self._is_lazy:
            piece = self._parts[0][rows.start : rows.stop]
            return list(self._client.scatter([piece], workers=[worker], hash=False))
        parts = zip(self._parts, self._descriptions, pairwise(self._bounds), strict=True)
        take = dask.delayed(take_rows)
        pieces = [
            take(part, description, max(rows.start - start, 0), rows.stop - start)
            for part, description, (start, stop) in parts
            if max(start, rows.start) < min(stop, rows.stop)
        ]
        return list(self._client.compute(pieces, optimize_graph=False))

    def close(self) -> None:
        """Lets the workers drop the partitions. The graph can make them again."""
        self._release(keep=0)

    def _release(self, keep: int) -> None:
        while len(self._held) > keep:
            self._held.pop().release()
