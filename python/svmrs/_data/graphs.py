"""Computing X and its labels from one run of the Dask tasks that they share.

A graph need not give its rows in the same order twice. So nothing here is optimised: that would
give X and y each a copy of those tasks, by fusing them or by selecting columns ahead of them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.base import get_scheduler
from dask.optimization import cull
from dask.task_spec import DataNode
from dask.tokenize import tokenize
from dask.utils import key_split

#: A scheduler: from a graph and nested lists of its keys, to their results.
type Get = Callable[[Any, Any], Any]


class Columns:
    """Labels, weights and the like, cut off from X's graph at the tasks that they share with it."""

    def __init__(self, graph: Mapping[Any, Any], columns: Sequence[Any]) -> None:
        self._columns = columns
        lazy = {at: each for at, each in enumerate(columns) if dask.is_dask_collection(each)}
        self._keys = {at: column.__dask_keys__() for at, column in lazy.items()}
        tasks: dict[Any, Any] = {}
        for column in lazy.values():
            tasks.update(column.__dask_graph__())
        in_graph = dict.fromkeys(graph) if lazy else {}
        self._tasks, _ = cull(tasks | in_graph, list(self._keys.values()))
        #: The keys in X's graph that the columns are made from.
        self.shared = [key for key in self._tasks if key in in_graph]
        # The store of a disk shuffle, whose order may repeat by chance and still not be X's.
        if any(key_split(key) == "zpartd" for key in self._tasks):
            raise _unpaired("come from a shuffle on disk that X does not share")

    def compute(self, get: Get, shared: Sequence[Any]) -> list[Any]:
        """The columns in memory, from a future or a `DataNode` for each of `self.shared`."""
        if not self._keys:
            return list(self._columns)
        graph = self._tasks | dict(zip(self.shared, shared, strict=True))
        first, second = self._run(get, graph), self._run(get, graph)
        if any(tokenize(np.asarray(first[at])) != tokenize(np.asarray(second[at])) for at in first):
            raise _unpaired("change from run to run, in a step that X does not share")
        return [first.get(at, column) for at, column in enumerate(self._columns)]

    def _run(self, get: Get, graph: dict[Any, Any]) -> dict[int, Any]:
        # New keys, since a client may still hold the last run's results under the old ones.
        wholes = {f"column-{uuid4()}": _whole(self._columns[at]) for at in self._keys}
        return dict(zip(self._keys, get(graph | wholes, list(wholes)), strict=True))


def compute_together(X: Any, *columns: Any) -> list[Any]:
    """X and the columns in this process's memory, by Dask's current scheduler."""
    get = get_scheduler() or dask.threaded.get
    if not dask.is_dask_collection(X):
        return [X, *Columns({}, columns).compute(get, [])]
    graph, key = dict(X.__dask_graph__()), f"rows-{uuid4()}"
    rest = Columns(graph, columns)
    rows, shared = get(graph | {key: _whole(X)}, [key, rest.shared])
    nodes = list(map(DataNode, rest.shared, shared, strict=True))
    return [rows, *rest.compute(get, nodes)]


def _whole(collection: Any) -> tuple[Any, ...]:
    """The task that joins a collection's parts."""
    finalize, arguments = collection.__dask_postcompute__()
    return finalize, collection.__dask_keys__(), *arguments


def _unpaired(cause: str) -> RuntimeError:
    return RuntimeError(
        f"the labels or weights {cause}, so they cannot be matched to X's rows; call persist() on "
        "one table, and take X, y and the weights from the result"
    )
