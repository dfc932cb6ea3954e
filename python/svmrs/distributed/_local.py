"""A shard in this process, for a fit without a client. It opens no socket."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import cast

from svmrs import _core
from svmrs._data.matrices import to_matrix
from svmrs._data.sources import SpreadSamples
from svmrs._data.types import Features, Table
from svmrs.distributed._source import header_of, require_rows
from svmrs.distributed._worker import to_rows


class LocalShard(SpreadSamples):
    """All the rows. A thread waits for its replies, so that the core can look for Ctrl-C."""

    _reply: Future[bytes]

    def __init__(self, X: Features, threads: int | None) -> None:
        rows = to_rows(X)
        self.header = header_of(cast("Table", X) if hasattr(X, "columns") else rows)
        self.rows, self.checkpoint = [require_rows(rows.shape[0])], None
        self._shard = _core.Shard(to_matrix(rows), threads or _core.default_threads())
        self._executor = ThreadPoolExecutor(1)

    def send(self, requests: list[bytes]) -> None:
        self._reply = self._executor.submit(self._shard.answer, *requests)

    def receive(self, wait: float) -> list[bytes] | None:
        try:
            return [self._reply.result(wait)]
        except TimeoutError:
            return None

    def close(self) -> None:
        """Stops the shard's work, and frees its memory."""
        self._shard.close()
        self._executor.shutdown()
